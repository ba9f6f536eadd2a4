package plan_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
)

func TestTargetNamespaces(t *testing.T) {
	const onHub = "in-cluster"
	tests := map[string]struct {
		home, cluster, annotations string
		unlistable                 bool
		want                       string
	}{
		"the source's own":       {want: "team Pending"},
		"missing":                {annotations: "namespaces=new,apps", want: "apps Pending, new NamespaceNotFound"},
		"created":                {annotations: "namespaces=new,other-* create-namespace=true", want: "new Pending"},
		"terminating":            {annotations: "namespaces=app-old create-namespace=true", want: "app-old NamespaceNotFound"},
		"a glob":                 {annotations: "namespaces=app*", want: "app-open Pending, apps Pending"},
		"a selector":             {annotations: "namespace-selector=pull", want: "app-open Pending"},
		"the union, each once":   {annotations: "namespaces=team,te*,app-open namespace-selector=pull", want: "app-open Pending, team Pending"},
		"no match":               {annotations: "namespaces=none-*"},
		"unlistable, named":      {annotations: "namespaces=apps", unlistable: true, want: "apps Pending"},
		"unlistable, selected":   {annotations: "namespaces=apps,te*", unlistable: true, want: "* Forbidden, apps Pending"},
		"hub, granted or not":    {cluster: onHub, annotations: "namespaces=app*", want: "app-open Pending, apps Forbidden"},
		"hub, own namespace":     {cluster: onHub, annotations: "name=other", want: "team Forbidden"},
		"hub, granted to others": {home: "tenant", cluster: onHub, annotations: "namespaces=app-open", want: "app-open Forbidden"},
		"hub, no new namespace":  {cluster: onHub, annotations: "namespaces=new create-namespace=true", want: "new Forbidden"},
		"hub, grants unknown":    {cluster: onHub, annotations: "namespaces=app-open", unlistable: true, want: "app-open Forbidden"},
		"hub, trusted":           {home: "platform", cluster: onHub, annotations: "namespaces=apps", want: "apps Pending"},
		"hub, the source named":  {home: "platform", cluster: onHub, want: "platform Conflict"},
		"hub, the source hit":    {home: "platform", cluster: onHub, annotations: "namespaces=p*"},
		"hub, beside the source": {home: "platform", cluster: onHub, annotations: "name=other", want: "platform Pending"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h, s := newHub(), newServer("team", "apps", "platform")
			labels := pairs("pull=yes")
			s.namespaces[model.Key{Name: "app-open"}] = model.NewNamespace(&corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: pairs(api.AnnotationAllowFrom + "=x, tea?")},
			})
			s.namespaces[model.Key{Name: "app-old"}] = model.NewNamespace(&corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, DeletionTimestamp: &metav1.Time{Time: epoch}},
			})
			s.unlistable = test.unlistable
			h.register(edge)
			if test.home == "" {
				test.home = "team"
			}
			if test.cluster == "" {
				test.cluster = edge
			}
			h.source(test.home+"/pull", append(strings.Fields(test.annotations), "clusters="+test.cluster)...)
			p := h.sync(t, test.cluster, s)
			expect(t, "outcomes", strings.ReplaceAll(outcomes(p), "pull>", ""), test.want)
			expect(t, "writes", len(p.Actions), strings.Count(test.want, "Pending"))
		})
	}
}

func TestOnlyNamedNamespacesAreCreated(t *testing.T) {
	h, s := newHub(), newServer("apps")
	h.register(edge)
	h.source("team/a", toEdge, "namespaces=new,app*", "create-namespace=true")
	h.source("team/b", toEdge, "namespaces=apps")
	got := summary(h.plan(edge, s).Actions, func(a plan.Action) string { return fmt.Sprint(a.Key, " ", a.CreatesNamespace()) })
	expect(t, "creates its namespace", got, "apps/a false, apps/b false, new/a true")
}

func TestARegistrationOfTheHubNeverTouchesTheSource(t *testing.T) {
	h, s := newHub(), newServer("team", "apps")
	h.register(edge)
	s.foreign(pull).UID = "team.pull"
	h.source(pull, toEdge, adopt, "namespaces=*")
	expect(t, "by a glob", outcomes(h.sync(t, edge, s)), "pull>apps Pending")
	h.source(pull, toEdge, adopt, "namespaces=team,apps")
	expect(t, "by name", outcomes(h.sync(t, edge, s)), "pull>apps Delivered, pull>team Conflict")
}

func TestUnlistableNamespacesNameTheFix(t *testing.T) {
	h, s := newHub(), newServer()
	s.unlistable = true
	h.register(edge)
	h.source(pull, "clusters=edge,in-cluster", "namespaces=*")
	for id, fix := range map[string]string{edge: "add that right to their role", "in-cluster": "config/components/in-cluster"} {
		expect(t, id+" says "+fix, strings.Contains(h.plan(id, s).Outcomes[0].Problem.Message, fix), true)
	}
}

func TestNamespacesDifferInWhatAPlanReads(t *testing.T) {
	var plain model.Namespace
	expect(t, "equal to its twin", plain.Equal(model.Namespace{Labels: pairs()}), true)
	for _, other := range []model.Namespace{{Labels: pairs("a=b")}, {AllowFrom: "*"}, {Terminating: true}} {
		expect(t, fmt.Sprint("equal to ", other), plain.Equal(other), false)
	}
}

func BenchmarkFor(b *testing.B) {
	for _, count := range []int{200, 2000} {
		h, s := newHub(), newServer()
		h.register(edge)
		h.source(pull, toEdge, "namespace-selector=pull")
		for i := range count {
			s.namespace(fmt.Sprint("n", i), "pull=yes")
		}
		run := func(state string, wantActions int) {
			input := h.input(edge, s)
			b.Run(fmt.Sprintf("%s/namespaces=%d", state, count), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					expect(b, "actions", len(plan.For(input).Actions), wantActions)
				}
			})
		}
		run("new", count)
		h.sync(b, edge, s)
		run("converged", 0)
	}
}
