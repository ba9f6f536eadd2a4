package app

import (
	"testing"
	"time"
)

func TestANamespaceThatKeepsLosingItsRightsWaitsLongerEachTime(t *testing.T) {
	k, now := newScopeKeeper(nil, &Options{Namespace: "own", WatchNamespaces: []string{"team"}}), time.Now()
	lost := map[string]string{"team": "list secrets", "own": "list secrets"}
	for i, step := range []struct {
		after             time.Duration
		forbidden         map[string]string
		isChanged, isRead bool
	}{
		{0, nil, false, true}, {0, lost, true, false}, {0, lost, false, false}, {0, nil, true, true},
		{0, lost, true, false}, {59 * time.Second, nil, false, false}, {time.Second, nil, true, true},
		{0, lost, true, false}, {time.Minute, nil, false, false}, {time.Minute, nil, true, true},
		{3 * time.Hour, lost, true, false}, {0, nil, true, true},
	} {
		now = now.Add(step.after)
		if isChanged := k.update(step.forbidden, now); isChanged != step.isChanged || k.scope.Reads("team") != step.isRead || !k.scope.Reads("own") {
			t.Errorf("after step %d, the scope is %+v, and changed is %t", i, k.scope, isChanged)
		}
	}
}
