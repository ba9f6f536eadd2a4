package rollout

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// TestMain makes the default run repeatable. To explore, pass -rapid.seed=0 -rapid.checks=2000.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// history holds each write of a simulation to the promises. It goes by the values on the clusters, and by what people have done.
// Each shared token is "good", "bad" or "slow", and then a number that grows.
type history struct {
	*simulation
	// excused has the bad tokens that may go anywhere: somebody has forced them through, or every cluster that could try them held them already.
	excused map[string]bool
	// filled has those that were the first content of a new source.
	filled sets.Set[string]
	// beyondFirstWave has the clusters outside the first wave that have got a bad token, since anybody last did anything.
	beyondFirstWave sets.Set[remote.ID]
	// mayGoBack has the clusters for which something has asked for an earlier token, since they got the one that they hold.
	mayGoBack  sets.Set[remote.ID]
	hadPrivate sets.Set[remote.ID]
	// public has the values that an input has had while the source asked for ConfigMaps.
	public sets.Set[string]
	tokens []string
	backup storedRollout
}

func numberOf(token string) int {
	number, _ := strconv.Atoi(strings.TrimLeft(token, "abcdefghijklmnopqrstuvwxyz")) // The first token has none.
	return number
}

func isGood(token string) bool {
	return !strings.HasPrefix(token, "bad") && !strings.HasPrefix(token, "slow")
}

func (h *history) check(at remote.ID, written *corev1.Secret) {
	route, before, token := h.world.Routes[h.name], "", string(written.Data["token"])
	if held := h.clusters[at].copy; held != nil {
		before = string(held.Data["token"])
	}
	if written.Data["private"] != nil && h.annotations[api.AnnotationKeys] != "" && !h.hadPrivate.Has(at) {
		h.Fatalf("%s got a key that it never had, and that the source no longer sends", at)
	}
	if written.Data["private"] != nil {
		h.hadPrivate.Insert(at)
	}
	for key, value := range written.Data {
		if written.Type == content.TypeConfigMap && (key == "private" || !h.public.Has(string(value))) {
			h.Fatalf("%s got %s=%s in a ConfigMap, and that was only ever meant for a Secret: %s", at, key, value, h.stored[h.name].state)
		}
	}
	if token == before || token == "override" {
		return
	}
	state := cmp.Or(h.load(), &State{})
	if before != "override" && numberOf(token) < numberOf(before) && !h.mayGoBack.Has(at) && state.Phase != api.RolloutRolledBack && !route.IsException(at) {
		h.Fatalf("%s went back from %s to %s, and nobody had asked: %s", at, before, token, h.stored[h.name].state)
	}
	switch {
	case isGood(token) || h.excused[token]:
	case before == "" && state.Survey == source.SurveyFilling:
		h.filled.Insert(token) // It replaces nothing, and is not known to have failed anywhere.
	case before == "" && h.filled.Has(token):
	case state.Version == 0 || route.On(at).Pin.Trial() == "":
		h.Fatalf("%s got %s in place of %q outside any wave: %s", at, token, before, h.stored[h.name].state)
	case !slices.Contains(route.Waves[0], at) && h.beyondFirstWave.Insert(at).Len() > 1:
		h.Fatalf("%s has gone to %v, and no earlier wave had passed with it: %s", token, h.beyondFirstWave.UnsortedList(), h.stored[h.name].state)
	}
}

func (h *history) token() string { return h.tokens[len(h.tokens)-1] }

func (h *history) setToken(token string) {
	h.tokens = append(h.tokens, token)
	h.setInput("shared", "token="+token, "private=key")
}

// setKind lists the keys too, since a ConfigMap needs that.
func (h *history) setKind(kind source.Kind) {
	if kind == source.ConfigMap {
		h.annotate("keys=token,own")
	}
	h.annotate("kind=" + kind.String())
}

func (h *history) notePublicValues() {
	for _, input := range h.inputs {
		if input.State == source.InputReady && h.annotations[api.AnnotationKind] == source.ConfigMap.String() {
			for _, value := range input.Data.Data() {
				h.public.Insert(string(value))
			}
		}
	}
}

func (h *history) askToGoBack() { h.mayGoBack.Insert(h.ids()...) }

func (h *history) decide(crashes bool) {
	before := cmp.Or(h.load(), &State{})
	decision, _ := h.simulation.decide(crashes)
	after := cmp.Or(decision.Next, before)
	if stored := len(h.stored[h.name].contents); stored > maxVersions+2*maxExceptionVersions {
		h.Fatalf("%d versions are stored", stored)
	}
	if after.Phase == api.RolloutRolledBack || after.Exceptions != nil {
		h.askToGoBack()
	}
	if before.Phase.Failed() && after.Phase == api.RolloutProgressing && after.Version == before.Version && after.Request == before.Request {
		h.Fatalf("a failed version has moved by itself: %s", h.stored[h.name].state)
	}
	if after.Stable != before.Stable && after.Stable == after.Version {
		h.excuseIfNobodyCouldTry(after)
	}
}

// excuseIfNobodyCouldTry is about a version that has just become stable.
func (h *history) excuseIfNobodyCouldTry(state *State) {
	stable, route := string(h.stored[h.name].contents[state.Stable].Data["1.token"]), h.route()
	h.excused[stable] = h.excused[stable] || state.Unchecked == state.Version || !slices.ContainsFunc(route.Clusters, func(at remote.ID) bool {
		c, content := h.clusters[at], route.Content(state.Stable, at)
		isAway := c.dead || observe(h.states, h.world, route)[at].Problem != nil
		return !isAway && c.copy != nil && content != nil && string(content.On(at).Data()["token"]) == stable && string(c.copy.Data["token"]) != stable
	})
}

func (h *history) round() {
	for _, at := range h.ids() {
		h.sync(at)
	}
	h.now = h.now.Add(time.Second)
	h.decide(false)
}

func (h *history) join(name, ring string) {
	h.simulation.join(name, ring)
	h.setInput("own-"+name, "own=good")
	// A revert is asked of every cluster. One that joins before it is stored may still get the version under way.
	if slices.Index(h.tokens, h.token()) < len(h.tokens)-1 {
		h.mayGoBack.Insert(id(name))
	}
}

var (
	someRing  = rapid.SampledFrom([]string{"dev", "test", "prod"})
	someKind  = rapid.SampledFrom([]source.Kind{source.Secret, source.ConfigMap})
	someWaves = rapid.SampledFrom([]string{"1", "ring=dev; 30%", "1; ring=test; 2", "ring!=prod; ring=test"})
)

// edits are what people and other systems do.
func (h *history) edits() map[string]func(*rapid.T) {
	some := func(t *rapid.T) remote.ID { return rapid.SampledFrom(h.ids()).Draw(t, "cluster") }
	quality := rapid.SampledFrom([]string{"good", "good", "bad", "bad", "slow"})
	return map[string]func(*rapid.T){
		"rotate": func(t *rapid.T) { h.setToken(fmt.Sprint(quality.Draw(t, "quality"), h.serial)) },
		"revert": func(t *rapid.T) { h.setToken(rapid.SampledFrom(h.tokens).Draw(t, "token")); h.askToGoBack() },
		"rotate one": func(t *rapid.T) {
			h.setInput("own-"+some(t).Name, fmt.Sprint("own=", rapid.SampledFrom([]string{"good", "bad"}).Draw(t, "quality"), h.serial))
		},
		"override":     func(*rapid.T) { h.setInput("own-c1", "own=good", "token=override") },
		"delete input": func(t *rapid.T) { h.setInput(rapid.SampledFrom([]string{"shared", "own-c3"}).Draw(t, "input")) },
		"edit keys":    func(t *rapid.T) { h.annotate("keys=" + rapid.SampledFrom([]string{"", "token,own"}).Draw(t, "keys")) },
		"edit from": func(t *rapid.T) {
			h.annotate("from=shared, own-${cluster.name}" + rapid.SampledFrom([]string{"", "?", ", extra?", "-missing"}).Draw(t, "from"))
		},
		"edit kind":  func(t *rapid.T) { h.setKind(someKind.Draw(t, "kind")) },
		"edit waves": func(t *rapid.T) { h.annotate("rollout=" + someWaves.Draw(t, "waves")) },
		"hand over":  func(t *rapid.T) { h.rename(); h.setToken(fmt.Sprint(quality.Draw(t, "quality"), h.serial)) },
		"relabel":    func(t *rapid.T) { h.clusters[some(t)].ring = someRing.Draw(t, "ring") },
		"drain":      func(t *rapid.T) { c := h.clusters[some(t)]; c.drained = !c.drained },
		"die":        func(t *rapid.T) { c := h.clusters[some(t)]; c.dead = !c.dead },
		"join": func(t *rapid.T) {
			h.join(fmt.Sprintf("c%d-%d", rapid.IntRange(0, 9).Draw(t, "place"), h.serial), someRing.Draw(t, "ring"))
		},
		// A successor takes over the copies that its predecessor made on another hub only with adopt.
		"change hubs":   func(*rapid.T) { h.annotate("on-conflict=adopt"); h.move() },
		"lose versions": func(*rapid.T) { h.store(storedRollout{}) },
		"restore versions": func(*rapid.T) {
			if old := h.parse(h.backup.state); old != nil && (h.load() == nil || old.supersedes(h.load())) {
				h.store(h.backup)
			}
		},
		"request": func(t *rapid.T) {
			h.request(rapid.SampledFrom([]source.Action{source.Promote, source.Promote, source.PromoteAll, source.RollBack}).Draw(t, "action"))
		},
	}
}

func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &history{
			excused: map[string]bool{}, filled: sets.New[string](), beyondFirstWave: sets.New[remote.ID](), mayGoBack: sets.New[remote.ID](), hadPrivate: sets.New[remote.ID](),
			public: sets.New[string](),
			simulation: newSimulation(t, "from=shared, own-${cluster.name}", "rollout="+someWaves.Draw(t, "waves"),
				"rollout-soak="+rapid.SampledFrom([]string{"0", "1m"}).Draw(t, "soak"),
				"rollout-tolerance="+rapid.SampledFrom([]string{"10%", "1"}).Draw(t, "tolerance"),
				"rollout-promotion="+rapid.SampledFrom([]string{"auto", "auto", "manual"}).Draw(t, "promotion"),
				"rollout-on-failure="+rapid.SampledFrom([]string{"rollback", "halt"}).Draw(t, "on failure")),
		}
		h.wrote = func(at remote.ID, written *corev1.Secret) {
			h.check(at, written)
			if held := h.clusters[at].copy; held != nil && numberOf(string(written.Data["token"])) > numberOf(string(held.Data["token"])) && h.token() == string(written.Data["token"]) {
				h.mayGoBack.Delete(at)
			}
		}
		h.setToken("good")
		for i, ring := range []string{"dev", "test", "prod", "prod", "prod"} {
			h.join(fmt.Sprint("c", 2*i+1), ring)
		}
		h.setKind(someKind.Draw(t, "kind"))
		h.notePublicValues()
		h.settle()

		actions := map[string]func(*rapid.T){
			"back up": func(*rapid.T) { h.backup = h.stored[h.name] },
			"report":  func(t *rapid.T) { h.sync(rapid.SampledFrom(h.ids()).Draw(t, "cluster")) },
			"decide":  func(*rapid.T) { h.decide(false) },
			"crash":   func(*rapid.T) { h.decide(true) },
			"time": func(t *rapid.T) {
				h.now = h.now.Add(time.Duration(rapid.IntRange(1, 11).Draw(t, "minutes")) * time.Minute)
			},
		}
		for name, edit := range h.edits() {
			actions[name] = func(t *rapid.T) {
				edit(t)
				h.notePublicValues()
				h.beyondFirstWave.Clear()
				for range rapid.IntRange(0, 6).Draw(t, "rounds") {
					h.round()
				}
			}
		}
		t.Repeat(actions)
		h.expectAGoodValueEverywhere()
	})
}

// expectAGoodValueEverywhere checks that, whatever has happened, a good value still reaches every cluster.
func (h *history) expectAGoodValueEverywhere() {
	for at, c := range h.clusters {
		c.dead, c.drained = false, false
		h.setInput("own-"+at.Name, "own=good")
	}
	h.clusters[id("c1")].ring = "dev"
	h.annotate("rollout-promotion=auto", "keys=token", "from=shared, own-${cluster.name}")
	h.setToken(fmt.Sprint("good", h.serial))
	h.notePublicValues()
	for round := range 40 {
		if round == 10 && h.load().Phase == api.RolloutHalted && h.load().Survey != "" {
			h.request(source.Promote) // A new hub cannot tell whether the first data that it sees is good.
		}
		h.round()
		h.now = h.now.Add(time.Minute)
	}
	h.expect("Complete 0:" + strings.Repeat(" "+h.token(), len(h.clusters)))
	for at, c := range h.clusters {
		// What an earlier hub has left is not this one's to remove.
		hasLeftover := c.former != nil && model.NewSecret(c.former).Stamp.Install.UID == h.install.UID
		if hasLeftover || targetOf(c.copy).Name != h.source.Spec.CopyName {
			h.Fatalf("%s still has a copy of another kind than %s", at, h.source.Spec.Kind())
		}
	}
}
