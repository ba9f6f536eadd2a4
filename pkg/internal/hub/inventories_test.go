package hub

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// manager is an inventory with one cluster for each Secret that it names.
type manager struct {
	answer  atomic.Pointer[reply[[]string]]
	changed func()
}

var _ remote.Inventory = (*manager)(nil)

func (*manager) List(context.Context) ([]remote.Cluster, error) { return nil, errDown }

func (*manager) Name() string                              { return "manager" }
func (*manager) HasDisplayNames() bool                     { return false }
func (*manager) Uses(metav1.Object) bool                   { return false }
func (*manager) MayName(secret *corev1.Secret) bool        { return secret.Name != "harmless" }
func (m *manager) Watch(_ context.Context, changed func()) { m.changed = changed }

func (m *manager) Named() (names []types.NamespacedName, err error) {
	answer := m.answer.Load()
	for _, name := range answer.value {
		names = append(names, named(name))
	}
	return names, answer.err
}

func (m *manager) Clusters(secrets remote.Secrets) (clusters []remote.Cluster, _ error) {
	names, err := m.Named()
	for _, name := range names {
		cluster := remote.Cluster{ID: remote.ID(name)}
		if secret, _ := secrets.Get(name.Namespace, name.Name); secret != nil {
			cluster.Credentials.Version = secret.ResourceVersion
		}
		clusters = append(clusters, cluster)
	}
	return clusters, err
}

func (m *manager) says(err error, names ...string) {
	m.answer.Store(&reply[[]string]{value: names, err: err})
	if m.changed != nil {
		m.changed()
	}
	synctest.Wait()
}

func (s *stub) withManager(err error, names ...string) *manager {
	m := &manager{}
	m.says(err, names...)
	s.Hub = newHub(s, model.Scope{}, "", []remote.Provider{registrations{}, m})
	s.start()
	return m
}

func (s *stub) unknownKinds(want ...string) {
	s.t.Helper()
	if got := slices.Collect(maps.Values(s.latest().UnknownKinds)); !slices.EqualFunc(got, want, strings.Contains) {
		s.t.Errorf("the unknown kinds are %q, want %q", got, want)
	}
}

func TestInventories(t *testing.T) {
	run(t, map[string]func(*stub){
		"the first snapshot has the credentials that are named": func(s *stub) {
			s.withManager(nil, "a")
			s.list("a@1", "b@2")
			s.fetching("a")
			s.fetched("a@1")
			s.published("cluster a@1")
		},
		"a Secret is followed from when it is named until it is not": func(s *stub) {
			m := s.withManager(nil)
			s.list("a@1", "copied@2 copy")
			m.says(nil, "a", "copied")
			s.fetching("a")
			s.fetched("a@1")
			s.send(watch.Modified, "a@3")
			s.fetched("a@3")
			m.says(nil)
			s.send(watch.Modified, "a@4")
			s.fetching()
			s.published("", "cluster a@, cluster copied@", "cluster a@1, cluster copied@", "cluster a@3, cluster copied@", "")
		},
		"a source that is named is followed as credentials too": func(s *stub) {
			m := s.withManager(nil)
			s.list("a@1 source")
			s.fetched("a@1 source")
			m.says(nil, "a")
			s.send(watch.Modified, "a@2 source")
			s.fetched("a@2 source")
			s.published("a@1", "a@1, cluster a@1", "a@2, cluster a@2")
		},
		"a list that hangs holds the others only for a while": func(s *stub) {
			m := s.withManager(remote.ErrLoading)
			s.list("east@1 registration")
			s.fetched("east@1 registration")
			elapse(controllerInventoryTimeout - time.Second)
			s.published()
			elapse(2 * time.Second)
			s.published("cluster east@1")
			s.unknownKinds("has not answered")
			before := s.latest().ClustersVersion
			m.says(nil)
			s.unknownKinds()
			if s.latest().ClustersVersion == before {
				s.t.Error("the version of the clusters has not changed")
			}
		},
		"a Secret is no input while it is named": func(s *stub) {
			m := s.withManager(nil)
			s.list("a@1 consenting")
			s.want("a")
			s.fetched("a@1 consenting")
			m.says(nil, "a")
			s.input("a", source.InputForbidden, "1")
			s.fetched("a@1 consenting")
			m.says(nil)
			s.fetched("a@1 consenting")
			s.input("a", source.InputReady, "1")
		},
		"nor while a kind that may name it is unlisted": func(s *stub) {
			m := s.withManager(errDown)
			s.list("a@1 consenting", "harmless@2 consenting")
			s.unknownKinds("the server is down")
			s.want("a", "harmless")
			s.fetched("a@1 consenting")
			s.fetched("harmless@2 consenting")
			s.input("a", source.InputUnreadable, "")
			s.input("harmless", source.InputReady, "2")
			m.says(apierrors.NewNotFound(secretsResource.GroupResource(), ""))
			s.fetched("a@1 consenting")
			s.input("a", source.InputReady, "1")
		},
		"a Secret that is named, or may be, is protected": func(s *stub) {
			m := s.withManager(errDown)
			s.list()
			s.live = map[string]metadata{"a": meta("a@1"), "b": meta("b@1")}
			protects := func(text string, want bool) {
				s.t.Helper()
				if got, err := s.Protects(s.t.Context(), secret(text)); got != want || err != nil {
					s.t.Errorf("Protects(%s) = %v, %v", text, got, err)
				}
			}
			protects("b@1", true)
			m.says(nil, "a")
			protects("a@1", true)
			protects("b@1", false)
		},
	})
}
