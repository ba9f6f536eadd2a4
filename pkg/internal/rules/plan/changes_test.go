package plan_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

func TestTheStampSaysWhenEachKeyLastChanged(t *testing.T) {
	type scene struct {
		*hub
		*server
	}
	put := func(s scene, version string, entries ...string) {
		s.sourceWith(pull, func(secret *corev1.Secret) {
			secret.ResourceVersion, secret.Data = version, map[string][]byte{}
			for name, value := range pairs(entries...) {
				secret.Data[name] = []byte(value)
			}
		}, toEdge)
	}
	rotate := func(s scene) { put(s, "2", "a=2", "b=1") }
	tamper := func(s scene) { s.secrets[key(pull)].Data["a"] = []byte("2") }
	forget := func(keys ...string) func(scene) {
		return func(s scene) {
			s.restart()
			for _, name := range keys {
				delete(s.secrets[key(pull)].Annotations, name)
			}
		}
	}
	type steps = []func(scene)
	// The copy is delivered at 00:00, and all steps come at 01:00.
	for name, test := range map[string]struct {
		steps
		want     string
		isRepair bool
	}{
		"a rotation of one key":          {steps{rotate}, "01:00,b=00:00", false},
		"the removal of one":             {steps{func(s scene) { put(s, "2", "b=1") }}, "01:00,b=00:00", false},
		"a repair":                       {steps{tamper}, "00:00,first", true},
		"a repair after a restart":       {steps{tamper, forget()}, "00:00,first", true},
		"a repair of a deleted copy":     {steps{func(s scene) { delete(s.secrets, key(pull)) }}, "00:00,first", true},
		"the next value, put in by hand": {steps{tamper, rotate}, "01:00,b=00:00", false},
		"an adoption of other data": {steps{forget(), func(s scene) {
			s.foreign(pull)
			s.source(pull, toEdge, adopt)
		}}, "01:00", false},
		"a stamp of format 2": {steps{forget(api.StampChangedAt), rotate}, "01:00,b=00:00", false},
		"a stamp of format 1": {steps{forget(api.StampChangedAt, api.StampDeliveredAt), rotate}, "01:00,b=", false},
		"a change that is undone at once": {steps{rotate, func(s scene) {
			s.apply(s.plan(edge, s.server).Actions[0])
			put(s, "3", "a=1", "b=1")
		}}, "01:00,b=00:00", false},
	} {
		s := scene{newHub(), newServer("team")}
		s.register(edge)
		put(s, "1", "a=1", "b=1")
		s.sync(t, edge, s.server)
		s.now = s.now.Add(time.Hour)
		for _, step := range test.steps {
			step(s)
		}
		action := s.sync(t, edge, s.server).Actions[0]
		expect(t, name, strings.NewReplacer("2026-01-01T", "", ":00Z", "").Replace(s.secrets[key(pull)].Annotations[api.StampChangedAt]), test.want)
		expect(t, name+" is a repair", action.Repair, test.isRepair)
		last, _ := action.SentAt(s.now.Add(time.Minute)).Stamp.ChangedAt.Last()
		expect(t, name+" has the time of the write", last.After(s.now), !test.isRepair)
	}
}
