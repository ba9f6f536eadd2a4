// Package inventory describes the clusters of fleet managers, such as Rancher and Karmada. It has no code
// for any one manager: a Kind says where that manager's objects have their state and their credentials.
package inventory

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Kind describes the objects by which one fleet manager registers its clusters. Users
// write it in files, and the controller stores it on the hub: extend it, never change it.
type Kind struct {
	// Name is what the kind is called in flags and in output.
	Name string `json:"name"`
	// Resource is PLURAL.GROUP, as a CRD is named.
	Resource string `json:"resource"`
	Version  string `json:"version"`
	// Scope is Namespaced, the default, or Cluster.
	Scope string `json:"scope,omitempty"`
	// DisplayName says where the object has the name under which its manager shows the cluster.
	DisplayName Value `json:"displayName,omitempty"`
	// Ready is nil for a kind that is always ready, and Paused for one that is never paused.
	Ready  *Test  `json:"ready,omitempty"`
	Paused *Test  `json:"paused,omitempty"`
	Secret Secret `json:"secret"`
	// Exactly one of Kubeconfig and Token says what the Secret holds.
	Kubeconfig *Kubeconfig `json:"kubeconfig,omitempty"`
	Token      *Token      `json:"token,omitempty"`
	// Hint says what to do about an object that lacks its Secret or its server.
	Hint string `json:"hint,omitempty"`
}

// Test asks whether a condition is true, or whether a field has one of some values.
type Test struct {
	Condition string `json:"condition,omitempty"`
	Field     Value  `json:"field,omitempty"`
	// Values default to true.
	Values []string `json:"values,omitempty"`
}

// Secret says where the credentials are.
type Secret struct {
	// Namespace is the Secret's. The cluster of a cluster-scoped object belongs to that
	// namespace. A namespaced object is refused if it gives another namespace than its own.
	Namespace Value `json:"namespace,omitempty"`
	Name      Value `json:"name"`
}

// Kubeconfig describes a Secret with a kubeconfig, which gives both the server and the user.
type Kubeconfig struct {
	Key Value `json:"key"`
}

// Token describes a Secret with a bearer token, for a server that the object names.
type Token struct {
	Key string `json:"key"`
	// CAKey is the Secret's key for the CA, which is used if the object has none.
	CAKey  string `json:"caKey,omitempty"`
	Server Value  `json:"server"`
	// CA says where the object has the CA, in base64 as Kubernetes encodes bytes.
	CA       Value `json:"ca,omitempty"`
	Proxy    Value `json:"proxy,omitempty"`
	Insecure *Test `json:"insecure,omitempty"`
}

//go:embed builtin.yaml
var builtin []byte

// Builtin returns the kinds that are known without --cluster-kinds-file.
func Builtin() []Kind {
	kinds, err := Parse(builtin)
	if err != nil {
		panic(err)
	}
	return kinds
}

func (k *Kind) resource() schema.GroupVersionResource {
	return schema.ParseGroupResource(k.Resource).WithVersion(k.Version)
}

// IsClusterScoped reports whether the objects are in no namespace.
func (k *Kind) IsClusterScoped() bool { return strings.EqualFold(k.Scope, "Cluster") }

func (k *Kind) validate() error {
	switch {
	case len(validation.IsDNS1123Label(k.Name)) > 0:
		return errors.New("name must be a word of lower-case letters, digits and dashes, such as hive")
	case len(validation.IsDNS1123Subdomain(k.Resource)) > 0 || !strings.Contains(k.resource().Group, "."):
		return errors.New("resource must be PLURAL.GROUP, as kubectl get crds shows it, such as clusterdeployments.hive.openshift.io")
	case len(validation.IsDNS1035Label(k.Version)) > 0:
		return errors.New("version must be one that the hub serves, with no group, such as v1")
	case k.Scope != "" && !k.IsClusterScoped() && !strings.EqualFold(k.Scope, "Namespaced"):
		return errors.New("scope must be Namespaced or Cluster")
	case len(k.Secret.Name) == 0:
		return errors.New(`secret.name is missing; write a name or a template, such as "{.metadata.name}-kubeconfig"`)
	case k.IsClusterScoped() && len(k.Secret.Namespace) == 0:
		return errors.New("secret.namespace is missing; a cluster-scoped object belongs to the namespace of its Secret, so say which that is")
	case (k.Kubeconfig == nil) == (k.Token == nil):
		return errors.New("write either kubeconfig or token, to say what the Secret holds")
	case k.Kubeconfig != nil && len(k.Kubeconfig.Key) == 0:
		return errors.New("kubeconfig.key is missing; name the Secret's key that has the kubeconfig")
	case k.Token != nil && len(validation.IsConfigMapKey(k.Token.Key)) > 0:
		return errors.New("token.key must be the Secret's key that has the token, and no template")
	case k.Token != nil && k.Token.CAKey != "" && len(validation.IsConfigMapKey(k.Token.CAKey)) > 0:
		return errors.New("token.caKey must be the Secret's key that has the CA, and no template")
	case k.Token != nil && len(k.Token.Server) == 0:
		return errors.New(`token.server is missing; say where the object has its URL, such as "{.spec.apiEndpoint}"`)
	}
	tests := k.tests()
	for _, field := range slices.Sorted(maps.Keys(tests)) {
		if test := tests[field]; (test.Condition == "") == (len(test.Field) == 0) || (test.Condition != "" && test.Values != nil) {
			return fmt.Errorf("%s must have either a condition, or a field with optional values", field)
		}
	}
	_, err := k.compile()
	return err
}

// tests returns the kind's tests that are set, by the name of their field in the file.
func (k *Kind) tests() map[string]*Test {
	tests := map[string]*Test{"ready": k.Ready, "paused": k.Paused}
	if k.Token != nil {
		tests["token.insecure"] = k.Token.Insecure
	}
	maps.DeleteFunc(tests, func(_ string, test *Test) bool { return test == nil })
	return tests
}

// compile parses every template of the kind.
func (k *Kind) compile() (templates, error) {
	values := map[string]Value{"displayName": k.DisplayName, "secret.name": k.Secret.Name, "secret.namespace": k.Secret.Namespace}
	if k.Token != nil {
		maps.Copy(values, map[string]Value{"token.server": k.Token.Server, "token.ca": k.Token.CA, "token.proxy": k.Token.Proxy})
	} else {
		values["kubeconfig.key"] = k.Kubeconfig.Key
	}
	for field, test := range k.tests() {
		values[field+".field"] = test.Field
	}
	parsed := templates{}
	for _, field := range slices.Sorted(maps.Keys(values)) {
		for _, text := range values[field] {
			// A path without braces would be taken for text, and never match.
			needsField := field == "displayName" || strings.HasSuffix(field, ".field") || strings.HasPrefix(field, "token.")
			if err := parsed.add(text, needsField && !strings.Contains(text, "://")); err != nil {
				return nil, fmt.Errorf("%s: %w", field, err)
			}
		}
	}
	return parsed, nil
}
