package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	defaultNamespace = "secret-courier-system"
	watchedNamespace = "fleet"
)

// objects are rendered manifests by "Kind/name". Those in watchedNamespace have that before it.
type objects map[string]*unstructured.Unstructured

// kustomize renders config/default with components, as a user's overlay would.
func kustomize(t *testing.T, namespace string, names ...string) objects {
	t.Helper()
	return build(t, map[string]string{".": fmt.Sprintf("namespace: %s\nresources: [config/default]\n%s", namespace, components("", names))})
}

func components(up string, names []string) string {
	text := "components:\n"
	for _, name := range names {
		text += "- " + up + "config/components/" + name + "\n"
	}
	return text
}

// build renders an overlay beside a copy of config. It takes the kustomization of each directory.
func build(t *testing.T, kustomizations map[string]string) objects {
	t.Helper()
	overlay := t.TempDir()
	// A copy, so that Go's test cache sees the files being read.
	if err := os.CopyFS(filepath.Join(overlay, "config"), os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	for directory, text := range kustomizations {
		directory = filepath.Join(overlay, directory)
		if err := errors.Join(os.MkdirAll(directory, 0o700), os.WriteFile(filepath.Join(directory, "kustomization.yaml"), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	out, err := run(t, "", "kustomize", "build", overlay)
	if err != nil {
		t.Fatal(err)
	}
	return decode(t, out)
}

// helm renders the chart with values given as YAML.
func helm(t *testing.T, namespace, values string) objects {
	t.Helper()
	out, err := helmTemplate(t, namespace, values)
	if err != nil {
		t.Fatal(err)
	}
	return decode(t, out)
}

func helmTemplate(t *testing.T, namespace, values string) ([]byte, error) {
	t.Helper()
	return run(t, values, "helm", "template", "secret-courier", "chart", "--namespace", namespace, "--values", "-")
}

func run(t *testing.T, stdin, program string, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf("%s is not on the PATH. Run `make test-config`.", program)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", program, err, &stderr)
	}
	return out, nil
}

func decode(t *testing.T, manifests []byte) objects {
	t.Helper()
	all := objects{}
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		if object.GetNamespace() == watchedNamespace {
			all[watchedNamespace+"/"+object.GetKind()+"/"+object.GetName()] = object
		} else if object.Object != nil {
			all[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}
