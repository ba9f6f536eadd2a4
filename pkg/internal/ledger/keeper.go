package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Options connect a Keeper.
type Options struct {
	Client typedcorev1.ConfigMapsGetter
	// Namespace is the controller's, and Earlier is what its ConfigMap said at the start.
	Namespace string
	Earlier   *controllerinfo.Info
	// Recorded returns the sources that the ClusterDelivery objects name.
	Recorded func(context.Context) ([]model.Key, error)
	// Shared is set if another replica may be the one that writes the ledger.
	Shared bool
	// Changed says that the ledger has changed in a way that needs a new snapshot.
	Changed func()
}

// Keeper keeps one replica's ledger. Every replica brings its own up to date with the hub, so that no plan waits for
// a write. Only the replica that writes status stores it, and the others then take over what that one has stored.
type Keeper struct {
	options Options
	store   *store
	// unsaved has a value once there is something to store.
	unsaved chan struct{}
	// newVerdict has a value once verdicts has a new entry.
	newVerdict chan struct{}

	mu       sync.Mutex
	contents Contents
	data     *dataWatcher
	// routes are those of the last world.
	routes map[model.Key]*routing.Route
	// verdicts has, by source, the verdicts on edits that are still to be acted on.
	verdicts map[model.Key]verdict
	// clustersVersion is the ClustersVersion of the last snapshot whose clusters were taken into the ledger, or nil.
	clustersVersion *int
	// inherited has the clusters that the stored ledger named as registered when this keeper was opened. It never changes.
	inherited map[remote.ID]api.RegistrationReference
	// unseen has the clusters that the stored ledger names as registered, and that no snapshot has had since this keeper was opened.
	unseen        map[remote.ID]api.RegistrationReference
	firstSnapshot time.Time
	// writing is set during Write.
	writing bool
}

// Open returns a keeper that starts from the ledger which is stored on the hub.
func Open(ctx context.Context, options Options) (*Keeper, error) {
	k := &Keeper{options: options, store: newStore(options.Client, options.Namespace), unsaved: make(chan struct{}, 1), newVerdict: make(chan struct{}, 1)}
	k.data = newDataWatcher(time.Now())
	var err error
	k.contents, err = k.store.read(ctx, options.Earlier)
	k.inherited, k.unseen, k.contents.Registered = k.contents.Registered, maps.Clone(k.contents.Registered), nil
	if err == nil && len(k.store.mirror.Items()) == 0 && options.Earlier.Install != "" && !k.contents.Incomplete {
		err = k.seedFromRecords(ctx)
	}
	return k, err
}

// seedFromRecords fills an empty ledger at the first start after a release that kept none. It adds the sources
// that the ClusterDelivery objects name, which include those whose removal that release had not finished.
func (k *Keeper) seedFromRecords(ctx context.Context) error {
	names, err := k.options.Recorded(ctx)
	k.change(func(d *draft) {
		for _, name := range names {
			// If the first snapshot lacks the source, the entry is marked as gone.
			d.edit(name, func(*routing.Remembered) {})
		}
	})
	return err
}

// Contents returns the ledger as it is now.
func (k *Keeper) Contents() Contents {
	k.mu.Lock()
	defer k.mu.Unlock()
	return Contents{Ledger: k.contents.Ledger, Deletions: maps.Clone(k.contents.Deletions), Registered: k.withUnseen(k.contents.Registered)}
}

// change runs a function on the ledger, and reports whether that has changed it.
func (k *Keeper) change(edit func(*draft)) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	d := draft{Ledger: k.contents.Ledger}
	edit(&d)
	if d.changed() {
		k.contents.Ledger = d.Ledger
		signal(k.unsaved)
	}
	return d.changed()
}

func signal(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}

// Complete brings the ledger up to date with a snapshot, and sets the snapshot's Ledger. It must be given every snapshot, in order.
func (k *Keeper) Complete(snapshot *routing.Snapshot) {
	k.change(func(d *draft) {
		now := time.Now()
		d.follow(snapshot, now)
		k.data.follow(d, snapshot, now)
		if k.clustersVersion == nil || *k.clustersVersion != snapshot.ClustersVersion {
			d.followClusters(snapshot.Clusters, now)
			k.followRegistrations(snapshot.Clusters)
			k.clustersVersion, k.firstSnapshot = new(snapshot.ClustersVersion), cmp.Or(k.firstSnapshot, now)
		}
		snapshot.Ledger = d.Ledger
	})
}

// SetDeletions records the recent deletions that count toward a cluster's breaker, so that the
// count outlasts a restart. It keeps one for each source, since the breaker counts sources.
func (k *Keeper) SetDeletions(id remote.ID, deletions []model.Deletion) {
	var kept []model.Deletion
	counted := map[model.Key]bool{}
	for _, deletion := range deletions {
		if !counted[deletion.Source] {
			// With whole minutes, the reports that follow during a removal cost no further write.
			deletion.At = stored(deletion.At).Truncate(time.Minute).Add(time.Minute)
			kept, counted[deletion.Source] = append(kept, deletion), true
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// A count that falls is not worth a write: the next plan drops what no longer counts from the stored one too.
	isNews := slices.ContainsFunc(kept, func(deletion model.Deletion) bool {
		return !slices.ContainsFunc(k.contents.Deletions[id], func(known model.Deletion) bool {
			return known.Source == deletion.Source && deletion.At.Sub(known.At) <= time.Minute
		})
	})
	if isNews {
		lazymap.Put(&k.contents.Deletions, id, kept)
		signal(k.unsaved)
	}
}

// Follow watches the ConfigMaps until ctx ends.
func (k *Keeper) Follow(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx).WithValues("resource", "the ledger")
	k.store.mirror.Changed = func(types.NamespacedName) { k.takeOver(k.store.contents()) }
	failing := false
	k.store.mirror.Follow(logr.NewContext(ctx, log), k.store.feed(), func(err error) {
		if err != nil && !failing && !errors.Is(err, kube.ErrWatchFailed) {
			log.Error(err, "Cannot list the ledger's ConfigMaps; retrying")
		}
		failing = err != nil
	})
}

// CatchUp reads the stored ledger from the server, without waiting for the watch,
// and takes it over. A replica calls it before it goes on with another's work.
func (k *Keeper) CatchUp(ctx context.Context) error {
	contents, err := Read(ctx, k.options.Client, k.options.Namespace, &controllerinfo.Info{})
	if err == nil {
		k.takeOver(contents)
	}
	return err
}

// takeOver merges a stored ledger into this keeper's. It does nothing if this keeper is the one that writes, or there is no other replica.
func (k *Keeper) takeOver(stored Contents) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.writing || !k.options.Shared {
		return
	}
	stored.Incomplete = stored.Incomplete || k.options.Earlier.MoreLost
	k.contents.Ledger = merge(stored.Ledger, k.contents.Ledger, time.Now())
	// The next world is compared with the stored targetings and labels afresh.
	k.routes, k.clustersVersion = nil, nil
	signal(k.unsaved)
	k.options.Changed()
}

// merge returns a stored ledger with what only this replica knows added. The
// replica that writes may not have got as far, or may have started later.
func merge(stored, own routing.Ledger, now time.Time) routing.Ledger {
	d := draft{Ledger: stored}
	for name, mine := range own.Sources {
		switch theirs := stored.Sources[name]; {
		case theirs == nil && (mine.Cleared.IsZero() && now.Sub(mine.Ended) < Retention || mine.End == ""),
			theirs != nil && theirs.UID == mine.UID && mine.End == routing.Deleted && (theirs.End == "" || theirs.End == routing.Vanished),
			// An equal entry stays the same pointer, or every cluster that has a leftover would be planned again.
			theirs != nil && isSame(*theirs, *mine):
			d.sources()[name] = mine
		case theirs != nil && theirs.UID == mine.UID && theirs.End == "":
			// This replica may have delivered by a display name, or in a kind, that the other has not seen.
			d.edit(name, func(entry *routing.Remembered) {
				entry.Meant, entry.HadConfigMaps = entry.Meant.With(mine.Meant), entry.HadConfigMaps || mine.HadConfigMaps
			})
		}
	}
	for name, at := range own.NewData {
		if at.After(stored.NewData[name]) && now.Sub(at) < Retention {
			d.newData()[name] = at
		}
	}
	d.addClusters(own.Clusters, now)
	return d.Ledger
}

func isSame(a, b routing.Remembered) bool {
	sameTargeting := a.Accepted.Equal(b.Accepted) && a.Meant.Equal(b.Meant)
	a.Accepted, a.Meant = b.Accepted, b.Meant
	return sameTargeting && a == b
}
