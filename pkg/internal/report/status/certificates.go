package status

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
)

// certificatesOf returns, for each data key with a certificate, the earliest expiry on any cluster.
// unreadable is set if some tls.crt has no certificate that can be read.
func certificatesOf(route *routing.Route) (found []certificate.Expiry, unreadable bool) {
	first := map[string]time.Time{}
	for _, src := range route.Variants() {
		if src.Template == nil {
			continue
		}
		unreadable = unreadable || src.Template.UnreadableCertificate
		for _, expiry := range src.Template.Certificates {
			first[expiry.Key] = model.Earliest(first[expiry.Key], expiry.NotAfter)
		}
	}
	for key, notAfter := range first {
		found = append(found, certificate.Expiry{Key: key, NotAfter: notAfter})
	}
	return found, unreadable
}

func warnOfCertificate(events record.EventRecorder, route *routing.Route) {
	if _, unreadable := certificatesOf(route); unreadable {
		events.Event(referenceTo(route.Source), corev1.EventTypeWarning, eventInvalidCertificate,
			"tls.crt has no certificate that can be read, and is delivered as it is; check that it is PEM, and not base64-encoded a second time")
	}
}
