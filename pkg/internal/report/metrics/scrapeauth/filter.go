// Package scrapeauth authenticates and authorizes requests for the metrics, by a TokenReview and a SubjectAccessReview on the hub.
package scrapeauth

import (
	"bytes"
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/secret-courier/secret-courier/internal/kube"
)

// readerSecret has the token that the shipped ServiceMonitor scrapes with.
const readerSecret = "secret-courier-metrics-reader"

// Filter says who may read the metrics.
type Filter struct {
	// ReaderNamespace, unless empty, has a readerSecret whose token is let in without a review. That
	// is for a controller that has only Roles, since no Role can give the right to ask for a review.
	ReaderNamespace string
}

// New lets in the bearer tokens that the hub allows to get the path.
// controller-runtime's own filter does the same, but links in k8s.io/apiserver,
// which takes more memory than the rest of an idle controller.
func (f Filter) New(config *rest.Config, httpClient *http.Client) (server.Filter, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 10, 20 // Unauthenticated requests must not overload the hub.
	hub, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	review, err := cacheReviews(func(ctx context.Context, token, path string) (int, error) { return f.review(ctx, hub, token, path) })
	if err != nil {
		return nil, err
	}
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			code, err := authorize(request, review)
			if err != nil {
				log.Error(err, "Cannot check a request for metrics")
			}
			if code == http.StatusOK {
				next.ServeHTTP(response, request)
			} else {
				http.Error(response, http.StatusText(code), code)
			}
		}), nil
	}, nil
}

func authorize(request *http.Request, review reviewFunc) (int, error) {
	kind, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(kind, "Bearer") || token == "" {
		return http.StatusUnauthorized, nil
	}
	return review(request.Context(), token, request.URL.Path)
}

func (f Filter) review(ctx context.Context, hub kubernetes.Interface, token, path string) (int, error) {
	if f.ReaderNamespace == "" {
		return reviewOnHub(ctx, hub, token, path)
	}
	reader, err := kube.Call(ctx, hub.CoreV1().Secrets(f.ReaderNamespace).Get, readerSecret, metav1.GetOptions{})
	if err == nil && subtle.ConstantTimeCompare(bytes.TrimSpace(reader.Data[corev1.ServiceAccountTokenKey]), []byte(token)) == 1 {
		return http.StatusOK, nil
	} else if err != nil && !apierrors.IsNotFound(err) {
		return http.StatusInternalServerError, err
	}
	code, err := reviewOnHub(ctx, hub, token, path)
	if apierrors.IsForbidden(err) {
		return http.StatusUnauthorized, fmt.Errorf("the token is not the one in Secret %s/%s, and the hub may not be asked about it; "+
			"scrape with that one, or bind the controller to the ClusterRole system:auth-delegator", f.ReaderNamespace, readerSecret)
	}
	return code, err
}

func reviewOnHub(ctx context.Context, hub kubernetes.Interface, token, path string) (int, error) {
	identity, err := kube.Call(ctx, hub.AuthenticationV1().TokenReviews().Create,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return http.StatusInternalServerError, err
	}
	if !identity.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := identity.Status.User
	question := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: path, Verb: "get"},
	}
	for key, value := range user.Extra {
		question.Extra[key] = authorizationv1.ExtraValue(value)
	}
	answer, err := kube.Call(ctx, hub.AuthorizationV1().SubjectAccessReviews().Create,
		&authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil {
		return http.StatusInternalServerError, err
	}
	if !answer.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
