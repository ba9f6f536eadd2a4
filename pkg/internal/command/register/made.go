package register

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/internal/jwt"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Made is the Secret that register has stored on a hub for one cluster.
//
// Its record is the only sure way to the account, so it is deleted last. Before the account goes, the Secret is
// retired: it stops being a registration. The controller then never sees its token fail, and nobody can end the
// drain any more. So a retired Secret proves to a later run that the cluster is empty.
type Made struct {
	hub       client.Client
	userAgent string
	cluster   remote.ID
	secret    *corev1.Secret
	account   account
}

// ReadMade returns nil if register has stored no Secret for the cluster. A copy of another cluster's Secret is somebody else's work.
func ReadMade(ctx context.Context, config *rest.Config, cluster remote.ID) (*Made, error) {
	key := types.NamespacedName{Namespace: cluster.Namespace, Name: model.RegisterSecret(cluster.Name)}
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil, nil
	}
	hub, err := newClient(config, callerTimeout)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{}
	if err := hub.Get(ctx, key, secret); client.IgnoreNotFound(err) != nil {
		return nil, cannot(err, "get Secret %s on the hub", key)
	}
	last := recordOf(secret)
	if last == nil || last.For != cluster.String() || cmp.Or(secret.Labels[remote.ClusterLabel], secret.Labels[labelRetired]) != cluster.Name {
		return nil, nil
	}
	return &Made{hub: hub, userAgent: config.UserAgent, cluster: cluster, secret: secret, account: newAccount(cluster.Name, *last)}, nil
}

// FindRetired returns the clusters of one name whose Secrets are retired. If the whole hub may not be read, it looks in those of the fallbacks that may.
func FindRetired(ctx context.Context, config *rest.Config, asked remote.ID, fallbacks ...string) (found []remote.ID, _ error) {
	if len(validation.IsValidLabelValue(asked.Name)) > 0 {
		return nil, nil
	}
	hub, err := newClient(config, callerTimeout)
	if err != nil {
		return nil, err
	}
	list, named := metadataList(secretKind), client.MatchingLabels{labelRetired: asked.Name}
	if err = hub.List(ctx, list, named, client.InNamespace(asked.Namespace)); apierrors.IsForbidden(err) && asked.Namespace == "" {
		err = nil
		for _, namespace := range slices.Compact(slices.Sorted(slices.Values(fallbacks))) {
			some := metadataList(secretKind)
			if unread := hub.List(ctx, some, named, client.InNamespace(namespace)); !apierrors.IsForbidden(unread) {
				list.Items, err = append(list.Items, some.Items...), cmp.Or(err, unread)
			}
		}
	}
	if err != nil {
		return nil, cannot(err, "list the hub's Secrets")
	}
	for _, item := range list.Items {
		if last := recordOf(&item); last != nil && item.Name == model.RegisterSecret(asked.Name) && last.For == item.Namespace+"/"+asked.Name {
			found = append(found, remote.ID{Namespace: item.Namespace, Name: asked.Name})
		}
	}
	return found, nil
}

// Key names the Secret.
func (m *Made) Key() types.NamespacedName { return client.ObjectKeyFromObject(m.secret) }

// UID is the Secret's.
func (m *Made) UID() types.UID { return m.secret.UID }

// IsRetired reports whether an earlier run has got as far as Retire.
func (m *Made) IsRetired() bool { return m.secret.Labels[remote.ClusterLabel] == "" }

// AccountName names the ServiceAccount.
func (m *Made) AccountName() string { return describe(m.account.serviceAccount()) }

// MayBeUsedBy reports whether a cluster's credentials have a token that claims to be the account's. Anybody can make such a claim.
func (m *Made) MayBeUsedBy(cluster *remote.Cluster) bool {
	if cluster.Credentials.Load == nil {
		return false
	}
	config, err := cluster.Credentials.Load()
	return err == nil && jwt.InKubeconfig(config).Subject == m.account.user()
}

// RemovalCommand deletes the account without the Secret.
func (m *Made) RemovalCommand() string {
	return "kubectl --context CONTEXT delete -A secrets,rolebindings,roles,clusterrolebindings,clusterroles,serviceaccounts -l " +
		words.ShellWord(labelID+"="+m.account.ID)
}

// MayBeFromAnotherHub reports whether the Secret was written in another Namespace of this name, as on
// a hub from which it has been copied or restored. That is also so if the caller may not see the Namespace.
func (m *Made) MayBeFromAnotherHub(ctx context.Context) (bool, error) {
	if m.account.NamespaceUID == "" {
		return false, nil
	}
	var namespace corev1.Namespace
	if err := m.hub.Get(ctx, types.NamespacedName{Name: m.secret.Namespace}, &namespace); err != nil && !apierrors.IsForbidden(err) {
		return false, cannot(err, "read namespace %s on the hub", m.secret.Namespace)
	}
	return namespace.UID != m.account.NamespaceUID, nil
}

// Rehearse has the hub check that the caller may delete the Secret.
func (m *Made) Rehearse(ctx context.Context) error {
	if err := m.hub.Delete(ctx, blank(m.secret), client.DryRunAll); err != nil {
		return cannot(err, "delete Secret %s on the hub", m.Key())
	}
	return nil
}

// ConfirmDrain reads the Secret again, and fails unless it still asks for the drain. Retire and Delete then fail if it changes after that.
func (m *Made) ConfirmDrain(ctx context.Context) error {
	current := &corev1.Secret{}
	if err := m.hub.Get(ctx, m.Key(), current); err != nil {
		return cannot(err, "get Secret %s on the hub", m.Key())
	}
	drained, _ := source.ParseBool(current.Annotations[api.AnnotationDrain]) // A value that cannot be read asks for nothing.
	if !drained || current.UID != m.secret.UID || current.Annotations[annotationRecord] != m.secret.Annotations[annotationRecord] {
		return fmt.Errorf("something has renewed or replaced Secret %s, or has taken %s off it; stop that first", m.Key(), api.AnnotationDrain)
	}
	m.secret = current
	return nil
}

// Retire ends the registration, and keeps the Secret. It notes where the account is, since a later run may find nothing there that identifies the cluster.
func (m *Made) Retire(ctx context.Context, account *Account) error {
	retired := m.secret.DeepCopy()
	delete(retired.Labels, remote.ClusterLabel)
	delete(retired.Annotations, api.AnnotationDrain)
	retired.Labels[labelRetired], retired.Annotations[annotationSeenAt] = m.cluster.Name, account.seenAt
	if err := m.hub.Patch(ctx, retired, client.MergeFromWithOptions(m.secret, client.MergeFromWithOptimisticLock{})); err != nil {
		return cannot(err, "patch Secret %s on the hub", m.Key())
	}
	m.secret = retired
	return nil
}

// Delete deletes the Secret unless it has changed, as by a run of register.
func (m *Made) Delete(ctx context.Context) error {
	err := m.hub.Delete(ctx, blank(m.secret), client.Preconditions{UID: &m.secret.UID, ResourceVersion: &m.secret.ResourceVersion})
	// The answer may have been lost, and a finalizer may keep the Secret.
	switch unread := m.hub.Get(ctx, m.Key(), &corev1.Secret{}); {
	case apierrors.IsNotFound(unread):
		return nil
	case err != nil:
		return cannot(err, "delete Secret %s on the hub", m.Key())
	case unread != nil:
		return cannot(unread, "see that Secret %s has gone from the hub", m.Key())
	}
	return fmt.Errorf("the hub still has Secret %s; remove its finalizers, or stop whatever makes it again", m.Key())
}
