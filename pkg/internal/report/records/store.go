package records

import (
	"context"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/remote"
)

// Store is where a Writer keeps the records. NewStore returns the one on the hub.
type Store interface {
	follow(context.Context, writer.Events[remote.ID, *api.ClusterDelivery])
	// write stores a record unless it is stored already. A nil record removes it.
	write(ctx context.Context, id remote.ID, record *Record) error
	// wasDeleted reports whether a record that had been stored has gone, other than with its namespace.
	wasDeleted(ctx context.Context, id remote.ID) (bool, error)
}

// StoreOptions say where the records are kept.
type StoreOptions struct {
	Client Client
	// Namespace is the controller's.
	Namespace string
	Scope     model.Scope
	// Has reports whether a cluster's record is this store's. It sees no other.
	Has   func(remote.ID) bool
	Shard Shard
	// Turns is shared by the stores of one process.
	Turns *semaphore.Weighted
	// HubRestored is set once the hub has gone back in time. Its watches may then replay lost changes, which only a list undoes.
	HubRestored bool
	DryRun      bool
}

// hubStore keeps each record in as many ClusterDelivery objects as it needs.
type hubStore struct {
	StoreOptions
	objects *writer.Store[remote.ID, *api.ClusterDelivery]

	mu sync.Mutex
	// orphaned has the clusters whose record was last seen in the controller's namespace, because their own has gone.
	orphaned map[remote.ID]bool
}

// NewTurns returns what the stores of one process share, so that they have no more writes under way than one would.
// A slow hub then gets fewer writes, and they never crowd out the deliveries when every record changes at once.
func NewTurns() *semaphore.Weighted { return semaphore.NewWeighted(parallelWrites) }

// NewStore returns the store on the hub.
func NewStore(options StoreOptions) Store {
	s := &hubStore{StoreOptions: options, orphaned: map[remote.ID]bool{}}
	feeds := kube.FeedsIn(s.Scope.Namespaces(), func(namespace string) kube.Feed {
		feed := kube.NewFeed(s.Client.In(namespace), metav1.ListOptions{LabelSelector: s.Shard.selector()}).Sparse(s.Shard.Count)
		if !s.HubRestored {
			feed = feed.Resumable() // A restore makes the controller start again, with a new store.
		}
		return feed
	})
	s.objects = writer.NewStore(writer.StoreOptions[remote.ID, *api.ClusterDelivery]{
		Kind: "ClusterDelivery", Without: "there is no view by cluster", Feeds: feeds, KeyOf: s.clusterOf, Turns: s.Turns, DryRun: s.DryRun,
		In:      func(namespace string) writer.Client[*api.ClusterDelivery] { return s.Client.In(namespace) },
		Content: func(object *api.ClusterDelivery) []byte { return encode(&object.Status) },
	})
	return s
}

// clusterOf returns the cluster that an object is about, and false if the object is not part of one of this store's
// records. It also notes in orphaned each record that has moved to the controller's namespace.
func (s *hubStore) clusterOf(object *api.ClusterDelivery) (remote.ID, bool) {
	id, inPlace := clusterOf(object)
	belongsToController := id == remote.InCluster || isOrphan(object)
	if !inPlace || !s.Has(Successor(id)) || (belongsToController && object.Namespace != s.Namespace) {
		return id, false
	}
	if isOrphan(object) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.orphaned[id] = true
	}
	return id, true
}

func (s *hubStore) follow(ctx context.Context, events writer.Events[remote.ID, *api.ClusterDelivery]) {
	s.objects.Follow(ctx, events)
}

func (s *hubStore) write(ctx context.Context, id remote.ID, record *Record) error {
	s.mu.Lock()
	orphaned := s.orphaned[id]
	s.mu.Unlock()
	isDeregistered := record != nil && record.Reason == api.ReasonDeregistered
	if !s.Scope.Reads(id.Namespace) {
		// Only a record that had moved to the controller's namespace is known of such a cluster.
		return s.writeAt(ctx, id, record, orphanKey)
	}
	if !orphaned || !isDeregistered {
		if err := s.writeAt(ctx, id, record, objectKey); !isDeregistered || !lacksNamespace(err) {
			if err == nil && orphaned {
				err = s.removeOrphan(ctx, id)
			}
			return err
		}
	}
	return s.writeAt(ctx, id, record, orphanKey)
}

func lacksNamespace(err error) bool {
	return apierrors.IsNotFound(err) || writer.IsNamespaceTerminating(err)
}

// writeAt stores a record's parts under the keys that keyOf gives, and deletes the parts that the record no longer has.
func (s *hubStore) writeAt(ctx context.Context, id remote.ID, record *Record, keyOf func(remote.ID, int, string) types.NamespacedName) error {
	var objects []*api.ClusterDelivery
	if record != nil {
		objects = split(record, s.Namespace)
	}
	for part, object := range objects {
		key := keyOf(id, part, s.Namespace)
		object.Namespace, object.Name = key.Namespace, key.Name
		object.Labels = map[string]string{labelLeftovers: strconv.FormatBool(record.Leftovers > 0)}
		if label := s.Shard.label(); label != "" {
			object.Labels[labelShard] = label
		}
		if err := s.objects.Put(ctx, object); err != nil {
			return err
		}
	}
	for part := len(objects); part < maxParts; part++ {
		if err := s.objects.Remove(ctx, keyOf(id, part, s.Namespace)); err != nil {
			return err
		}
	}
	return nil
}

func (s *hubStore) removeOrphan(ctx context.Context, id remote.ID) error {
	err := s.writeAt(ctx, id, nil, orphanKey)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.orphaned, id)
	}
	return err
}

func (s *hubStore) wasDeleted(ctx context.Context, id remote.ID) (bool, error) {
	s.mu.Lock()
	orphaned, key := s.orphaned[id], objectKey(id, 0, s.Namespace)
	s.mu.Unlock()
	if orphaned {
		key = orphanKey(id, 0, s.Namespace)
	}
	if exists := s.objects.Has(key); exists || orphaned {
		return !exists, nil
	}
	// A dry-run Create shows whether the namespace still takes objects, and needs no right to read Namespaces.
	probe := split(&Record{Cluster: id.String(), Since: metav1.Now()}, s.Namespace)[0]
	_, err := kube.Call(ctx, s.Client.In(key.Namespace).Create, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if lacksNamespace(err) {
		return false, nil
	}
	return err == nil, err
}
