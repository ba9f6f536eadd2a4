package register

import (
	"crypto/rand"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// account describes the ServiceAccount, the roles and the bindings that one registration has on its cluster. They all share one name.
type account struct {
	record
	name string
}

func newAccount(cluster string, r record) account {
	return account{record: r, name: "secret-courier-" + cluster + "-" + r.ID}
}

// user is the name by which the cluster knows the account.
func (a account) user() string { return "system:serviceaccount:" + a.AccountNamespace + ":" + a.name }

func (a account) meta(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: a.name,
		Labels: map[string]string{labelID: a.ID}, Annotations: map[string]string{annotationFor: a.For},
	}
}

func (a account) owns(object metav1.Object) bool {
	return strings.HasPrefix(object.GetName(), a.name) && object.GetLabels()[labelID] == a.ID && object.GetAnnotations()[annotationFor] == a.For
}

func (a account) serviceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: a.meta(a.AccountNamespace), AutomountServiceAccountToken: new(false)}
}

// roles returns the roles that grant some rights, each followed by its binding.
func (a account) roles(rights Rights) (objects []client.Object) {
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.AccountNamespace, Name: a.name}}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: a.name}
	}
	if !rights.confined() {
		return []client.Object{
			&rbacv1.ClusterRole{ObjectMeta: a.meta(""), Rules: rights.rules()},
			&rbacv1.ClusterRoleBinding{ObjectMeta: a.meta(""), RoleRef: role("ClusterRole"), Subjects: subjects},
		}
	}
	for _, namespace := range rights.Namespaces {
		objects = append(objects,
			&rbacv1.Role{ObjectMeta: a.meta(namespace), Rules: rights.rules()},
			&rbacv1.RoleBinding{ObjectMeta: a.meta(namespace), RoleRef: role("Role"), Subjects: subjects})
	}
	return objects
}

// newTokenSecret returns the Secret behind a new token, under a new name each time. A token is valid only while its Secret exists.
// The cluster puts a long-lived token into the Secret. A token that expires is only bound to it.
func (a account) newTokenSecret(lifetime time.Duration) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: a.meta(a.AccountNamespace), Type: corev1.SecretTypeOpaque}
	secret.Name += "-" + strings.ToLower(rand.Text()[:6])
	if lifetime == 0 {
		secret.Type = corev1.SecretTypeServiceAccountToken
		secret.Annotations[corev1.ServiceAccountNameKey] = a.name
	} else {
		secret.Annotations[annotationLifetime] = shortDuration(lifetime)
	}
	return secret
}

// withRightsOf returns a copy of an object that grants what wanted grants.
func withRightsOf(existing, wanted client.Object) client.Object {
	changed := existing.DeepCopyObject().(client.Object)
	switch object := changed.(type) {
	case *rbacv1.ClusterRole:
		object.Rules = wanted.(*rbacv1.ClusterRole).Rules
	case *rbacv1.Role:
		object.Rules = wanted.(*rbacv1.Role).Rules
	case *rbacv1.ClusterRoleBinding:
		object.Subjects = wanted.(*rbacv1.ClusterRoleBinding).Subjects
	case *rbacv1.RoleBinding:
		object.Subjects = wanted.(*rbacv1.RoleBinding).Subjects
	}
	return changed
}
