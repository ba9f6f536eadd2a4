package hub

import (
	"errors"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/secret-courier/secret-courier/pkg/internal/source"
)

func (s *stub) want(names ...string) {
	wanted := map[types.NamespacedName]bool{}
	for _, name := range names {
		wanted[named(name)] = true
	}
	s.WantInputs(wanted)
	synctest.Wait()
}

func (s *stub) input(name string, state source.InputState, version string) {
	s.t.Helper()
	if got := s.latest().Inputs[named(name)]; got.State != state || got.ResourceVersion != version {
		s.t.Errorf("the input %s is %+v, want state %d at %q", name, got, state, version)
	}
}

func TestInputs(t *testing.T) {
	begin := func(s *stub) {
		s.start()
		s.list("db@1 consenting")
		s.fetching()
		s.want("db")
		s.fetched("db@1 consenting")
		s.input("db", source.InputReady, "1")
	}
	run(t, map[string]func(*stub){
		"a change during a fetch is fetched too": func(s *stub) {
			begin(s)
			s.send(watch.Modified, "db@2 consenting")
			s.send(watch.Modified, "db@3 consenting")
			s.input("db", source.InputReady, "1")
			s.fetched("db@2 consenting")
			s.fetched("db@3 consenting")
			s.input("db", source.InputReady, "3")
			s.fetching()
		},
		"a later source comes with word that the input is outdated": func(s *stub) {
			begin(s)
			s.send(watch.Modified, "db@2 consenting")
			s.send(watch.Added, "view@3 source")
			if !s.latest().Outdated[named("db")] {
				s.t.Error("it is not outdated during the fetch")
			}
			s.fetched("db@2 consenting")
			if len(s.latest().Outdated) > 0 {
				s.t.Error("it is outdated after the fetch")
			}
		},
		"one that has come is not passed over while it is fetched": func(s *stub) {
			s.start()
			s.list()
			s.want("db")
			s.consents.unlisted.Store(&source.Consent{Names: source.NewGlobs("*")})
			s.inputs.updateAll()
			synctest.Wait()
			s.input("db", source.InputMissing, "")
			s.send(watch.Added, "db@1 consenting")
			s.input("db", source.InputLoading, "")
		},
		"one has gone only if the server says so": func(s *stub) {
			begin(s)
			s.serve("back@2")
			if gone, back := s.ConfirmGone(s.t.Context(), named("db")), s.ConfirmGone(s.t.Context(), named("back")); gone != nil || !errors.Is(back, ErrStale) {
				s.t.Errorf("got %v and %v", gone, back)
			}
		},
		"a fetch that ends after consent has gone is dropped": func(s *stub) {
			begin(s)
			s.send(watch.Modified, "db@2 consenting")
			s.send(watch.Modified, "db@3")
			s.fetched("db@2 consenting")
			s.input("db", source.InputForbidden, "")
		},
		"a fetch that is ahead of the watch is judged by itself": func(s *stub) {
			begin(s)
			s.send(watch.Modified, "db@2 consenting")
			s.fetched("db@3")
			s.input("db", source.InputForbidden, "")
		},
		"a failed fetch is repeated": func(s *stub) {
			begin(s)
			s.send(watch.Modified, "db@2 consenting")
			s.refuseFetch("db")
			s.input("db", source.InputUnreadable, "")
			elapse(probeInterval / 2)
			s.fetched("db@2 consenting")
			s.input("db", source.InputReady, "2")
		},
		"one that is no longer wanted is dropped, and not fetched again": func(s *stub) {
			begin(s)
			s.want()
			s.send(watch.Modified, "db@2 consenting")
			s.input("db", source.InputLoading, "")
			s.fetching()
		},
	})
}
