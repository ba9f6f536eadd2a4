package hub

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/secret-courier/secret-courier/remote"
)

func TestFetch(t *testing.T) {
	run(t, map[string]func(*stub){
		"holds a new source, and keeps an old version, until the data is here": func(s *stub) {
			s.startWith()
			s.send(watch.Added, "git@1 source")
			s.fetched("git@1 source")
			s.send(watch.Modified, "git@2 source")
			s.fetched("git@2 source")
			s.published("", "git unfetched", "git@1", "git@2")
		},
		"that fails holds the source, and is repeated": func(s *stub) {
			s.startWith("git@1 source")
			s.send(watch.Modified, "git@2 source")
			s.refuseFetch("git")
			s.fetching()
			elapse(time.Second)
			s.fetched("git@2 source")
			s.published("git@1", "git failed", "git@2")
		},
		"that fails leaves a cluster its credentials": func(s *stub) {
			s.startWith("east@1 registration")
			s.send(watch.Modified, "east@2 registration")
			s.refuseFetch("east")
			s.published("cluster east@1")
		},
		"of a newer version than the event saves the next one": func(s *stub) {
			s.startWith("git@1 source")
			s.send(watch.Modified, "git@2 source")
			s.fetched("git@3 source")
			parsed := s.latest().Sources[named("git")]
			s.send(watch.Modified, "git@3 source")
			s.fetching()
			s.published("git@1", "git@3")
			if s.latest().Sources[named("git")] != parsed {
				s.t.Error("the source was parsed again, which wakes its clusters")
			}
		},
		"of a Secret that is no longer a source holds it until the watch says why": func(s *stub) {
			s.startWith("git@1 source")
			s.send(watch.Modified, "git@2 source")
			s.fetched("git@3 moving")
			s.send(watch.Modified, "git@3 moving")
			s.published("git@1", "git failed", "git moved")
		},
		"of a registration that has become a copy is not used": func(s *stub) {
			s.startWith("east@1 registration")
			s.send(watch.Modified, "east@2 registration")
			s.fetched("east@3 registration copy")
			s.send(watch.Modified, "east@3 registration copy")
			s.published("cluster east@1", "")
		},
		"that is ahead of an opt-out and an opt-in is repeated for each": func(s *stub) {
			s.startWith("a-kubeconfig@1 source")
			s.send(watch.Modified, "a-kubeconfig@2 source")
			s.fetched("a-kubeconfig@4 source")
			s.send(watch.Modified, "a-kubeconfig@3")
			s.fetched("a-kubeconfig@4 source")
			s.send(watch.Modified, "a-kubeconfig@4 source")
			s.fetched("a-kubeconfig@4 source")
			s.published("a-kubeconfig@1", "a-kubeconfig@4", "", "a-kubeconfig unfetched", "a-kubeconfig@4")
		},
		"that ends between an opt-out and an opt-in still ends with the source": func(s *stub) {
			s.startWith("a-kubeconfig@1 source")
			s.send(watch.Modified, "a-kubeconfig@2 source")
			s.send(watch.Modified, "a-kubeconfig@3")
			// With every fetcher busy, the fetch for version 3 is still queued when version 4 arrives.
			busy := s.occupyFetchers()
			s.fetched("a-kubeconfig@4 source")
			s.send(watch.Modified, "a-kubeconfig@4 source")
			for _, text := range busy {
				s.fetched(text)
			}
			s.fetched("a-kubeconfig@4 source")
			if src := s.latest().Sources[named("a-kubeconfig")]; src.Err != nil {
				s.t.Errorf("got %v", src.Err)
			}
		},
		"that is ahead of the event that makes a registration still ends with the cluster": func(s *stub) {
			s.provider.answer = edgeCluster
			s.startWith("edge-kubeconfig@1")
			s.send(watch.Modified, "edge-kubeconfig@2")
			s.fetched("edge-kubeconfig@3 registration")
			s.send(watch.Modified, "edge-kubeconfig@3 registration")
			s.published("cluster edge@1", "cluster edge@3", "cluster edge-kubeconfig@3, cluster edge@3")
		},
		"of a deleted source is not taken for its successor": func(s *stub) {
			s.startWith("git@1 source")
			s.send(watch.Modified, "git@2 source")
			s.send(watch.Deleted, "git@3 source")
			s.send(watch.Added, "git@4 source")
			s.fetched("git@2 source")
			s.fetched("git@4 source")
			s.published("git@1", "", "git unfetched", "git@4")
		},
		"after a new list is only for what has changed": func(s *stub) {
			s.startWith("same@1 source", "edited@2 source", "deleted@3 source")
			s.stream.Stop()
			s.list("same@1 source", "edited@4 source")
			s.fetching("edited")
			s.published("deleted@3, edited@2, same@1", "edited@2, same@1")
		},
	})
}

// occupyFetchers adds as many sources as there are fetchers, and returns them.
func (s *stub) occupyFetchers() (added []string) {
	for i := range fetchers {
		added = append(added, string(rune('a'+i))+"@3 source")
		s.send(watch.Added, added[i])
	}
	return added
}

func TestAMove(t *testing.T) {
	run(t, map[string]func(*stub){
		"is in the first snapshot that lacks the source, and outlasts the Secret": func(s *stub) {
			s.startWith("git@1 source")
			s.send(watch.Modified, "git@2 moving")
			s.send(watch.Deleted, "git@3 moving")
			s.published("git@1", "git moved")
		},
		"is noticed from the deletion alone": func(s *stub) {
			s.startWith("git@1 source")
			s.send(watch.Deleted, "git@3 moving")
			s.published("git@1", "git moved")
		},
		"is noticed from a list": func(s *stub) {
			s.startWith("git@1 source")
			s.stream.Stop()
			s.list("git@2 moving", "other@3 moving")
			s.published("git@1", "git moved")
		},
		"is assumed in the first list, remembered from an earlier run, and ended by a return": func(s *stub) {
			s.RememberMoved([]types.NamespacedName{named("earlier")})
			s.start()
			s.list("git@1 moving")
			s.send(watch.Added, "earlier@2 source")
			s.published("earlier moved, git moved", "earlier unfetched, git moved")
		},
	})
}

func TestCredentialsAreHashedOncePerFetch(t *testing.T) {
	run(t, map[string]func(*stub){"for each set of keys": func(s *stub) {
		var hashed, versions []string
		s.provider.answer = func(secrets remote.Secrets) ([]remote.Cluster, error) {
			kubeconfig, _ := secrets.Get("team", "edge-kubeconfig")
			if kubeconfig == nil {
				return nil, nil
			}
			versions = nil
			for _, key := range []string{"a", "b"} {
				versions = append(versions, secrets.(remote.VersionCache).CachedVersion(kubeconfig, []string{key}, func() string {
					hashed = append(hashed, key+kubeconfig.ResourceVersion)
					return key + kubeconfig.ResourceVersion
				}))
			}
			return nil, nil
		}
		s.startWith("edge-kubeconfig@1")
		s.send(watch.Modified, "edge-kubeconfig@2")
		s.fetched("edge-kubeconfig@2")
		s.provide(s.provider.answer)
		if !slices.Equal(hashed, []string{"a1", "b1", "a2", "b2"}) || !slices.Equal(versions, []string{"a2", "b2"}) {
			s.t.Errorf("hashed %v, and ended with %v", hashed, versions)
		}
	}})
}
