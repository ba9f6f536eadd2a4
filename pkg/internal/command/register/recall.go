package register

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/internal/jwt"
	"github.com/secret-courier/secret-courier/remote/restconfig"
)

// This file finds the terms of the last run: in the registration, or else in what that run left on the cluster.

// recordedTerms returns the terms of the last run, from the record and the kubeconfig in its registration.
func recordedTerms(last *record, kubeconfig []byte) *terms {
	t := &terms{
		Rights:           Rights{Namespaces: last.Namespaces, Wiring: last.Wiring, Checks: last.Checks, Readers: last.Readers, ConfigMaps: last.ConfigMaps},
		accountNamespace: cmp.Or(last.AccountNamespace, defaultTerms.accountNamespace), tokenLifetime: time.Duration(last.TokenLifetimeSeconds) * time.Second,
	}
	if last.Expires != nil && t.tokenLifetime <= 0 {
		// An earlier release recorded only the expiry.
		t.tokenLifetime = lifetimeOfToken(kubeconfig)
	}
	return t
}

// lifetimeOfToken reads how long the cluster let the token in a kubeconfig live. A ServiceAccount's token is a JWT, which says so itself.
func lifetimeOfToken(kubeconfig []byte) time.Duration {
	config, err := restconfig.Parse(kubeconfig)
	if err != nil {
		return unknownLifetime
	}
	claims := jwt.InKubeconfig(config)
	if claims.Issued.IsZero() || !claims.Expires.After(claims.Issued) {
		return unknownLifetime
	}
	return max(claims.Expires.Sub(claims.Issued), MinTokenLifetime)
}

// termsOnCluster reads the terms of an account whose registration has been deleted, or returns nil if the cluster has none.
// A run that was killed may have left two sets of roles or tokens. The narrower then counts.
func (t *target) termsOnCluster(ctx context.Context) (*terms, error) {
	var roles rbacv1.RoleList
	var clusterRoles rbacv1.ClusterRoleList
	secrets := metadataList(secretKind)
	for _, list := range []client.ObjectList{&roles, &clusterRoles, secrets} {
		// A caller who may not look in every namespace can give rights only in those that --namespaces names.
		if err := t.List(ctx, list, client.MatchingLabels{labelID: t.account.ID}); err != nil && !apierrors.IsForbidden(err) {
			return nil, cannot(err, "list the cluster's roles and Secrets, to find those of an earlier run")
		}
	}
	found := defaultTerms
	var rules [][]rbacv1.PolicyRule
	for _, role := range roles.Items {
		if t.account.owns(&role) {
			found.Namespaces, rules = append(found.Namespaces, role.Namespace), append(rules, role.Rules)
		}
	}
	for _, role := range clusterRoles.Items {
		if t.account.owns(&role) {
			rules = append(rules, role.Rules)
		}
	}
	if len(rules) == 0 {
		return nil, nil
	}
	slices.Sort(found.Namespaces)
	found.Wiring, found.Checks = allGrant(rules, "serviceaccounts", "patch"), allGrant(rules, "jobs", "create")
	found.ConfigMaps = allGrant(rules, "configmaps", "create")
	// The other features list Pods too, so it is not known whether this one was asked for beside them.
	found.Readers = allGrant(rules, "pods", "list") && !found.Wiring && !found.Checks
	for _, secret := range secrets.Items {
		if !t.account.owns(&secret) {
			continue
		}
		found.accountNamespace = secret.Namespace
		if _, longLived := secret.Annotations[corev1.ServiceAccountNameKey]; longLived {
			continue
		}
		found.tokenLifetime = unknownLifetime
		if lifetime, err := time.ParseDuration(secret.Annotations[annotationLifetime]); err == nil && lifetime >= MinTokenLifetime {
			found.tokenLifetime = lifetime
		}
	}
	return &found, nil
}

// allGrant reports whether each of some roles allows a verb on a resource.
func allGrant(roles [][]rbacv1.PolicyRule, resource, verb string) bool {
	allows := func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, resource) && slices.Contains(rule.Verbs, verb)
	}
	return !slices.ContainsFunc(roles, func(rules []rbacv1.PolicyRule) bool { return !slices.ContainsFunc(rules, allows) })
}
