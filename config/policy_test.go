package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/api/admissionregistration/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
)

func readPolicy(t *testing.T, version string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("default-pull-secret", version+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The servers of the end-to-end tests have only v1beta1. This carries what they show over to v1.
func TestPolicyVersionsDifferOnlyInAPIVersion(t *testing.T) {
	const line = "apiVersion: " + v1.GroupName
	if strings.ReplaceAll(readPolicy(t, "v1beta1"), line+"/v1beta1\n", line+"/v1\n") != readPolicy(t, "v1") {
		t.Error("v1.yaml and v1beta1.yaml in default-pull-secret differ in more than apiVersion. Make each change in both.")
	}
}

func TestPolicyDecodesStrictly(t *testing.T) {
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for version, want := range map[string][]runtime.Object{
		"v1":      {&v1.MutatingAdmissionPolicy{}, &v1.MutatingAdmissionPolicyBinding{}},
		"v1beta1": {&v1beta1.MutatingAdmissionPolicy{}, &v1beta1.MutatingAdmissionPolicyBinding{}},
	} {
		t.Run(version, func(t *testing.T) {
			documents := strings.Split(readPolicy(t, version), "\n---\n")
			if len(documents) != len(want) {
				t.Fatalf("got %d documents, want %d", len(documents), len(want))
			}
			for i, document := range documents {
				got, _, err := decoder.Decode([]byte(document), nil, nil)
				if err != nil {
					t.Fatal(err)
				}
				if reflect.TypeOf(got) != reflect.TypeOf(want[i]) {
					t.Errorf("document %d is a %T, want a %T", i+1, got, want[i])
				}
			}
		})
	}
}
