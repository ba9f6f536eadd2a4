package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// maxFileSize is the most that is read from one file.
const maxFileSize = 64 << 20

// errorLine finds the position in a parser's message. The rest of the message may quote a value.
var errorLine = regexp.MustCompile(`yaml: line (\d+):`)

// ourKey finds a label or an annotation of ours in a JSON document.
var ourKey = regexp.MustCompile(`"` + regexp.QuoteMeta(api.Prefix) + `[-a-z]+"\s*:`)

// ErrNothingToPlan is the error about files in which nothing concerns us.
var ErrNothingToPlan = errors.New("-f: found no Secret; a manifest needs apiVersion: v1 and kind: Secret, " +
	"or has to be a Certificate, SealedSecret, ExternalSecret or Cluster API Cluster, or a ConfigMap that is an input")

func (m *Manifest) concernsUs() bool {
	return !m.foreign && (m.Kind != KindNamespace || source.NewHubNamespace(m.Secret) != nil)
}

// readManifests returns the YAML or JSON documents that concern us. It fails if the input has more bytes than the limit.
func readManifests(input io.Reader, limit int64) (manifests []*Manifest, err error) {
	limited := &io.LimitedReader{R: input, N: limit + 1}
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		switch err := decoder.Decode(&document); {
		case limited.N == 0:
			return nil, fmt.Errorf("it is over the limit of %d MiB; split it", limit>>20)
		case errors.Is(err, io.EOF):
			return manifests, nil
		case err != nil:
			if line := errorLine.FindStringSubmatch(err.Error()); line != nil {
				return nil, fmt.Errorf("document %d is not valid YAML; correct its line %s", number, line[1])
			}
			return nil, fmt.Errorf("document %d is not readable YAML or JSON; check it with kubectl apply --dry-run=client", number)
		}
		manifests, err = appendManifests(manifests, document, number)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// appendManifests adds a document, or the items of one that is a List.
func appendManifests(manifests []*Manifest, document json.RawMessage, number int) ([]*Manifest, error) {
	if len(document) == 0 {
		return manifests, nil
	}
	var outline struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(document, &outline) != nil {
		return nil, errors.New("it is not a Kubernetes object; give it an apiVersion and a kind")
	}
	var err error
	for _, item := range outline.Items {
		manifests, err = appendManifests(manifests, item, number)
		if err != nil {
			return nil, err
		}
	}
	m, err := readObject(outline.TypeMeta, document)
	if m == nil && len(outline.Items) == 0 {
		// One that has a key of ours may be of a misspelt kind, which must not pass for one that was checked.
		if custom, foreign := readCustom(outline.TypeMeta, document), ourKey.Match(document); custom != nil || foreign {
			m = &Manifest{Kind: outline.Kind, Secret: &corev1.Secret{}, custom: custom, foreign: foreign}
		}
	}
	if m == nil || err != nil {
		return manifests, err
	}
	if m.Document = number; ourKey.Match(document) {
		m.given = fmt.Sprintf("%q %q %q", m.Name(), m.Secret.Labels, m.Secret.Annotations)
	}
	return append(manifests, m), nil
}

// readObject returns nil for an object that does not concern us.
func readObject(meta metav1.TypeMeta, document json.RawMessage) (*Manifest, error) {
	isSecret := meta.APIVersion == "v1" && meta.Kind == KindSecret
	switch {
	case isEncrypted(meta.Kind), isEncrypted(meta.APIVersion):
		return readEncrypted(document)
	case isSecret:
		read := readSecret
		if hasEncrypted(document) {
			read = readEncrypted
		}
		m, err := read(document)
		if err != nil {
			return readUnrendered(document, err)
		}
		return m, nil
	}
	switch meta.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Kind: KindNamespace}:
		return readNamespace(document)
	case schema.GroupKind{Kind: KindConfigMap}:
		return readConfigMap(document), nil
	case schema.GroupKind{Group: "cluster.x-k8s.io", Kind: KindCluster}:
		return readCluster(document)
	case schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}:
		return readCertificate(document)
	case schema.GroupKind{Group: "bitnami.com", Kind: "SealedSecret"}:
		return readSealedSecret(document)
	case schema.GroupKind{Group: "external-secrets.io", Kind: "ExternalSecret"}:
		return readExternalSecret(document)
	}
	return nil, nil
}

func readNamespace(document json.RawMessage) (*Manifest, error) {
	namespace, err := decode[corev1.Namespace](document)
	if err != nil {
		return nil, err
	}
	namespace.Namespace = namespace.Name
	return &Manifest{Kind: KindNamespace, Secret: &corev1.Secret{ObjectMeta: namespace.ObjectMeta}}, nil
}

var errUndecodable = errors.New("a value cannot be decoded; write data in base64, or use stringData")

func decode[Object any](document json.RawMessage) (object Object, _ error) {
	err := json.Unmarshal(document, &object)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return object, fmt.Errorf(`a value in %s has the wrong type; put quotes around values such as "true" and "123"`, mismatch.Field)
	}
	if err != nil {
		return object, errUndecodable
	}
	return object, nil
}

var errUnnamed = errors.New("the Secret has no valid name; set metadata.name to lower-case letters, digits, dashes and dots")

// readSecret returns a Secret as the API server would store it, with stringData merged into data.
func readSecret(document json.RawMessage) (*Manifest, error) {
	secret, err := decode[corev1.Secret](document)
	if err != nil {
		return nil, err
	}
	if len(validation.IsDNS1123Subdomain(secret.Name)) > 0 {
		return nil, errUnnamed
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
	return &Manifest{Kind: KindSecret, Secret: &secret}, nil
}

// metadata is the part of an object's metadata that we read.
type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// newSecret returns a Secret with this metadata and no data.
func (m metadata) newSecret() *corev1.Secret {
	meta := metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Annotations: m.Annotations}
	return &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{}}
}

// readCluster reads a Cluster API Cluster of any version. It leaves out the status, as applying it does.
func readCluster(document json.RawMessage) (*Manifest, error) {
	cluster, err := decode[struct {
		Metadata metadata `json:"metadata"`
		Spec     struct {
			Paused *maybeBool `json:"paused"`
		} `json:"spec"`
	}](document)
	m := &Manifest{Kind: KindCluster, Secret: cluster.Metadata.newSecret()}
	if cluster.Spec.Paused != nil {
		m.paused = cluster.Spec.Paused.value
	}
	return m, err
}
