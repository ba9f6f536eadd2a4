package register

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// identity is who a server takes a request with the new token for. A proxy may drop the token and pass
// the request on under the caller's own login. Every right then seems to be there, and none is the token's.
type identity int

const (
	untold identity = iota
	theAccount
	somebodyElse
)

const bypassProxy = "a proxy seems to drop the token, as Tailscale's does in auth mode, so pass --server with the address of the cluster's API server"

// identityOn asks the server who it takes the client for. Servers before Kubernetes 1.28 do not say.
func (a account) identityOn(ctx context.Context, cluster client.Client) identity {
	review := &authenticationv1.SelfSubjectReview{}
	switch err := cluster.Create(ctx, review); {
	case err != nil:
		return untold
	case review.Status.UserInfo.Username == a.user():
		return theAccount
	}
	return somebodyElse
}

// reportCheck says what the check of the rights has shown. Another user is no failure, since such a proxy may let the hub in too.
func (r *run) reportCheck(seenAs identity, server string) {
	switch seenAs {
	case theAccount:
		r.out.Done("Checked the token and its rights at %s", server)
	case somebodyElse:
		r.out.Warn("The token and its rights are unchecked, since %s takes its requests for another user's, and may do so with the hub's; %s.", server, bypassProxy)
	case untold:
		r.out.Warn("Requests with the token have its rights at %s, but the server does not say whose they are. A proxy that drops the token would go unnoticed.", server)
	}
}
