package hubtoken

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/secret-courier/secret-courier/internal/jwt"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// token is immutable. Its times are on our own clock.
type token struct {
	bearer  string
	issued  time.Time
	renewAt time.Time
	expires time.Time
}

func newToken(bearer string, issued time.Time, lifetime time.Duration) *token {
	return &token{
		bearer: bearer, issued: issued,
		// From half to two thirds of the lifetime, so that clusters which began together drift apart.
		renewAt: issued.Add(wait.Jitter(lifetime/2, 1.0/3)),
		// A minute in an hour early, in case the cluster's clock is ahead of the hub's.
		expires: issued.Add(lifetime - lifetime/60),
	}
}

// refusal says what a cluster must accept. The issuer and the subject are read from the token, and are no secret.
func (t *token) refusal(audience string) *model.Problem {
	claims := jwt.Read(t.bearer)
	return model.NewProblem(api.ReasonInvalidCredentials, "the cluster does not accept the hub's token (401); its API server must accept "+
		"the issuer %s, the audience %s and the user %s, and be able to fetch that issuer's keys", cmp.Or(claims.Issuer, "of the hub"), audience, cmp.Or(claims.Subject, ServiceAccount))
}
