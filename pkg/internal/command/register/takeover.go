package register

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/remote/restconfig"
)

// otherClusterError says that the caller's access leads to another cluster than a registration does.
type otherClusterError struct{ error }

// checkSameCluster refuses to point a registered name at another cluster, which would then get its Secrets.
func (r *run) checkSameCluster(ctx context.Context) error {
	if r.registration.last == nil {
		return nil
	}
	err := r.target.checkRegistered(ctx, r.Cluster.Name, r.registration.found, r.endpoint)
	if _, isOther := errors.AsType[otherClusterError](err); isOther {
		return fmt.Errorf("%w. If the cluster was rebuilt or replaced, and this one is to get its Secrets, "+
			"delete the hub's Secret %s first, and put its labels and annotations back afterwards", err, r.registration.key)
	}
	return err
}

// checkRegistered passes if this is the cluster of a Secret that register has stored: it has the stored server and CA, or the very account that was recorded.
func (t *target) checkRegistered(ctx context.Context, cluster string, registration *corev1.Secret, reached endpoint) error {
	stored, last := storedEndpoint(registration), recordOf(registration)
	if stored.server == reached.server && stored.ca == reached.ca {
		return nil
	}
	// The name proves nothing, since a registration that was deleted may have left it on another cluster.
	account := newAccount(cluster, *last).serviceAccount()
	var found corev1.ServiceAccount
	switch err := t.Get(ctx, client.ObjectKeyFromObject(account), &found); {
	case err == nil && found.UID == last.AccountUID:
		return nil
	case err != nil && !apierrors.IsNotFound(err):
		return t.cannot(err, "get", account)
	}
	difference := "another address"
	if stored.server == reached.server {
		difference = "another CA"
	}
	return otherClusterError{fmt.Errorf("%s is registered for %s, and this seems to be another cluster: it has %s, and not the registration's account. "+
		"Check --from-context or --from-kubeconfig", cluster, cmp.Or(parseURL(stored.server).Host, "an unknown server"), difference)}
}

// storedEndpoint returns the server and the CA of a registration, or neither if it cannot be read.
func storedEndpoint(registration *corev1.Secret) endpoint {
	kubeconfig, err := restconfig.Parse(registration.Data[kubeconfigKey])
	if err != nil {
		return endpoint{}
	}
	config, err := restconfig.BuildAnonymous(kubeconfig, restconfig.Policy{AllowInsecureTLS: true})
	if err != nil {
		return endpoint{}
	}
	return endpoint{server: config.Host, ca: certificatesIn(config.CAData)}
}
