package cli

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

func TestAStatusThatLeavesInputsOutProvesNothing(t *testing.T) {
	secret := &metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationFrom: "db"}}
	for _, st := range []api.SecretDeliveryStatus{{ReadyTargets: 1}, {Inputs: &api.InputsStatus{Omitted: 1}}} {
		_, err := newInputChecker(nil).changedSince(t.Context(), secret, &st)
		NewWithT(t).Expect(err).To(MatchError(errInputsUnlisted))
	}
}
