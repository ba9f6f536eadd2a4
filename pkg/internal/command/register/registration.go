package register

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	kubeconfigKey = "kubeconfig"
)

var errUnsure = errors.New("the hub may or may not have stored the new token, so that and any older one stay valid; run this again")

// registration is the Secret on the hub that a run writes.
type registration struct {
	hub     client.Client
	key     types.NamespacedName
	cluster string
	labels  map[string]string
	record  record
	// found and last are nil if there was no such Secret.
	found *corev1.Secret
	last  *record
}

// readRegistration reads that Secret. It returns an error if its name is taken by a Secret that register did not make.
func readRegistration(ctx context.Context, hub client.Client, options Options) (*registration, error) {
	r := &registration{hub: hub, cluster: options.Cluster.Name, labels: options.Labels}
	r.key = types.NamespacedName{Namespace: options.Cluster.Namespace, Name: model.RegisterSecret(r.cluster)}

	var namespace corev1.Namespace
	switch err := hub.Get(ctx, types.NamespacedName{Name: r.key.Namespace}, &namespace); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the hub has no namespace %s; create it, or choose another with -n", r.key.Namespace)
	case err != nil && !apierrors.IsForbidden(err):
		return nil, cannot(err, "read namespace %s on the hub", r.key.Namespace)
	}
	found, err := r.get(ctx)
	if err != nil {
		return nil, cannot(err, "get Secret %s on the hub", r.key)
	}
	if found != nil {
		r.found, r.last = found, recordOf(found)
	}
	if err := cmp.Or(r.checkOurs(), r.checkUnique(ctx)); err != nil {
		return nil, err
	}

	r.record = record{ID: chooseID(r.last, options.Cluster.String(), namespace.UID), For: options.Cluster.String(), NamespaceUID: namespace.UID}
	r.record.OwnServer, r.record.OwnProxy = options.Route.Server != "", options.Route.Proxy != nil
	if r.continues() {
		r.record.NamespaceUID = cmp.Or(namespace.UID, r.last.NamespaceUID)
	}
	return r, nil
}

// continues reports whether the last run used the same account.
func (r *registration) continues() bool { return r.last != nil && r.last.ID == r.record.ID }

// get reads the Secret as it is now. It returns nil if there is none.
func (r *registration) get(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := r.hub.Get(ctx, r.key, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

func (r *registration) checkOurs() error {
	switch {
	case r.found == nil:
		return nil
	case r.last == nil:
		return fmt.Errorf("the hub has a Secret %s that register did not write; delete it first, or choose another name or namespace", r.key)
	case r.found.Labels[remote.ClusterLabel] != "" && r.found.Labels[remote.ClusterLabel] != r.cluster:
		return fmt.Errorf("the hub's Secret %s has been relabelled to register another name; set %s back to %s, or delete the Secret", r.key, remote.ClusterLabel, r.cluster)
	case r.found.Annotations[api.AnnotationAuth] != "":
		return fmt.Errorf("the hub's Secret %s has %s, so the controller would not use a stored token; remove that annotation first", r.key, api.AnnotationAuth)
	case len(r.found.Data["value"]) > 0 || cmp.Or(r.found.Annotations[api.AnnotationKubeconfigKey], kubeconfigKey) != kubeconfigKey:
		return fmt.Errorf("the hub's Secret %s has a key named value, or %s, so the controller would not use the new token; remove that first", r.key, api.AnnotationKubeconfigKey)
	}
	return nil
}

// checkUnique refuses a cluster name that another Secret registers already.
// It passes if the caller may not list Secrets, and the controller then reports any clash.
func (r *registration) checkUnique(ctx context.Context) error {
	rivals := metadataList(secretKind)
	err := r.hub.List(ctx, rivals, client.InNamespace(r.key.Namespace), client.MatchingLabels{remote.ClusterLabel: r.cluster})
	if err != nil && !apierrors.IsForbidden(err) {
		return cannot(err, "list the registrations in namespace %s on the hub", r.key.Namespace)
	}
	for _, rival := range rivals.Items {
		if rival.Name != r.key.Name {
			return fmt.Errorf("the hub's Secret %s/%s already registers %s, and two would be %s; delete it first, or choose another name",
				rival.Namespace, rival.Name, r.cluster, api.ReasonClusterAmbiguous)
		}
	}
	return nil
}

// laidOver returns the Secret to write: base, which may be nil, with this run's labels, record and kubeconfig on top.
func (r *registration) laidOver(base *corev1.Secret, kubeconfig []byte) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.key.Namespace, Name: r.key.Name}}
	if base != nil {
		secret = base.DeepCopy()
	}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, remote.ClusterLabel, r.cluster)
	maps.Copy(secret.Labels, r.labels)
	delete(secret.Labels, labelRetired)
	delete(secret.Annotations, annotationSeenAt)
	encoded, _ := json.Marshal(r.record) // Strings, booleans and a time always encode.
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotationRecord, string(encoded))
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[kubeconfigKey] = kubeconfig
	return secret
}

// write updates the Secret as it is now, unless another kubeconfig has been stored since this run first read it.
func (r *registration) write(ctx context.Context, hub client.Client, kubeconfig []byte) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		current, err := r.get(ctx)
		switch {
		case err != nil:
			return err
		case current == nil:
			return hub.Create(ctx, r.laidOver(nil, kubeconfig))
		case r.isAsFound(current):
			return hub.Update(ctx, r.laidOver(current, kubeconfig))
		}
		return apierrors.NewAlreadyExists(corev1.Resource("secrets"), r.key.Name)
	})
}

func (r *registration) isAsFound(current *corev1.Secret) bool {
	return r.found != nil && current.UID == r.found.UID && bytes.Equal(current.Data[kubeconfigKey], r.found.Data[kubeconfigKey])
}

// overtaken reports whether another run has stored a token of the same account since this one began.
func (r *registration) overtaken(ctx context.Context) bool {
	current, err := r.get(ctx)
	if err != nil || current == nil || r.isAsFound(current) {
		return false
	}
	other := recordOf(current)
	return other != nil && other.ID == r.record.ID
}

// rehearse has the hub check the write, with its RBAC, quotas and admission rules.
func (r *registration) rehearse(ctx context.Context, kubeconfig []byte) error {
	return r.explain(r.write(ctx, client.NewDryRunClient(r.hub), kubeconfig))
}

func (r *registration) store(ctx context.Context, kubeconfig []byte) error {
	err := r.write(ctx, r.hub, kubeconfig)
	if err == nil || wasRefused(err) {
		return r.explain(err)
	}
	// Only the answer may have been lost. To undo our work then would revoke the stored token.
	current, unread := r.get(ctx)
	switch {
	case unread != nil:
		return fmt.Errorf("%w. Also, %w", r.explain(err), errUnsure)
	case current != nil && bytes.Equal(current.Data[kubeconfigKey], kubeconfig):
		return nil
	}
	return r.explain(err)
}

func (r *registration) explain(err error) error {
	if err == nil {
		return nil
	}
	if r.found == nil {
		return cannot(err, "create Secret %s on the hub", r.key)
	}
	return cannot(err, "update Secret %s on the hub", r.key)
}
