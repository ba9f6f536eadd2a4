// Package certificate finds out when the certificates in a Secret end, whether a TLS pair can be
// used, and which certificates a bundle has. It is pure, and none of its errors quotes its input.
package certificate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/remote/restconfig"
)

// Expiry is when the certificates under one key stop working.
type Expiry struct {
	Key      string
	NotAfter time.Time
}

// NotAfter returns when the certificates in a Secret's value stop working, or zero if it has none in PEM.
//
// For a chain, which needs all of its certificates, that is the earliest end. For a bundle of
// authorities it is the latest, since a bundle keeps an old authority beside its successor.
func NotAfter(key string, value []byte) time.Time {
	certificates := parseAll(value)
	if len(certificates) == 0 {
		return time.Time{}
	}
	byEnd := func(a, b parsed) int { return a.Validity.NotAfter.Compare(b.Validity.NotAfter) }
	if key == corev1.TLSCertKey || slices.ContainsFunc(certificates, parsed.isLeaf) {
		return slices.MinFunc(certificates, byEnd).Validity.NotAfter
	}
	return slices.MaxFunc(certificates, byEnd).Validity.NotAfter
}

// InKubeconfig returns when the certificates of a kubeconfig's current
// context end, under the keys client-certificate and certificate-authority.
func InKubeconfig(config *clientcmdapi.Config) []Expiry {
	context := config.Contexts[restconfig.ContextName(config)]
	if context == nil {
		return nil
	}
	var expiries []Expiry
	add := func(key string, value []byte) {
		if notAfter := NotAfter(key, value); !notAfter.IsZero() {
			expiries = append(expiries, Expiry{Key: key, NotAfter: notAfter})
		}
	}
	if cluster := config.Clusters[context.Cluster]; cluster != nil {
		add(api.CredentialAuthority, cluster.CertificateAuthorityData)
	}
	if user := config.AuthInfos[context.AuthInfo]; user != nil {
		add(api.CredentialClientCertificate, user.ClientCertificateData)
	}
	return expiries
}

// First returns the earliest end, or zero.
func First(expiries []Expiry) (first time.Time) {
	for _, expiry := range expiries {
		if first.IsZero() || expiry.NotAfter.Before(first) {
			first = expiry.NotAfter
		}
	}
	return first
}

// Credentials say when a cluster's credentials end.
type Credentials struct {
	// Expiries leave out a token that is being renewed all the time, or any alert on a near end would fire for ever.
	Expiries []Expiry
	// TokenDue is when the token should have been renewed, or zero if it has no known end.
	TokenDue time.Time
}
