package main

import (
	"encoding/pem"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// roots returns Mozilla's CA certificates, for clusters whose kubeconfig names no CA. They come from a pinned module,
// because the build machine's own file may hold private CAs, which a release must not trust.
func roots() []byte {
	var file []byte
	for root := range bundle.Roots() {
		// Mozilla trusts such a root only in part, which a PEM file cannot say.
		if root.Constraint != nil {
			continue
		}
		file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
	}
	return file
}
