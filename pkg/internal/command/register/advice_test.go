package register

import (
	"strings"
	"testing"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

func TestTheFlagThatAMessageNamesGivesTheRight(t *testing.T) {
	for _, g := range grants {
		if g.Feature == model.ForChecks || g.Feature == model.ForReaders {
			continue // Their callers name the feature.
		}
		for _, rule := range g.Rules {
			for _, resource := range rule.Resources {
				if got := model.FeatureOf(rule.Verbs[0] + " " + resource); got != g.Feature {
					t.Errorf("%s is said to need %q, not %q", resource, got, g.Feature)
				}
			}
		}
	}
}

func TestAMissingRightIsAnsweredWithWhatFitsTheRegistration(t *testing.T) {
	const command = "; run secret-courier register a/edge "
	for _, test := range []struct{ record, auth, action, namespace, want string }{
		{`{"id":"1"}`, "", "list ServiceAccounts", "web", command + "--wiring --from-context CONTEXT"},
		{`{"id":"1","ownServer":true}`, "", "create secrets", "web", command + "--from-context CONTEXT --server URL"},
		{`{"id":"1"}`, "", "create secrets", "web", command + "--from-context CONTEXT"},
		{`{"id":"1","namespaces":["shop"]}`, "", "list configmaps", "shop", command + "--configmaps --from"},
		{`{"id":"1","namespaces":["shop"]}`, "", "list configmaps", "web", command + "--namespaces shop,web --configmaps --from"},
		{`{"id":"1","namespaces":["shop"]}`, "", "list secrets", "*", command + "--namespaces '*' --from"},
		{`{"id":"1","namespaces":["$(x)"]}`, "", "list secrets", "web", command + "--namespaces PRESENT-ONES,NAMESPACE --from"},
		{`{"id":"1"}`, api.AuthHubToken, "list secrets", "web", "hub-token-rbac.yaml"},
		{"", "", "list secrets", "web", "config/samples/target-rbac.yaml"},
	} {
		cluster := &remote.Cluster{
			ID: remote.ID{Namespace: "a", Name: "edge"}, Credentials: remote.Credentials{Secret: "edge-access"},
			Registrations: []remote.Registration{{Annotations: map[string]string{annotationRecord: test.record, api.AnnotationAuth: test.auth}}},
		}
		if got := model.Forbidden(cluster, test.action, test.namespace).Message; !strings.Contains(got, test.want) {
			t.Errorf("%+v gives %q", test, got)
		}
	}
}
