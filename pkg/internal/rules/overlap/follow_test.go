package overlap_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/overlap"
)

const (
	key    = "ca.crt"
	length = 5 * time.Hour
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func authority(t *testing.T, name string, notAfter time.Time) *certificate.Certificate {
	t.Helper()
	bundle, err := certificate.ParseBundle([]byte(fixtures.Authority(name, notAfter)))
	if err != nil {
		t.Fatal(err)
	}
	return bundle[0]
}

// delivered returns what a cluster's copy has.
func delivered(memory *overlap.Memory, present *overlap.Present, cluster string) (bundle certificate.Bundle) {
	for _, origin := range append([]overlap.Origin{overlap.Shared, overlap.OfCluster(cluster)}, present.Inputs[cluster]...) {
		bundle = append(bundle, present.Origins[origin][key]...)
		for _, kept := range memory.Kept(origin, length)[key] {
			bundle = append(bundle, kept.Certificate)
		}
	}
	return certificate.Union(bundle)
}

func throughJSON(t rapid.TB, memory *overlap.Memory) (read *overlap.Memory) {
	text, err := json.Marshal(memory)
	if err := errors.Join(err, json.Unmarshal(text, &read)); err != nil {
		t.Fatal(err)
	}
	return read
}

// Each hour the inputs change, the cluster is relabelled, and the controller restarts.
func TestACertificateStaysForItsOverlapAndNoLonger(t *testing.T) {
	all := certificate.Bundle{authority(t, "short", start.Add(7*time.Hour))}
	for _, name := range []string{"a", "b", "c", "d"} {
		all = append(all, authority(t, name, start.AddDate(1, 0, 0)))
	}
	rapid.Check(t, func(t *rapid.T) {
		var memory *overlap.Memory
		request, left, had := "", map[*certificate.Certificate]time.Time{}, certificate.Bundle{}
		for hour := range 15 {
			now, region := start.Add(time.Duration(hour)*time.Hour), rapid.SampledFrom([]overlap.Origin{"eu", "us"}).Draw(t, "region")
			shared, own := rapid.SampledFrom(all).Draw(t, "shared"), rapid.SampledFrom(all).Draw(t, "own")
			for _, c := range had {
				left[c] = now
			}
			if hour > 0 && rapid.IntRange(0, 9).Draw(t, "revoke") == 0 {
				request = fmt.Sprint(hour)
				clear(left)
			}
			present := &overlap.Present{
				Overlap: length, Request: request, Inputs: map[string][]overlap.Origin{"east": {region}},
				Origins: map[overlap.Origin]map[string]certificate.Bundle{overlap.Shared: {key: {shared}}, region: {key: {own}}},
			}
			memory, had = throughJSON(t, memory.Follow(present, now)), certificate.Union(certificate.Bundle{shared, own})
			if behind := memory.Behind(present); len(behind) > 0 {
				t.Fatalf("at hour %d, the memory is still behind for %v", hour, behind)
			}
			for _, c := range all {
				want := had.Has(c.Identity) || (now.Before(left[c].Add(length)) && now.Before(c.NotAfter()))
				if got := delivered(memory, present, "east").Has(c.Identity); got != want {
					t.Fatalf("at hour %d, the copy has %s: %t", hour, c.Subject(), got)
				}
			}
		}
	})
}

func TestTheStoredFormOpens(t *testing.T) {
	old, replacement := authority(t, "old", start.AddDate(1, 0, 0)), authority(t, "new", start.AddDate(1, 0, 0))
	der, _ := old.MarshalText()
	var memory *overlap.Memory
	if err := json.Unmarshal(fmt.Appendf(nil, `{"install":"i","since":"2030-01-01T00:00:00Z","uid":"u","request":"end-overlap 0 0 a","ended":"2030-01-01T00:00:00Z",`+
		`"certificates":["%s"],"origins":{"":{"ca.crt":[{"certificate":0}]},"cluster:hub/east":{"ca.crt":[{"certificate":0,"left":"2030-01-01T00:00:00Z"}]}},`+
		`"inputs":{"hub/east":["ca-east"]}}`, der), &memory); err != nil || !memory.NextEnd(length).Equal(start.Add(length)) {
		t.Fatalf("the memory is %+v, with error %v", memory, err)
	}

	// The source has come back from a backup, with a request of long ago.
	present := &overlap.Present{
		Install: "i", UID: "another", Request: "end-overlap 0 0 b", Overlap: length, Inputs: map[string][]overlap.Origin{"hub/west": nil},
		Origins: map[overlap.Origin]map[string]certificate.Bundle{overlap.Shared: {key: {replacement}}},
	}
	if len(memory.Behind(present)) != 1 || !delivered(memory.Follow(present, start), present, "hub/west").Has(old.Identity) {
		t.Error("the old certificate could go early")
	}
}

func TestAnOverlapBeginsWhenItsRolloutIsComplete(t *testing.T) {
	old, replacement := authority(t, "old", start.AddDate(1, 0, 0)), authority(t, "new", start.AddDate(1, 0, 0))
	var memory *overlap.Memory
	for _, step := range []struct {
		after           time.Duration
		has             *certificate.Certificate
		rolling, hasOld bool
	}{
		{0, old, false, true}, {time.Hour, replacement, true, true}, {3 * length, replacement, true, true},
		{4 * length, replacement, false, true}, {5*length - time.Second, replacement, false, true},
		{6 * length, replacement, true, true}, {7 * length, replacement, false, false},
	} {
		present := &overlap.Present{Overlap: length, Rolling: step.rolling, Origins: map[overlap.Origin]map[string]certificate.Bundle{overlap.Shared: {key: {step.has}}}}
		memory = memory.Follow(present, start.Add(step.after))
		if got := delivered(memory, present, "east").Has(old.Identity); got != step.hasOld {
			t.Errorf("after %s, the copy has the old certificate: %t", step.after, got)
		}
	}
}

func TestClustersThatLoseAnInputShareItsCertificates(t *testing.T) {
	shared := authority(t, "shared", start.AddDate(1, 0, 0))
	present := &overlap.Present{
		Overlap: length, Inputs: map[string][]overlap.Origin{"east": {"eu"}, "west": {"eu"}},
		Origins: map[overlap.Origin]map[string]certificate.Bundle{"eu": {key: {shared}}},
	}
	text, err := json.Marshal((*overlap.Memory)(nil).Follow(present, start).Follow(&overlap.Present{Overlap: length}, start.Add(time.Hour)))
	if der, _ := shared.MarshalText(); err != nil || bytes.Count(text, der) != 1 || bytes.Count(text, []byte(`"left"`)) != 2 {
		t.Errorf("the memory is %s, with error %v", text, err)
	}
}

func TestOnlyACertificateThatWasRolledBackLeavesWithNoOverlap(t *testing.T) {
	all := map[string]*certificate.Certificate{}
	for _, name := range []string{"old", "bad", "worse", "next"} {
		all[name] = authority(t, name, start.AddDate(1, 0, 0))
	}
	// A step is the source's certificate and the stable version, with ! if the rollout stands rolled back.
	for steps, want := range map[string]string{
		"old/1 bad/1 old/1!":           "old",
		"old/1 bad/1 next/1!":          "next old",
		"old/1 bad/1 worse/1 old/1!":   "old",
		"old/1 bad/1 worse/1 worse/1!": "bad old worse",
		"old/1 bad/1 next/1":           "bad next old",
		"old/1 next/1 bad/2 old/2!":    "next old",
		"old/1! next/1!":               "next old",
	} {
		var memory *overlap.Memory
		var present *overlap.Present
		for i, step := range strings.Fields(steps) {
			name, standing, _ := strings.Cut(step, "/")
			stable, isRolledBack := strings.CutSuffix(standing, "!")
			present = &overlap.Present{
				Overlap: length, Rolling: true, Stable: stable, RolledBack: isRolledBack,
				Origins: map[overlap.Origin]map[string]certificate.Bundle{overlap.Shared: {key: {all[name]}}},
			}
			memory = throughJSON(t, memory.Follow(present, start.Add(time.Duration(i)*time.Minute)))
		}
		got := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return !delivered(memory, present, "east").Has(all[name].Identity) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", steps, got, want)
		}
	}
}

func TestAClusterThatLeavesEndsNoOverlapOfARolloutThatWasRolledBack(t *testing.T) {
	own, bad := authority(t, "own", start.AddDate(1, 0, 0)), authority(t, "bad", start.AddDate(1, 0, 0))
	present := &overlap.Present{Overlap: length, Rolling: true, Stable: "1", Inputs: map[string][]overlap.Origin{"east": nil, "west": {"own"}}}
	var memory *overlap.Memory
	for i, shared := range []*certificate.Certificate{authority(t, "old", start.AddDate(1, 0, 0)), bad, authority(t, "worse", start.AddDate(1, 0, 0))} {
		present.Origins = map[overlap.Origin]map[string]certificate.Bundle{overlap.Shared: {key: {shared}}, "own": {key: {own}}}
		memory = memory.Follow(present, start.Add(time.Duration(i)*time.Minute))
	}
	present.RolledBack = true
	delete(present.Inputs, "west")
	delete(present.Origins, "own")
	if !delivered(memory.Follow(present, start.Add(time.Hour)), present, "east").Has(bad.Identity) {
		t.Error("the content has changed, so the version that failed would be tried again")
	}
}
