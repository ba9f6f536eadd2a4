package content

import (
	"bytes"
	"crypto/sha256"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
)

// Trusted says which certificates a copy on a cluster has, for each of its keys that holds a bundle. It keeps none of the data.
type Trusted []trustedKey

type trustedKey struct {
	key string
	// certificates is shared by all copies that have the same value.
	certificates *[]certificate.Identity
}

// knownBundles has the certificates of each value that some Trusted refers to, by the value's hash.
// So a bundle that is in many namespaces is parsed once, and is in memory once.
var knownBundles = struct {
	sync.Mutex
	bySum map[[sha256.Size]byte]weak.Pointer[[]certificate.Identity]
}{bySum: map[[sha256.Size]byte]weak.Pointer[[]certificate.Identity]{}}

// NewTrusted takes a copy's data, and the digest of that.
func NewTrusted(data map[string][]byte, digest Digest) (trusted Trusted) {
	for _, entry := range digest {
		if text := data[entry.Key]; bytes.Contains(text, []byte("-----BEGIN CERTIFICATE-----")) {
			trusted = append(trusted, trustedKey{key: entry.Key, certificates: identities(entry.sum, text)})
		}
	}
	return trusted
}

func identities(sum [sha256.Size]byte, text []byte) *[]certificate.Identity {
	knownBundles.Lock()
	known := knownBundles.bySum[sum].Value()
	knownBundles.Unlock()
	if known != nil {
		return known
	}
	// The lock is not held meanwhile, so that one cluster's large value delays no other cluster.
	bundle, _ := certificate.ParseBundle(text) // A value that is no bundle has no certificates to keep.
	found := new(make([]certificate.Identity, len(bundle)))
	for i, c := range bundle {
		(*found)[i] = c.Identity
	}
	knownBundles.Lock()
	defer knownBundles.Unlock()
	if known := knownBundles.bySum[sum].Value(); known != nil {
		return known
	}
	knownBundles.bySum[sum] = weak.Make(found)
	runtime.AddCleanup(found, forgetBundle, sum)
	return found
}

func forgetBundle(sum [sha256.Size]byte) {
	knownBundles.Lock()
	defer knownBundles.Unlock()
	if knownBundles.bySum[sum].Value() == nil {
		delete(knownBundles.bySum, sum)
	}
}

// LostTo returns the latest end among the certificates in one key of the copy that none of some templates has. It is zero if there are none. A template may be nil.
func (t Trusted) LostTo(key string, templates ...*Template) (last time.Time) {
	var coming []certificate.Bundle
	for _, template := range templates {
		if template != nil {
			coming = append(coming, template.bundle(key))
		}
	}
	for _, held := range t {
		if held.key != key {
			continue
		}
		for _, c := range *held.certificates {
			if c.NotAfter().After(last) && !slices.ContainsFunc(coming, func(bundle certificate.Bundle) bool { return bundle.Has(c) }) {
				last = c.NotAfter()
			}
		}
	}
	return last
}

// bundle returns the certificates under a key. A stored version has a merged key as a plain value.
func (t *Template) bundle(key string) certificate.Bundle {
	switch v := t.shared.values[key]; {
	case v == nil:
		return nil
	case v.joined != nil:
		return v.joined.bundle()
	default:
		bundle, _ := v.parsed().bundle() // A value that is no bundle has no certificates.
		return bundle
	}
}
