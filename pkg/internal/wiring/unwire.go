package wiring

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote/conn"
)

// Unwiring returns, from live lists, the changes that take a copy out of use.
// A kind that may not be listed is passed over: the credentials that could not
// wire it must not keep a revoked copy alive.
func Unwiring(ctx context.Context, client *conn.Client, key plan.Key, stamp *plan.Stamp) ([]Change, error) {
	var objects []*Object
	for _, kind := range Kinds(stamp.Wired) {
		_, err := conn.Each(ctx, kind.Feed(client, key.Namespace), func(object metav1.Object) {
			if reduced, keep := Reduce(object); keep {
				objects = append(objects, reduced)
			}
		})
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return For(Input{Copies: map[plan.Key]Copy{key: {Wants: &source.Wiring{}}}, Objects: objects}).Changes, nil
}

// Unwire takes a copy out of use, so that it can be deleted.
func Unwire(ctx context.Context, client *conn.Client, key plan.Key, stamp *plan.Stamp, passOverRefusals bool) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		changes, err := Unwiring(ctx, client, key, stamp)
		for _, change := range changes {
			_, err := change.Apply(ctx, client)
			refused := apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
			if err != nil && !apierrors.IsNotFound(err) && (!refused || !passOverRefusals) {
				return fmt.Errorf("patch %s: %w", change.Object, err)
			}
		}
		return err
	})
}
