package records

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/jwt"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/hubtoken"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/remote"
)

// noteCertificates notes the certificates, the token's end and the fingerprints in a cluster's credentials. It parses those only if they have changed.
func (m *memory) noteCertificates(cluster *remote.Cluster) {
	credentials := cluster.Credentials
	byToken, _ := hubtoken.Wanted(cluster) // The worker reports a value that is not known.
	if credentials.Version == m.credentialsVersion && byToken == m.byToken {
		return
	}
	m.credentialsVersion, m.byToken, m.certificates, m.fingerprints = credentials.Version, byToken, nil, nil
	var claims jwt.Claims
	if credentials.Load != nil {
		// The worker reports credentials that do not parse.
		if config, err := credentials.Load(); err == nil {
			if byToken {
				config.AuthInfos = nil // A certificate that is not used may expire.
			}
			m.certificates, m.fingerprints = certificate.InKubeconfig(config), remote.Fingerprints(config)
			claims = jwt.InKubeconfig(config)
		}
	}
	m.token = newTokenLife(claims, time.Now())
}

// describeExpiries fills in when a cluster's credentials end. It takes the cluster's previous
// record, which may be nil, and returns when the passing of time will change these fields, or zero.
func (m *memory) describeExpiries(record, previous *Record, cluster *remote.Cluster, now time.Time) (due time.Time) {
	if first := certificate.First(m.certificates); !first.IsZero() {
		record.CertificateExpiry = &metav1.Time{Time: first}
	}
	m.token = m.token.recall(previous)
	// Nothing renews a token from register but another run of that.
	if model.RegisterCommand(cluster) == "" {
		record.TokenReplaced, record.TokenRenewed = m.token.renewals(previous, now)
	}
	if record.TokenRenewed {
		due = m.token.due(true)
	} else if !m.token.expires.IsZero() {
		record.TokenExpiry = &metav1.Time{Time: m.token.expires}
		if m.token.undated {
			record.TokenFirstSeen = &metav1.Time{Time: m.token.issued}
		}
	}
	if all := m.expiries(record); len(all) > 0 {
		first := slices.MinFunc(all, func(a, b certificate.Expiry) int { return a.NotAfter.Compare(b.NotAfter) })
		record.Expires = &api.CredentialExpiry{Credential: first.Key, Time: metav1.Time{Time: first.NotAfter}, Renewal: renewal(cluster, first.Key)}
	}
	return due
}

// expiries returns the end of each certificate, and that of the token if the record, which may be nil, shows it.
func (m *memory) expiries(record *Record) []certificate.Expiry {
	if record == nil || record.TokenExpiry == nil {
		return m.certificates
	}
	return append(slices.Clip(m.certificates), certificate.Expiry{Key: api.CredentialToken, NotAfter: record.TokenExpiry.Time})
}

// renewal says how to renew a part of a cluster's credentials.
func renewal(cluster *remote.Cluster, credential string) string {
	fix := fmt.Sprintf("replace it in Secret %s/%s, or have whatever writes that Secret do so", cluster.ID.Namespace, cluster.Credentials.Secret)
	if command := model.RegisterCommand(cluster); command != "" {
		fix = "run " + command
	}
	if credential == api.CredentialAuthority {
		return "renew it on the cluster, and then " + fix
	}
	return fix
}
