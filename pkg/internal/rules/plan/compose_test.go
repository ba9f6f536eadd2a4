package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

func bytesOf(data map[string]string) map[string][]byte {
	all := map[string][]byte{}
	for key, value := range data {
		all[key] = []byte(value)
	}
	return all
}

func (h *hub) setInput(name string, input source.Input) {
	inputs := map[model.Key]source.Input{}
	maps.Copy(inputs, h.Inputs)
	inputs[key("team/"+name)] = input
	h.Inputs = inputs
}

func (h *hub) typedInput(name string, secretType corev1.SecretType, data ...string) {
	h.serial++
	h.setInput(name, source.ReadInput(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: fmt.Sprint(h.serial)}, Type: secretType, Data: bytesOf(pairs(data...))}))
}

func (h *hub) hasInput(name string, data ...string) { h.typedInput(name, "", data...) }
func (h *hub) lacksInput(name string)               { h.setInput(name, source.Input{State: source.InputMissing}) }

func (h *hub) composed(data map[string]string, annotations ...string) {
	h.sourceWith(pull, func(secret *corev1.Secret) { secret.Data = bytesOf(data) }, annotations...)
}

func (s *server) holds(name string) string {
	if s.secrets[key(name)] == nil {
		return "nothing"
	}
	return fmt.Sprintf("%s", s.secrets[key(name)].Data)
}

// The model is a fold over maps and a strings.Replacer.
func TestACopyIsItsInputsThenItsOwnDataThenItsKeys(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"x", "$", "{", "}", "${cluster.name}", "${cluster.labels.tier}"}), 0, 3), func(parts []string) string {
		return strings.Join(parts, "")
	})
	data := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), text, 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		h, s := newHub(), newServer("team")
		h.register(edge, "tier=gold")
		want, from, complete := map[string]string{}, []string{}, true
		for _, name := range rapid.Permutation([]string{"one", "two", "for-${cluster.name}"}).Draw(t, "order") {
			optional, resolved := rapid.Bool().Draw(t, "optional"), strings.Replace(name, "${cluster.name}", "edge", 1)
			from = append(from, name+map[bool]string{true: "?"}[optional])
			if rapid.Bool().Draw(t, "exists") {
				given := data.Draw(t, "input")
				h.setInput(resolved, source.ReadInput(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}, Data: bytesOf(given)}))
				maps.Copy(want, given)
			} else {
				h.lacksInput(resolved)
				complete = complete && optional
			}
		}
		own := data.Draw(t, "own")
		maps.Copy(want, own)
		substituted := rapid.SampledFrom(slices.Sorted(maps.Keys(own))).Draw(t, "substituted")
		want[substituted] = strings.NewReplacer("${cluster.name}", "edge", "${cluster.labels.tier}", "gold").Replace(own[substituted])
		annotations := []string{toEdge, "from=" + strings.Join(from, ", "), "substitute=" + substituted}
		if rapid.Bool().Draw(t, "has keys") {
			chosen := rapid.SampledFrom(slices.Sorted(maps.Keys(want))).Draw(t, "key")
			annotations, want = append(annotations, "keys="+chosen+"=renamed"), map[string]string{"renamed": want[chosen]}
		}
		h.composed(own, annotations...)
		p := h.sync(t, edge, s)
		if !complete {
			expect(t, "outcomes", outcomes(p)+"; "+s.holds(pull), "pull>team InputNotFound; nothing")
			return
		}
		expect(t, "the copy", s.holds(pull), fmt.Sprintf("%s", bytesOf(want)))
		h.restart()
		expect(t, "after a restart", actions(h.plan(edge, s)), nothing)
	})
}

// Whatever happens to the inputs, a copy is never deleted, and a cluster is woken exactly when its own change.
func TestInputsChangeOnlyTheirOwnClusters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, names := newHub(), []string{"a", "b", "c"}
		servers, plans := map[string]*server{}, map[string]plan.Plan{}
		for _, name := range names {
			servers[name] = newServer("team")
			h.register("team/" + name)
			h.hasInput("token-"+name, "token="+name)
		}
		h.composed(nil, "cluster-selector=*", "from=token-${cluster.name}")
		for range 10 {
			for _, name := range names {
				plans[name] = h.afterDelay(t, "team/"+name, servers[name])
				expect(t, "whose token it holds", servers[name].holds(pull)[:len("map[token:a")], "map[token:"+name)
			}
			changed, before := rapid.SampledFrom(names).Draw(t, "cluster"), h.Inputs
			if state := rapid.SampledFrom([]source.InputState{source.InputReady, source.InputLoading, source.InputMissing, source.InputForbidden}).Draw(t, "state"); state == source.InputReady {
				h.hasInput("token-"+changed, fmt.Sprint("token=", changed, h.serial))
			} else {
				h.setInput("token-"+changed, source.Input{State: state})
			}
			for _, name := range names {
				expect(t, name+" is woken", plans[name].DependsOn.ChangedIn(h.route()), name == changed && !maps.Equal(before, h.Inputs))
			}
		}
	})
}

func TestTheTypeOfAComposedCopy(t *testing.T) {
	const tls, opaque = corev1.SecretTypeTLS, corev1.SecretTypeOpaque
	for name, test := range map[string]struct {
		own     corev1.SecretType
		data    []string
		options []string
		want    string
	}{
		"the inputs'":                  {opaque, nil, []string{"from=pair"}, string(tls)},
		"inputs that differ":           {opaque, nil, []string{"from=pair,plain"}, string(opaque)},
		"data of its own":              {opaque, []string{"a=1"}, []string{"from=pair"}, string(opaque)},
		"a view without the key":       {opaque, nil, []string{"from=pair", "keys=tls.crt"}, string(opaque)},
		"declared, and filled":         {tls, []string{"tls.crt=", "tls.key="}, []string{"from=pair"}, string(tls)},
		"declared, and left empty":     {tls, []string{"tls.crt=", "tls.key="}, []string{"from=plain"}, "Invalid"},
		"declared, without the key":    {tls, []string{"tls.crt=", "tls.key="}, []string{"from=pair", "keys=tls.crt"}, "Invalid"},
		"no type that can pull":        {opaque, nil, []string{"from=plain", "service-accounts=*"}, "Invalid"},
		"nothing but absent inputs":    {opaque, nil, []string{"from=gone?"}, "InputNotFound"},
		"a label that is not there":    {opaque, nil, []string{"from=plain-${cluster.labels.none}"}, "InputNotFound"},
		"a value that could break out": {opaque, []string{"a=${cluster.labels.odd}"}, []string{"substitute=a"}, "Invalid"},
	} {
		h, s := newHub(), newServer("team")
		h.register(edge, `odd=a"b`)
		h.typedInput("pair", tls, "tls.crt=c", "tls.key=k")
		h.hasInput("plain", "a=1")
		h.lacksInput("gone")
		h.sourceWith(pull, func(secret *corev1.Secret) { secret.Type, secret.Data = test.own, bytesOf(pairs(test.data...)) }, append(test.options, toEdge)...)
		got := string(h.sync(t, edge, s).Outcomes[0].Problem.Reason)
		if secret := s.secrets[key(pull)]; secret != nil {
			got = string(secret.Type)
		}
		expect(t, name, got, test.want)
	}
}

func TestAnOptionalInputThatGoesIsWaitedForOnce(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.hasInput("default", "token=default")
	h.hasInput("override", "token=own")
	h.composed(nil, toEdge, "from=default, override?")
	h.sync(t, edge, s)
	expect(t, "the stamp", s.secrets[key(pull)].Annotations["copy.secret-courier.io/inputs"], "default,override")

	h.lacksInput("override")
	h.restart()
	p := h.sync(t, edge, s)
	expect(t, "at first", outcomes(p)+" "+s.holds(pull), "pull>team Pending map[token:own]")
	expect(t, "the next look", p.Wake, h.now.Add(delay))
	h.afterDelay(t, edge, s)
	expect(t, "after the delay", s.holds(pull), "map[token:default]")
	h.hasInput("default", "token=rotated")
	h.restart()
	h.sync(t, edge, s)
	expect(t, "a later rotation", s.holds(pull), "map[token:rotated]")
}

func TestTwoRegistrationsOfOneServerCannotHaveDifferentData(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.register("team/twin")
	h.composed(pairs("name=${cluster.name}"), "cluster-selector=*", "substitute=name")
	h.sync(t, edge, s)
	p := h.plan("team/twin", s)
	expect(t, "the twin's plan", actions(p)+outcomes(p), "pull>team Conflict")
}

func TestHandOverWaitsForInput(t *testing.T) {
	for _, state := range []source.InputState{source.InputMissing, source.InputUnreadable, source.InputLoading, source.InputForbidden} {
		h, s := delivered(t)
		before := s.holds(pull)
		h.setInput("db", source.Input{State: state})
		h.sourceWith("team/view", func(secret *corev1.Secret) { secret.Data = nil }, toEdge, "from=db", "name=pull")
		h.remove(pull)
		if p := h.afterDelay(t, edge, s); len(p.Actions) > 0 || s.holds(pull) != before {
			t.Fatalf("input %v: actions are %v, want none", state, actions(p))
		}
		h.hasInput("db", "token=new")
		h.sync(t, edge, s)
		if got := s.holds(pull); !strings.Contains(got, "token:new") {
			t.Errorf("input %v: once it is there, the copy holds %s, want token:new", state, got)
		}
	}
}

func TestOlderSourceKeepsItsTargetWithoutInput(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.composed(nil, toEdge, "from=db")
	h.source("team/young", toEdge, "name=pull")
	h.sync(t, edge, s)
	h.hasInput("db", "token=older")
	h.sync(t, edge, s)
	if got := s.holds(pull); !strings.Contains(got, "token:older") {
		t.Errorf("the copy holds %s, want token:older", got)
	}
}

func TestAnInputThatALabelNamedStaysIfTheClusterVanishes(t *testing.T) {
	for _, reach := range []string{toEdge, "cluster-selector=*"} {
		h, s := newHub(), newServer("team")
		h.hasInput("default", "token=default")
		h.hasInput("for-eu", "token=eu")
		h.composed(nil, reach, "from=default, for-${cluster.labels.region}?")
		h.registerAs(edge, "Secret Cluster", "region=eu")
		h.sync(t, edge, s)

		h.registerAs(edge, "Secret")
		h.restart()
		expect(t, "without the Cluster", outcomes(h.afterDelay(t, edge, s))+" "+s.holds(pull), "pull>team InputNotFound map[token:eu]")
		h.hasInput("for-us", "token=us")
		h.registerAs(edge, "Secret", "region=us")
		expect(t, "with a label that the Cluster's had hidden", outcomes(h.sync(t, edge, s))+" "+s.holds(pull), "pull>team InputNotFound map[token:eu]")
		h.registerAs(edge, "Secret", "region=eu")
		h.sync(t, edge, s)
		h.registerAs(edge, "Secret")
		h.sync(t, edge, s)
		expect(t, "once somebody has removed the label", s.holds(pull), "map[token:default]")
	}
}

func TestAnOutdatedInputGoesToNoNewCluster(t *testing.T) {
	h, old, added := newHub(), newServer("team"), newServer("team")
	h.register(edge)
	h.hasInput("db", "token=leaked")
	h.composed(nil, "cluster-selector=*", "from=db")
	before := h.sync(t, edge, old)

	h.Outdated = map[model.Key]bool{key("team/db"): true}
	h.register("team/added")
	expect(t, "the new cluster", outcomes(h.sync(t, "team/added", added))+" "+added.holds(pull), "pull>team Pending nothing")
	expect(t, "the other is woken", before.DependsOn.ChangedIn(h.route()), false)
	h.composed(nil, "cluster-selector=*", "from=db", "name=other")
	expect(t, "a new version of the source", outcomes(h.sync(t, edge, old))+" "+old.holds("team/other"), "pull>team Pending nothing")

	h.Outdated = nil
	expect(t, "if the fetch brings nothing new", actions(h.plan("team/added", added)), "create team/other")
	h.hasInput("db", "token=new")
	h.sync(t, "team/added", added)
	expect(t, "after the fetch", added.holds("team/other"), "map[token:new]")
}

func TestATwinLeavesTheCopyOfARegistrationThatLacksItsInput(t *testing.T) {
	for state, want := range map[source.InputState]string{source.InputLoading: "Pending", source.InputMissing: "InputNotFound", source.InputForbidden: "Forbidden"} {
		h, s := newHub(), newServer("team")
		h.register(edge)
		h.register("team/twin")
		h.hasInput("for-edge", "token=edge")
		h.hasInput("for-twin", "token=twin")
		h.composed(nil, "cluster-selector=*", "from=for-${cluster.name}")
		h.sync(t, edge, s)
		h.setInput("for-edge", source.Input{State: state})
		p := h.plan("team/twin", s)
		expect(t, "the twin's plan", actions(p)+outcomes(p), "pull>team "+want)
	}
}

func TestContentThatDiffersByClusterHasFewKeys(t *testing.T) {
	for keys, want := range map[int]string{255: "Delivered", 256: "Invalid"} {
		h, s := newHub(), newServer("team")
		h.register(edge)
		var data []string
		for i := range keys {
			data = append(data, fmt.Sprint("key", i, "=x"))
		}
		h.hasInput("many", data...)
		h.composed(pairs("url=${cluster.name}"), toEdge, "from=many", "substitute=url")
		h.sync(t, edge, s)
		expect(t, fmt.Sprint(keys, " keys and one more"), outcomes(h.plan(edge, s)), "pull>team "+want)
	}
}

func TestANameThatNoSecretCanHaveIsNotLookedUp(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge, "region=")
	h.composed(pairs("a=1"), toEdge, "from=${cluster.labels.region}?")
	expect(t, "an optional one", actions(h.plan(edge, s)), "create team/pull")
	h.composed(nil, toEdge, "from=for-${cluster.labels.region}")
	expect(t, "a required one", outcomes(h.plan(edge, s)), "pull>team InputNotFound")
	expect(t, "wanted", len(h.route().WantedInputs()), 0)
}

func TestANewInstallWaitsForAnOptionalInputToo(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.hasInput("default", "token=default")
	h.hasInput("override", "token=own")
	h.composed(nil, toEdge, "from=default, override?")
	h.sync(t, edge, s)
	h.install = model.Install{UID: "restored", Created: h.install.Created + 1}
	h.lacksInput("override")
	h.restart()
	expect(t, "the new install", outcomes(h.afterDelay(t, edge, s))+" "+s.holds(pull), "pull>team InputNotFound map[token:own]")
}

func TestATwinDropsNoInput(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.register("team/twin")
	h.hasInput("default", "token=default")
	h.hasInput("for-edge", "token=own")
	h.lacksInput("for-twin")
	h.composed(nil, "cluster-selector=*", "from=default, for-${cluster.name}?")
	h.sync(t, edge, s)
	h.lacksInput("for-edge")
	p := h.plan("team/twin", s)
	expect(t, "the twin's plan", actions(p)+outcomes(p), "pull>team Pending")
}

func TestACopyIsNotRenamedAwayWithoutItsInput(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.hasInput("db", "token=one")
	h.composed(nil, toEdge, "from=db")
	h.sync(t, edge, s)
	h.lacksInput("db")
	h.composed(nil, toEdge, "from=db", "name=other")
	expect(t, "without the input", leftovers(h.afterDelay(t, edge, s)), "team/pull held SourceInvalid")
	h.hasInput("db", "token=one")
	h.afterDelay(t, edge, s)
	expect(t, "with it", s.holds(pull)+" "+s.holds("team/other"), "nothing map[token:one]")
}

func TestWhatAVariableStandsFor(t *testing.T) {
	for _, test := range []struct{ label, from, want string }{
		{"a-b.c_D", "db", "map[url:team/edge/a-b.c_D]"},
		{"a/b", "db", "Invalid"},
		{"a@b", "db", "Invalid"},
		{"a", "db, for-${cluster.labels.odd}?", "Invalid"},
	} {
		h, s := newHub(), newServer("team")
		h.register(edge, "tier="+test.label, "odd=a b")
		h.hasInput("db")
		h.composed(pairs("url=${cluster.namespace}/${cluster.name}/${cluster.labels.tier}"), toEdge, "substitute=url", "from="+test.from)
		got := string(h.sync(t, edge, s).Outcomes[0].Problem.Reason)
		if s.secrets[key(pull)] != nil {
			got = s.holds(pull)
		}
		expect(t, test.label+" with "+test.from, got, test.want)
	}
}

func TestACopyIsHeldOnceItsInputWithdrawsConsent(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.hasInput("db", "token=one")
	h.composed(nil, toEdge, "from=db")
	h.sync(t, edge, s)
	h.setInput("db", source.Input{State: source.InputForbidden})
	p := h.afterDelay(t, edge, s)
	expect(t, "the copy", leftovers(p)+" "+s.holds(pull), "team/pull held Forbidden map[token:one]")
	expect(t, "the lack", p.Leftovers[0].Lack, model.LackOfInput)
}
