package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// This file reads the objects from which other controllers make Secrets: Certificates, SealedSecrets and ExternalSecrets.

// isTemplated reports whether a controller will render the value as a Go template.
func isTemplated(value string) bool { return strings.Contains(value, "{{") }

// fromTemplate starts the manifest of an object whose Secret gets the labels and annotations of a template, and not the object's own.
// Path is where that template is in the object, for the warning about keys of ours that are outside it.
func fromTemplate(kind string, own, template metadata, name, path string) *Manifest {
	template.Namespace, template.Name = own.Namespace, name
	m := &Manifest{Kind: kind, Secret: template.newSecret()}
	var lost []string
	for key, value := range own.Annotations {
		if source.AffectsDelivery(key, own.Annotations) && template.Annotations[key] != value {
			lost = append(lost, key)
		}
	}
	for key, value := range own.Labels {
		if strings.HasPrefix(key, api.Prefix) && template.Labels[key] != value {
			lost = append(lost, key)
		}
	}
	if len(lost) > 0 {
		slices.Sort(lost)
		m.misplaced = fmt.Sprintf("the %s's own metadata does not reach the Secret; move %s to %s", kind, strings.Join(lost, ", "), path)
	}
	return m
}

type certificate struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		SecretName     string   `json:"secretName"`
		SecretTemplate metadata `json:"secretTemplate"`
		Keystores      struct {
			JKS    keystore `json:"jks"`
			PKCS12 keystore `json:"pkcs12"`
		} `json:"keystores"`
		AdditionalOutputFormats []struct {
			Type string `json:"type"`
		} `json:"additionalOutputFormats"`
	} `json:"spec"`
}

type keystore struct {
	Create maybeBool `json:"create"`
}

func readCertificate(document json.RawMessage) (*Manifest, error) {
	object, err := decode[certificate](document)
	if err != nil {
		return nil, err
	}
	spec := &object.Spec
	m := fromTemplate("Certificate", object.Metadata, spec.SecretTemplate, spec.SecretName, "spec.secretTemplate")
	m.Secret.Type = corev1.SecretTypeTLS
	m.gaps = &gaps{
		why: "cert-manager issues them", writer: "cert-manager", ownKeys: "cert-manager.io/", leavesSecret: true,
		// Only some issuers give their CA, and a trust store needs it.
		possibleKeys: []string{"ca.crt"}, anyKeys: hasEncrypted(document),
	}
	keys := []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey}
	for extension, store := range map[string]keystore{"jks": spec.Keystores.JKS, "p12": spec.Keystores.PKCS12} {
		if create := store.Create.value; create != nil && *create {
			keys = append(keys, "keystore."+extension)
			m.gaps.possibleKeys = append(m.gaps.possibleKeys, "truststore."+extension)
		}
	}
	for _, format := range spec.AdditionalOutputFormats {
		if key, known := map[string]string{"DER": "key.der", "CombinedPEM": "tls-combined.pem"}[format.Type]; known {
			keys = append(keys, key)
		} else {
			m.gaps.anyKeys = true
		}
	}
	for _, key := range keys {
		m.setKey(key, nil, false)
	}
	return m, nil
}

// secretTemplate is what the templates of a SealedSecret and of an ExternalSecret have in common.
type secretTemplate struct {
	Metadata metadata          `json:"metadata"`
	Type     corev1.SecretType `json:"type"`
	Data     map[string]string `json:"data"`
}

// fill sets the type and the keys that the template gives. Its keys override those from any other place.
func (t *secretTemplate) fill(m *Manifest) {
	m.Secret.Type = t.Type
	for key, value := range t.Data {
		m.setKey(key, []byte(value), !isTemplated(value) && !isEncrypted(value))
	}
}

type sealedSecret struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		EncryptedData map[string]string `json:"encryptedData"`
		// Data is the deprecated form, which seals the whole Secret.
		Data     string `json:"data"`
		Template struct {
			secretTemplate
			Immutable maybeBool `json:"immutable"`
		} `json:"template"`
	} `json:"spec"`
}

func readSealedSecret(document json.RawMessage) (*Manifest, error) {
	object, err := decode[sealedSecret](document)
	if err != nil {
		return nil, err
	}
	spec := &object.Spec
	m := fromTemplate("SealedSecret", object.Metadata, spec.Template.Metadata, object.Metadata.Name, "spec.template.metadata")
	m.Secret.Immutable = spec.Template.Immutable.value
	m.gaps = &gaps{why: "they are sealed", anyKeys: spec.Data != "", anyMetadata: spec.Data != "", sealed: true}
	for key := range spec.EncryptedData {
		m.setKey(key, nil, false)
	}
	spec.Template.fill(m)
	return m, nil
}

type externalSecret struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Data []struct {
			SecretKey string `json:"secretKey"`
		} `json:"data"`
		DataFrom []json.RawMessage `json:"dataFrom"`
		Target   struct {
			Name           string            `json:"name"`
			CreationPolicy string            `json:"creationPolicy"`
			Immutable      maybeBool         `json:"immutable"`
			Template       *externalTemplate `json:"template"`
			// Manifest is set if the target is of another kind.
			Manifest *struct{} `json:"manifest"`
		} `json:"target"`
	} `json:"spec"`
}

type externalTemplate struct {
	secretTemplate
	MergePolicy  string `json:"mergePolicy"`
	TemplateFrom []struct {
		Target string `json:"target"`
	} `json:"templateFrom"`
}

func readExternalSecret(document json.RawMessage) (*Manifest, error) {
	object, err := decode[externalSecret](document)
	spec, target := &object.Spec, &object.Spec.Target
	if err != nil || target.CreationPolicy == "None" || target.Manifest != nil {
		return nil, err
	}
	// Only if there is no template at all does the Secret get the object's own labels and annotations.
	template := cmp.Or(target.Template, &externalTemplate{secretTemplate: secretTemplate{Metadata: object.Metadata}})
	m := fromTemplate("ExternalSecret", object.Metadata, template.Metadata, cmp.Or(target.Name, object.Metadata.Name), "spec.target.template.metadata")
	m.Secret.Immutable = target.Immutable.value
	m.gaps = &gaps{
		why: "they come from a secret store", writer: "externalsecrets.external-secrets.io/", ownKeys: "reconcile.external-secrets.io/",
		anyKeys: target.CreationPolicy == "Merge" || target.CreationPolicy == "CreateOrMerge", templated: target.Template != nil, keepsType: true,
		leavesSecret: cmp.Or(target.CreationPolicy, "Owner") != "Owner",
	}
	if template.MergePolicy == "Merge" || len(template.Data)+len(template.TemplateFrom) == 0 {
		m.gaps.anyKeys = m.gaps.anyKeys || len(spec.DataFrom) > 0
		for _, entry := range spec.Data {
			m.setKey(entry.SecretKey, nil, false)
		}
	}
	for _, from := range template.TemplateFrom {
		if from.Target == "" || strings.EqualFold(from.Target, "Data") {
			m.gaps.anyKeys = true
		} else {
			m.gaps.anyMetadata = true
		}
	}
	template.fill(m)
	return m, nil
}
