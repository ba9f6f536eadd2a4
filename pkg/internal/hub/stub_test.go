package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	metadataclient "k8s.io/client-go/metadata"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

var errDown = errors.New("the server is down")

func named(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "team", Name: name}
}

// secret reads "name@version", followed by any of the roles source, registration, copy, moving, consenting and edited.
func secret(text string) *corev1.Secret {
	words := strings.Fields(text)
	name, version, _ := strings.Cut(words[0], "@")
	s := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, ResourceVersion: version, UID: types.UID(name)},
		Data:       map[string][]byte{"value": []byte(version)},
	}
	for _, role := range words[1:] {
		switch role {
		case "source":
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, api.AnnotationClusters, "edge")
		case "registration":
			metav1.SetMetaDataLabel(&s.ObjectMeta, "registration", "true")
		case "copy":
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, api.StampSource, "other/source")
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, api.StampInstall, "other")
		case "consenting":
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, api.AnnotationAllowRead, "true")
		case "edited":
			s.ManagedFields = []metav1.ManagedFieldsEntry{{Time: new(metav1.Now())}}
		case "moving":
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, "clusterctl.cluster.x-k8s.io/delete-for-move", "")
		}
	}
	return s
}

func meta(text string) metadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: secret(text).ObjectMeta}
}

// registrations is a provider that makes a cluster of each labelled Secret.
type registrations struct{}

func (registrations) Uses(secret metav1.Object) bool { return secret.GetLabels()["registration"] != "" }

func (p registrations) Clusters(secrets remote.Secrets) (clusters []remote.Cluster, err error) {
	found, err := secrets.Matching(p.Uses)
	for _, secret := range found {
		clusters = append(clusters, remote.FromSecret(secret.Name, secret))
	}
	return clusters, err
}

// scripted is a provider like that of Cluster API, whose answer the test supplies.
type scripted struct {
	answer  func(remote.Secrets) ([]remote.Cluster, error)
	changed func()
}

func (*scripted) Uses(secret metav1.Object) bool {
	return strings.HasSuffix(secret.GetName(), "-kubeconfig")
}

func (p *scripted) Watch(_ context.Context, changed func()) { p.changed = changed }

func (p *scripted) Clusters(secrets remote.Secrets) ([]remote.Cluster, error) {
	if p.answer == nil {
		return nil, nil
	}
	return p.answer(secrets)
}

type reply[T any] struct {
	value T
	err   error
}

func await[T any](ctx context.Context, replies chan reply[T]) (value T, err error) {
	select {
	case r := <-replies:
		return r.value, r.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// stub is a Hub and its server. Lists and fetches wait until the test answers
// them, and each of the test's methods returns once the Hub has nothing left to do.
type stub struct {
	*Hub
	t        *testing.T
	provider scripted

	lists  chan reply[*metav1.PartialObjectMetadataList]
	stream *watch.RaceFreeFakeWatcher

	namespaceList noNamespaces

	mu      sync.Mutex
	fetches map[string]chan reply[*corev1.Secret]
	// live has the answers of getMetadata, and failure is the error of that and of Probe.
	live    map[string]metadata
	failure error
	// history has the answers of secretsMetadata. While it is nil, those are refused.
	history *history
	// position is that of each list.
	position    string
	restore     *Restore
	disconnects int
	log         []string
	snapshots   []routing.Snapshot
}

func (*stub) dataFeed(string) kube.Feed { return kube.NewFeed(refusing{errDown}, metav1.ListOptions{}) }

// metadataFeed is refused for all but Secrets and Namespaces.
func (s *stub) metadataFeed(resource schema.GroupVersionResource, _ string) kube.Feed {
	if resource == secretsResource {
		return kube.NewFeed(s, metav1.ListOptions{})
	}
	if resource == namespacesResource {
		return kube.NewFeed(&s.namespaceList, metav1.ListOptions{})
	}
	if resource.Resource == "uninstalled" {
		return kube.NewFeed(refusing{apierrors.NewNotFound(resource.GroupResource(), "")}, metav1.ListOptions{})
	}
	return kube.NewFeed(refusing{apierrors.NewForbidden(resource.GroupResource(), "", errDown)}, metav1.ListOptions{})
}

// noNamespaces is an empty list of Namespaces, which never changes.
type noNamespaces struct{ forbidden atomic.Bool }

func (n *noNamespaces) List(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	if n.forbidden.Load() {
		return nil, apierrors.NewForbidden(namespacesResource.GroupResource(), "", errDown)
	}
	return &metav1.PartialObjectMetadataList{}, nil
}

func (n *noNamespaces) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	if n.forbidden.Load() {
		return nil, apierrors.NewForbidden(namespacesResource.GroupResource(), "", errDown)
	}
	stream := watch.NewRaceFreeFake()
	context.AfterFunc(ctx, stream.Stop)
	return stream, nil
}

type refusing struct{ err error }

func (r refusing) List(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	return nil, r.err
}

func (refusing) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return nil, errDown
}

func (s *stub) secretsMetadata() metadataclient.Getter { return lookups{stub: s} }

func (s *stub) List(ctx context.Context, _ metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	return await(ctx, s.lists)
}

func (s *stub) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	s.stream = watch.NewRaceFreeFake()
	context.AfterFunc(ctx, s.stream.Stop)
	return s.stream, nil
}

func (*stub) getConfigMap(_ context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	return nil, apierrors.NewNotFound(configMapsResource.GroupResource(), name.Name)
}

func (s *stub) getSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	replies := make(chan reply[*corev1.Secret])
	s.locked(func() { s.fetches[name.Name] = replies })
	return await(ctx, replies)
}

func (s *stub) getMetadata(_ context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (metadata, error) {
	if s.live[name.Name] == nil && s.failure == nil {
		return nil, apierrors.NewNotFound(resource.GroupResource(), name.Name)
	}
	return s.live[name.Name], s.failure
}

func (s *stub) Probe(context.Context) (err error) {
	s.locked(func() { err = s.failure })
	return err
}

func (s *stub) Disconnect() { s.locked(func() { s.disconnects++ }) }

func (s *stub) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func newStub(t *testing.T) *stub {
	s := &stub{t: t, lists: make(chan reply[*metav1.PartialObjectMetadataList]), fetches: map[string]chan reply[*corev1.Secret]{}}
	s.Hub = newHub(s, model.Scope{}, "", []remote.Provider{registrations{}, &s.provider})
	return s
}

// run gives each case a stub of its own, on a fake clock.
func run(t *testing.T, cases map[string]func(*stub)) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(newStub(t))
			})
		})
	}
}

func (s *stub) start() {
	log := funcr.New(func(_, line string) { s.locked(func() { s.log = append(s.log, line) }) }, funcr.Options{})
	go func() {
		restore := s.Run(logr.NewContext(s.t.Context(), log), func(snapshot routing.Snapshot) {
			s.locked(func() { s.snapshots = append(s.snapshots, snapshot) })
		})
		s.locked(func() { s.restore = restore })
	}()
	synctest.Wait()
}

// startWith returns once the Secrets are listed and fetched.
func (s *stub) startWith(secrets ...string) {
	s.start()
	s.list(secrets...)
	for _, text := range secrets {
		s.fetched(text)
	}
}

func (s *stub) list(secrets ...string) {
	page := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: s.position}}
	for _, text := range secrets {
		page.Items = append(page.Items, *meta(text))
	}
	s.lists <- reply[*metav1.PartialObjectMetadataList]{value: page}
	synctest.Wait()
}

func (s *stub) refuseList() {
	s.lists <- reply[*metav1.PartialObjectMetadataList]{err: errDown}
	synctest.Wait()
}

func (s *stub) send(event watch.EventType, text string) {
	s.stream.Action(event, meta(text))
	synctest.Wait()
}

func (s *stub) fetched(text string) {
	s.t.Helper()
	s.endFetch(secret(text).Name, reply[*corev1.Secret]{value: secret(text)})
}

func (s *stub) refuseFetch(name string) {
	s.t.Helper()
	s.endFetch(name, reply[*corev1.Secret]{err: errDown})
}

func (s *stub) endFetch(name string, r reply[*corev1.Secret]) {
	s.t.Helper()
	var replies chan reply[*corev1.Secret]
	s.locked(func() {
		replies = s.fetches[name]
		delete(s.fetches, name)
	})
	if replies == nil {
		s.t.Fatalf("%s is not being fetched", name)
	}
	replies <- r
	synctest.Wait()
}

func (s *stub) fetching(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Sorted(maps.Keys(s.fetches)); !slices.Equal(got, want) {
		s.t.Errorf("%v are being fetched, want %v", got, want)
	}
}

func elapse(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func describe(snapshot routing.Snapshot) string {
	var parts []string
	for name, src := range snapshot.Sources {
		switch {
		case src.Err == nil:
			parts = append(parts, name.Name+"@"+src.ResourceVersion)
		case errors.Is(src.Err, source.ErrUnfetched):
			parts = append(parts, name.Name+" unfetched")
		default:
			parts = append(parts, name.Name+" failed")
		}
	}
	for name := range snapshot.Moved {
		parts = append(parts, name.Name+" moved")
	}
	for name := range snapshot.Lost {
		parts = append(parts, name.Name+" lost")
	}
	for id, cluster := range snapshot.Clusters {
		parts = append(parts, fmt.Sprintf("cluster %s@%s", id.Name, cluster.Credentials.Version))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// published checks every state that was published so far, without repeats.
func (s *stub) published(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got []string
	for _, snapshot := range s.snapshots {
		got = append(got, describe(snapshot))
	}
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		s.t.Errorf("got the snapshots %q, want %q", got, want)
	}
}

func (s *stub) latest() *routing.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &s.snapshots[len(s.snapshots)-1]
}

func (s *stub) logged(phrases ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.EqualFunc(s.log, phrases, strings.Contains) {
		s.t.Errorf("got the log %q, want one line for each of %q", s.log, phrases)
	}
}
