package register

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const (
	prefix = "register." + api.Prefix
	// annotationRecord marks a registration as ours.
	annotationRecord = source.AnnotationRegisterRecord
	// labelID and annotationFor together mark an object on a cluster as one registration's.
	labelID       = prefix + "id"
	annotationFor = prefix + "for"
	// annotationLifetime, on the Secret that an expiring token is bound to, is the lifetime that was asked for.
	annotationLifetime = prefix + "token-lifetime"
	// labelRetired takes the place of the label that makes a Secret a registration, once unregister has drained its cluster. It has the same value.
	labelRetired = prefix + "retired"
	// annotationSeenAt, on a retired Secret, is a digest of the address and the CA at which unregister found the account.
	annotationSeenAt = prefix + "seen-at"
)

// record is what a registration keeps of the run that wrote it.
type record = model.RegisterRecord

func (t terms) writeTo(r *record) {
	r.Namespaces, r.Wiring, r.Checks, r.Readers, r.ConfigMaps = t.Namespaces, t.Wiring, t.Checks, t.Readers, t.ConfigMaps
	r.AccountNamespace, r.TokenLifetimeSeconds = t.accountNamespace, int64(t.tokenLifetime.Seconds())
}

// recordOf returns the record on a registration, or nil if register did not make that.
func recordOf(registration metav1.Object) *record {
	return model.ReadRegisterRecord(registration.GetAnnotations())
}

// chooseID keeps the ID of the last run, unless that record was copied from another hub or namespace,
// whose token must go on working. A new ID is derived where possible, so that a registration
// that was deleted and is made again finds its old token, and revokes it.
func chooseID(last *record, cluster string, namespaceUID types.UID) string {
	if last != nil && last.For == cluster && (last.NamespaceUID == namespaceUID || last.NamespaceUID == "" || namespaceUID == "") {
		return last.ID
	}
	seed := string(namespaceUID)
	if seed == "" {
		seed = rand.Text()
	}
	sum := sha256.Sum256([]byte(seed + "/" + cluster))
	return hex.EncodeToString(sum[:5])
}
