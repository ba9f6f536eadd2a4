// Package failure is the one place where the failure of a request to a
// cluster becomes a reason and a message.
//
// What a server says may quote the Secret, in any encoding. So none of it is
// passed on, except the name of the webhook, policy, quota or right concerned.
// The one exception is what built-in admission says of a check's Pod.
package failure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/restconfig"
)

// These match only where the API server itself puts a name, never in a webhook's own text.
var (
	byWebhook = regexp.MustCompile(`^admission webhook "([-a-z0-9.]{1,253})" denied`)
	noWebhook = regexp.MustCompile(`^Internal error occurred: failed calling webhook "([-a-z0-9.]{1,253})"`)
	byQuota   = regexp.MustCompile(`^\S+ "[^"]*" is forbidden: (?:exceeded quota|status unknown for quota): ([-a-z0-9.]{1,253})`)
	byPolicy  = regexp.MustCompile(`^\S+ "[^"]*" is forbidden: ValidatingAdmissionPolicy '([-a-z0-9.]{1,253})'`)
	anonymous = regexp.MustCompile(`^\S+(?: "[^"]*")? is forbidden: User "system:anonymous" cannot `)
	byRBAC    = regexp.MustCompile(`^\S+(?: "[^"]*")? is forbidden: User ".*?" cannot ([a-z]{3,16}) resource "([a-z/]{1,32})"`)
)

// SlowAdmission is the problem of a write that the API server itself gave up on.
var SlowAdmission = model.NewProblem(api.ReasonRejected, "the cluster answers, but does not finish the write within its own time limit; "+
	"look for admission webhooks that hang, and then at its etcd")

// Explain turns the failure of a request into a Problem. The namespace is empty
// if the request was for the whole cluster.
func Explain(cluster *remote.Cluster, namespace string, err error) *model.Problem {
	return explain(cluster, namespace, err, model.Forbidden)
}

// ExplainFor is Explain for a request whose resource does not show which feature it is for.
func ExplainFor(feature model.Feature, cluster *remote.Cluster, namespace string, err error) *model.Problem {
	return explain(cluster, namespace, err, feature.Forbidden)
}

func explain(cluster *remote.Cluster, namespace string, err error, forbidden func(_ *remote.Cluster, action, namespace string) *model.Problem) *model.Problem {
	if problem, ok := errors.AsType[*model.Problem](err); ok {
		return problem
	}
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return explainNoAnswer(cluster, err)
	}
	status := refusal.Status()
	for _, known := range []struct {
		pattern *regexp.Regexp
		message string
	}{
		{byWebhook, "admission webhook %s refuses the write; see that webhook's log, and satisfy or relax its rule"},
		{noWebhook, "admission webhook %s does not answer; repair it"},
		{byQuota, "ResourceQuota %s leaves no room; raise it"},
		{byPolicy, "ValidatingAdmissionPolicy %s refuses the write; satisfy or relax it"},
	} {
		if found := known.pattern.FindStringSubmatch(status.Message); found != nil {
			return model.NewProblem(api.ReasonRejected, known.message, found[1])
		}
	}
	if IsAnonymous(err) {
		return InvalidCredentials(cluster, "the cluster ignores its credentials, and takes us for the anonymous user; "+
			"use a token, since passwords are not supported and a proxy may drop a client certificate")
	}
	if found := byRBAC.FindStringSubmatch(status.Message); found != nil {
		return forbidden(cluster, found[1]+" "+found[2], namespace)
	}
	switch code := int(status.Code); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return plan.NamespaceTerminating(namespace)
	case IsNamespaceMissing(err):
		return plan.NamespaceMissing(namespace)
	case code == http.StatusUnauthorized:
		if command := model.RegisterCommand(cluster); command != "" {
			return InvalidCredentials(cluster, "the cluster does not accept it (401); to renew its token, run "+command)
		}
		return InvalidCredentials(cluster, "the cluster does not accept it (401); renew its token or certificate")
	case code == http.StatusTooManyRequests:
		return model.Overloaded
	case code == http.StatusConflict:
		return model.NewProblem(api.ReasonConflict, "something else keeps changing the object; %s",
			model.FindWriter("KIND", model.Key{Namespace: namespace, Name: "NAME"}))
	case code == http.StatusBadRequest || code == http.StatusForbidden ||
		code == http.StatusRequestEntityTooLarge || code == http.StatusUnprocessableEntity:
		return model.NewProblem(api.ReasonRejected, "the cluster refuses the request (%d %s); its words may quote the Secret, "+
			"so to read them, try the same with kubectl --dry-run=server", code, http.StatusText(code))
	default:
		return unreachable(fmt.Sprintf("it answers %d %s", code, http.StatusText(code)))
	}
}

// localErrors come from this machine's limits, whatever the cluster does.
var localErrors = []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EADDRNOTAVAIL}

func explainNoAnswer(cluster *remote.Cluster, err error) *model.Problem {
	timeout, _ := errors.AsType[net.Error](err)
	operation, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, unnamed := errors.AsType[*net.DNSError](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	stalled, _ := errors.AsType[*kube.TimeoutError](err)
	switch {
	case slices.Contains(localErrors, errno):
		return model.NewProblem(api.ReasonPending, "the controller cannot open a connection (%s); "+
			"raise the limits of its Pod or node, or lower --max-watched-clusters and --client-cache-size", errno.Error())
	case errors.Is(err, context.Canceled):
		return model.NewProblem(api.ReasonPending, "the request was cancelled on our side")
	case unknownCA && lacksCA(cluster):
		return InvalidCredentials(cluster, "it has no CA, and the server's certificate is not publicly trusted; "+
			"add the cluster's CA as certificate-authority-data (for Argo CD, caData)")
	case untrusted:
		return InvalidCredentials(cluster, "the server's certificate does not match its CA or address, or has expired; store the current kubeconfig")
	case operation != nil && operation.Op == "remote error":
		return InvalidCredentials(cluster, "the server breaks off the TLS handshake; renew the client certificate")
	case strings.Contains(err.Error(), "getting credentials:"):
		return InvalidCredentials(cluster, "its exec plugin fails; check that the program is in the controller's image or mounted in its Pod, "+
			"and see what it writes to standard error")
	case unnamed:
		return unreachable("its host name does not resolve")
	case stalled != nil && stalled.Refusal == http.StatusTooManyRequests:
		return model.Overloaded
	case stalled != nil && stalled.Refusal != 0:
		return unreachable(fmt.Sprintf("it keeps answering %d %s", stalled.Refusal, http.StatusText(stalled.Refusal)))
	case stalled != nil:
		return unreachable(fmt.Sprintf("it gives no answer within %s", stalled.After))
	case errors.Is(err, context.DeadlineExceeded) || (timeout != nil && timeout.Timeout()):
		return unreachable(fmt.Sprintf("it gives no answer within %s", kube.RequestTimeout))
	case errors.Is(err, kube.ErrTooLarge) || errors.Is(err, kube.ErrEndlessList):
		return unreachable("its answer does not end")
	case errno != 0 && errno != syscall.ECONNRESET && errno != syscall.EPIPE:
		// One broken link gives those two and EOF by turns, and each new message would be written to the hub.
		return unreachable(errno.Error())
	}
	return unreachable("the connection broke, or the answer is not an API server's")
}

func lacksCA(cluster *remote.Cluster) bool {
	if cluster.Credentials.Load == nil {
		return false
	}
	kubeconfig, err := cluster.Credentials.Load()
	if err != nil {
		return false
	}
	config, err := restconfig.BuildAnonymous(kubeconfig, restconfig.Policy{})
	return err == nil && len(config.CAData) == 0
}

func unreachable(how string) *model.Problem {
	return model.NewProblem(api.ReasonClusterUnreachable, "the cluster's API cannot be used (%s); check the server and the network, we keep trying", how)
}

// InvalidCredentials is the problem of credentials that we or the cluster refuse.
func InvalidCredentials(cluster *remote.Cluster, why string) *model.Problem {
	if cluster.ID == remote.InCluster {
		return model.NewProblem(api.ReasonInvalidCredentials, "the controller's own kubeconfig cannot be used: %s", why)
	}
	return model.NewProblem(api.ReasonInvalidCredentials, "Secret %s/%s cannot be used: %s", cluster.ID.Namespace, cluster.Credentials.Secret, why)
}

// IsNamespaceMissing reports whether a request failed because its namespace does not exist.
func IsNamespaceMissing(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && refusal.ErrStatus.Details != nil && refusal.ErrStatus.Details.Kind == "namespaces"
}

// IsAnonymous reports whether a request was refused to the anonymous user. No right is missing then, but an identity.
func IsAnonymous(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && anonymous.MatchString(refusal.ErrStatus.Message)
}

// MayBeLateness reports whether a request ran out of time, on our side or the server's, or lost its connection with no cause given.
func MayBeLateness(err error) bool {
	if stalled, ok := errors.AsType[*kube.TimeoutError](err); ok {
		return stalled.Refusal == 0
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return true
	}
	broken := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(broken, func(cause error) bool { return errors.Is(err, cause) }) || (err != nil && utilnet.IsHTTP2ConnectionLost(err))
}

// LeavesOutcomeOpen reports whether the server may have carried out a request that has failed: it may have been sent, and no refusal has come back.
func LeavesOutcomeOpen(err error) bool {
	if refusal, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return refusal.ErrStatus.Code >= http.StatusInternalServerError && !noWebhook.MatchString(refusal.ErrStatus.Message)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" {
		return false
	}
	return err != nil
}
