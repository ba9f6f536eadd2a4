package unregister

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

func TestASecretOnWhichOtherDeliveriesDependIsNotSpare(t *testing.T) {
	key, edge := model.Key{Namespace: "fleet", Name: "edge-access"}, remote.ID{Namespace: "fleet", Name: "edge"}
	for name, c := range map[string]struct {
		// The namespace has a cluster that reads a Secret, and a source with some inputs.
		namespace, reads, from, refusal string
	}{
		"others of their own":         {"fleet", "other-access", "ca", ""},
		"another cluster's":           {"fleet", "edge-access", "ca", "credentials of cluster fleet/other"},
		"an input":                    {"fleet", "other-access", "ca, edge-access?", "input of fleet/git"},
		"an input for another":        {"fleet", "other-access", "${cluster.labels.peer}-access", "input of fleet/git"},
		"an input for itself":         {"fleet", "other-access", "${cluster.name}-access", ""},
		"a namesake in another place": {"team", "edge-access", "edge-access", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			other := &remote.Cluster{ID: remote.ID{Namespace: c.namespace, Name: "other"}, Labels: map[string]string{"peer": "edge"}, Credentials: remote.Credentials{Secret: c.reads}}
			git := source.Parse(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: c.namespace, Name: "git", Annotations: map[string]string{api.AnnotationClusters: "other", api.AnnotationFrom: c.from},
			}}, time.Time{})
			g.Expect(git.Err).NotTo(HaveOccurred())
			err := checkSpare(&routing.Snapshot{
				Sources:  map[model.Key]*source.Source{git.Name: git},
				Clusters: map[remote.ID]*remote.Cluster{edge: {ID: edge, Credentials: remote.Credentials{Secret: key.Name}}, other.ID: other},
			}, key, edge)
			if c.refusal == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(c.refusal)))
			}
		})
	}
}

func TestAKindThatCannotBeListedIsNotTakenToHaveNoRegistration(t *testing.T) {
	g := NewWithT(t)
	view := lookup.View{Snapshot: routing.Snapshot{UnknownKinds: map[string]string{"rancher": "it is forbidden"}}}
	p := &Plan{Record: &api.ClusterDeliveryStatus{Registrations: []api.RegistrationReference{{UID: "hidden"}}}}
	g.Expect(p.takeStock(view)).To(MatchError(ContainSubstring("out of sight")))
	p.Record.Registrations = nil
	g.Expect(p.takeStock(view)).To(Succeed())
	g.Expect(p.Outcome()).To(ContainSubstring("no registration that you can see"))
}
