package manifest

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// standIn takes the place of a value that neither the manifest nor the hub has.
var standIn = []byte("(not known)")

// gaps is what a manifest does not tell of its Secret.
type gaps struct {
	// why completes the sentence "its values are not known, since".
	why string
	// unknownKeys are those that the Secret will have, with values that are not known.
	unknownKeys []string
	// possibleKeys are those that the Secret may or may not get. With anyKeys, it may get any key.
	possibleKeys []string
	anyKeys      bool
	// anyMetadata is set if the Secret may get labels and annotations that the manifest does not show.
	anyMetadata bool
	// templated is set if the values of its labels and annotations are Go templates.
	templated bool

	// writer is set if the controller that makes the Secret leaves other people's labels and annotations alone.
	// It is the start of that controller's field manager. The controller also adds metadata of its own, whose keys contain ownKeys.
	writer, ownKeys string
	// keepsType is set if the Secret keeps its type unless the manifest gives one.
	keepsType bool
	// leavesSecret is set if the Secret normally stays when the object that makes it is deleted.
	leavesSecret bool
	// sealed is set for a SealedSecret, whose controller replaces all of a Secret unless that asks to be patched.
	sealed bool
}

// setKey records a key of the Secret, and whether its value is known. A later call for the same key wins.
func (m *Manifest) setKey(key string, value []byte, known bool) {
	if len(validation.IsConfigMapKey(key)) > 0 {
		m.gaps.anyKeys = true // Its very name is encrypted or rendered.
		return
	}
	if _, repeated := m.Secret.Data[key]; repeated {
		m.gaps.unknownKeys = slices.DeleteFunc(m.gaps.unknownKeys, func(other string) bool { return other == key })
	}
	if !known {
		value = standIn
		m.gaps.unknownKeys = append(m.gaps.unknownKeys, key)
	}
	m.Secret.Data[key] = value
}

// isKnown reports whether the value of a label or an annotation is the one that the Secret will have.
func (m *Manifest) isKnown(value string) bool {
	return !isEncrypted(value) && (m.gaps == nil || !m.gaps.templated || !isTemplated(value))
}
