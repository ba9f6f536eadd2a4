package outline

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A command of a later release compares these digests with its own, so their formula is a stored form too.
func TestOutlinesAndTheirCensusKeepTheirStoredForm(t *testing.T) {
	g := NewWithT(t)
	name, id := model.Key{Namespace: "fleet", Name: "git"}, remote.ID{Namespace: "argocd", Name: "edge"}
	src := source.Parse(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{api.AnnotationClusters: "argocd/edge"}},
		Data:       map[string][]byte{"token": []byte("hidden")},
	}, time.Time{})
	cluster := &remote.Cluster{ID: id, Labels: map[string]string{"env": "prod"}, Namespaces: []string{"hidden"}, Registrations: []remote.Registration{
		{Kind: "Secret", Name: "edge", Project: "hidden", Annotations: map[string]string{api.AnnotationAllowFrom: "fleet", "checksum": "hidden"}},
	}}
	world := routing.NewWorld(routing.Snapshot{
		Sources: map[model.Key]*source.Source{name: src}, Clusters: map[remote.ID]*remote.Cluster{id: cluster},
		Unusable: map[remote.ID]*remote.Cluster{{Namespace: "argocd", Name: "agent"}: {}},
	}, model.Policy{}, model.Install{}, nil)

	g.Expect(encode(OfSource(world, world.Routes[name]))).To(MatchJSON(
		`{"targeting": {"clusters": ["argocd/edge"], "namespaces": ["fleet"]}, "name": "git", "onDelete": "delete"}`))
	g.Expect(encode(OfCluster(world, cluster))).To(MatchJSON(
		`{"registrations": [{"kind": "Secret", "name": "edge", "annotations": {"secret-courier.io/allow-from": "fleet"}}], "ignored": true, "limited": true}`))
	g.Expect(encode(new(Counter).Count(world))).To(MatchJSON(`{"sources": {"fleet": 3255381872}, "clusters": {"argocd": 29433325}, "unusable": "UOJXT4g"}`))
}
