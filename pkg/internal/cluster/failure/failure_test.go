package failure_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// value stands for a Secret's data. It is spelt like a name, so that a pattern could take it for one.
const value = "hunter2"

func refusal(code int32, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message + " " + value}}
}

func transport(cause error) error {
	return &url.Error{Op: "Post", URL: "https://east.invalid/" + value, Err: cause}
}

func TestEachFailureHasItsReasonAndNoneOfTheServersText(t *testing.T) {
	const (
		forbidden   = `secrets "db" is forbidden: `
		unreachable = api.ReasonClusterUnreachable
	)
	quoting := errors.New(value)
	terminating := refusal(403, forbidden)
	terminating.ErrStatus.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Message: value}}}

	for name, test := range map[string]struct {
		err    error
		reason api.Reason
		says   string
	}{
		"a reset":             {transport(syscall.ECONNRESET), unreachable, "the connection broke"},
		"our own problem":     {model.NewProblem(api.ReasonPending, "not confirmed"), api.ReasonPending, "not confirmed"},
		"webhook denies":      {refusal(400, `admission webhook "no.example.com" denied the request:`), api.ReasonRejected, "webhook no.example.com refuses"},
		"webhook is down":     {refusal(500, `Internal error occurred: failed calling webhook "down.example.com":`), api.ReasonRejected, "webhook down.example.com does not answer"},
		"quota exceeded":      {refusal(403, forbidden+"exceeded quota: small, requested:"), api.ReasonRejected, "ResourceQuota small leaves"},
		"quota unknown":       {refusal(403, forbidden+"status unknown for quota: new, resources:"), api.ReasonRejected, "ResourceQuota new leaves"},
		"admission policy":    {refusal(422, forbidden+"ValidatingAdmissionPolicy 'strict' with binding 'b' denied request:"), api.ReasonRejected, "Policy strict refuses"},
		"RBAC on an object":   {refusal(403, forbidden+`User "`+value+`" cannot update resource "secrets" in`), api.ReasonForbidden, "team/east-kubeconfig may not update secrets in namespace app"},
		"RBAC on a list":      {refusal(403, `pods is forbidden: User "u" cannot list resource "pods" in`), api.ReasonForbidden, "may not list pods in"},
		"anonymous":           {refusal(403, `secrets is forbidden: User "system:anonymous" cannot list resource "secrets" in`), api.ReasonInvalidCredentials, "anonymous user"},
		"RBAC on an eviction": {refusal(403, `pods "p" is forbidden: User "u" cannot create resource "pods/eviction"`), api.ReasonForbidden, "may not create pods/eviction in"},

		"a webhook's text like a quota's":      {refusal(403, `admission webhook "w" denied the request: `+forbidden+"exceeded quota: "+value), api.ReasonRejected, "webhook w refuses"},
		"a policy's text like a webhook's":     {refusal(422, forbidden+`ValidatingAdmissionPolicy 'p' denied: admission webhook "`+value+`" denied`), api.ReasonRejected, "Policy p refuses"},
		"other text like a quota's":            {refusal(422, "invalid: "+forbidden+"exceeded quota: "+value), api.ReasonRejected, "(422 "},
		"other text like a policy's":           {refusal(422, "invalid: "+forbidden+"ValidatingAdmissionPolicy '"+value+"'"), api.ReasonRejected, "(422 "},
		"other text like RBAC's":               {refusal(422, "invalid: "+forbidden+`User "u" cannot get resource "secrets"`), api.ReasonRejected, "(422 "},
		"other text like a webhook that fails": {refusal(422, `invalid: Internal error occurred: failed calling webhook "`+value+`"`), api.ReasonRejected, "(422 "},

		"namespace terminating": {terminating, api.ReasonNamespaceNotFound, "namespace app is terminating"},
		"namespace missing":     {apierrors.NewNotFound(corev1.Resource("namespaces"), value), api.ReasonNamespaceNotFound, "namespace app does not exist"},
		"something else absent": {apierrors.NewNotFound(corev1.Resource("secrets"), value), unreachable, "404 Not Found"},
		"404 without details":   {refusal(404, ""), unreachable, "404 Not Found"},
		"400":                   {refusal(400, ""), api.ReasonRejected, "400 Bad Request"},
		"401":                   {refusal(401, ""), api.ReasonInvalidCredentials, "Secret team/east-kubeconfig cannot be used: the cluster does not accept it"},
		"403":                   {refusal(403, ""), api.ReasonRejected, "403 Forbidden"},
		"409":                   {refusal(409, ""), api.ReasonConflict, "managedFields"},
		"413":                   {refusal(413, ""), api.ReasonRejected, "413 Request Entity Too Large"},
		"429":                   {refusal(429, ""), api.ReasonPending, "overloaded"},
		"503":                   {refusal(503, ""), unreachable, "503 Service Unavailable"},

		"untrusted server":    {transport(&tls.CertificateVerificationError{Err: quoting}), api.ReasonInvalidCredentials, "server's certificate"},
		"no CA":               {transport(&tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}), api.ReasonInvalidCredentials, "it has no CA"},
		"TLS alert":           {transport(&net.OpError{Op: "remote error", Err: quoting}), api.ReasonInvalidCredentials, "renew the client certificate"},
		"exec plugin":         {transport(fmt.Errorf("getting credentials: %w", quoting)), api.ReasonInvalidCredentials, "exec plugin"},
		"DNS":                 {transport(&net.DNSError{Err: value, IsTimeout: true}), unreachable, "does not resolve"},
		"deadline":            {transport(fmt.Errorf("read: %w", context.DeadlineExceeded)), unreachable, "no answer within 18s"},
		"network timeout":     {transport(os.ErrDeadlineExceeded), unreachable, "no answer within 18s"},
		"answer too large":    {transport(kube.ErrTooLarge), unreachable, "does not end"},
		"endless list":        {kube.ErrEndlessList, unreachable, "does not end"},
		"connection refused":  {transport(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}), unreachable, "(connection refused)"},
		"no file descriptor":  {transport(&net.OpError{Op: "dial", Err: syscall.EMFILE}), api.ReasonPending, "raise the limits of its Pod"},
		"cancelled":           {transport(context.Canceled), api.ReasonPending, "on our side"},
		"a write that stalls": {&kube.TimeoutError{After: kube.WriteTimeout}, unreachable, "no answer within 36s"},
		"anything else":       {quoting, unreachable, "the connection broke"},
	} {
		problem := failure.Explain(fixtures.Cluster("east"), "app", fmt.Errorf("write %s: %w", value, test.err))
		if problem.Reason != test.reason || !strings.Contains(problem.Message, test.says) || strings.Contains(problem.Message, value) {
			t.Errorf("%s: got %s %q, want %s with %q and without the value", name, problem.Reason, problem.Message, test.reason, test.says)
		}
	}
}

func TestTheHubHasNoKubeconfigSecretToBlame(t *testing.T) {
	problem := failure.Explain(&remote.Cluster{ID: remote.InCluster}, "", refusal(401, ""))
	if !strings.HasPrefix(problem.Message, "the controller's own kubeconfig") {
		t.Errorf("got %q", problem.Message)
	}
}

func TestOnlyARefusalOrNoConnectionShowsThatNothingWasWritten(t *testing.T) {
	for err, isOpen := range map[error]bool{
		nil:                           false,
		refusal(403, "forbidden"):     false,
		refusal(429, "slow down"):     false,
		refusal(504, "timed out"):     true,
		transport(context.Canceled):   true,
		transport(syscall.ECONNRESET): true,
		transport(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}):                  false,
		refusal(500, `Internal error occurred: failed calling webhook "a.example.com"`): false,
	} {
		if failure.LeavesOutcomeOpen(err) != isOpen {
			t.Errorf("%v: want %t", err, isOpen)
		}
	}
}
