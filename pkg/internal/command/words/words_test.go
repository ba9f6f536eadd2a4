package words

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

func TestAgesAreInWords(t *testing.T) {
	for age, want := range map[time.Duration]string{
		-time.Second: "0 seconds", time.Second: "1 second", 119 * time.Second: "119 seconds", 90 * time.Minute: "90 minutes", 47 * time.Hour: "47 hours", 400 * Day: "400 days",
	} {
		NewWithT(t).Expect(Duration(age)).To(Equal(want))
	}
}

func TestAClustersNameInAHintReachesTheCommandAsItIs(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ClusterStatusCommand("team/edge-01.eu")).To(Equal("secret-courier status --cluster team/edge-01.eu"))
	for _, name := range []string{"argocd/lab (eu)", "argocd/it's", "argocd/$HOME;echo", "argocd/*", `argocd/a\b`} {
		word := strings.TrimPrefix(ClusterStatusCommand(name), "secret-courier status --cluster ")
		g.Expect(exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+word).Output()).To(BeEquivalentTo(name))
	}
}

func TestEveryReasonIsCounted(t *testing.T) {
	if got := ReasonCounts(map[api.Reason]int{api.ReasonDelivered: 2, api.ReasonDeregistered: 1, api.ReasonPending: 0}); got != "1 Deregistered, 2 Delivered" {
		t.Errorf("the counts are %q", got)
	}
}
