package hub

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/remote"
)

func (s *stub) serve(secrets ...string) {
	s.live = map[string]metadata{}
	for _, text := range secrets {
		s.live[meta(text).Name] = meta(text)
	}
}

func TestConfirm(t *testing.T) {
	const east = "east@2 registration"
	cases := map[string]func(*stub){}
	for name, test := range map[string]struct {
		source  string
		live    []string
		failure error
		want    error
	}{
		"nothing has changed":            {source: "git", live: []string{"git@1 source", east}},
		"the source was edited":          {source: "git", live: []string{"git@3 source", east}, want: ErrStale},
		"the source was deleted":         {source: "git", live: []string{east}, want: ErrStale},
		"the source is still gone":       {source: "gone", live: []string{east}},
		"it is back, but not a source":   {source: "gone", live: []string{"gone@3", east}},
		"the source is back":             {source: "gone", live: []string{"gone@3 source", east}, want: ErrStale},
		"a move is not yet known":        {source: "gone", live: []string{"gone@3 moving", east}, want: ErrStale},
		"a move is known":                {source: "moved", live: []string{"moved@3 moving", east}},
		"the stamp names no source":      {source: "", live: []string{"@3 source", east}},
		"only the credentials changed":   {source: "gone", live: []string{"east@3 registration"}},
		"the registration is relabelled": {source: "gone", live: []string{"east@3"}, want: ErrStale},
		"the registration is gone":       {source: "gone", want: ErrStale},
		"the hub does not answer":        {source: "gone", failure: errDown, want: errDown},
	} {
		cases[name] = func(s *stub) {
			s.RememberMoved([]types.NamespacedName{named("moved")})
			s.startWith("git@1 source", east)
			s.serve(test.live...)
			s.failure = test.failure
			err := s.Confirm(s.t.Context(), s.latest(), named(test.source), s.latest().Clusters[remote.ID(named("east"))])
			if !errors.Is(err, test.want) {
				s.t.Errorf("got %v, want %v", err, test.want)
			}
		}
	}
	run(t, cases)
}

func TestProtects(t *testing.T) {
	run(t, map[string]func(*stub){
		"only the hub's own sources and registrations": func(s *stub) {
			s.serve("own@1", "namesake@2")
			s.live["namesake"].UID = "another"
			for text, want := range map[string]bool{
				"own@1 source": true, "own@1 registration": true, "own@1": false, "own@1 registration copy": false,
				"namesake@2 source": false, "absent@3 source": false,
			} {
				if got, err := s.Protects(s.t.Context(), secret(text)); got != want || err != nil {
					s.t.Errorf("%s: got %v, %v", text, got, err)
				}
			}
		},
		"fails if the hub cannot say": func(s *stub) {
			s.failure = errDown
			if _, err := s.Protects(s.t.Context(), secret("own@1 source")); !errors.Is(err, errDown) {
				s.t.Errorf("got %v", err)
			}
		},
	})
}
