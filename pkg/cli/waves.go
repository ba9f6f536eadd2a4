package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
)

// barWidth is the width of a wave's bar, however many clusters the wave has.
const barWidth = 10

func waveStateCell(rollout *api.RolloutStatus, state holdings.WaveState) cell {
	switch state {
	case holdings.WaveEmpty:
		return cell{text: "no clusters"}
	case holdings.WavePassed:
		return cell{"passed", green}
	case holdings.WaveUndecided:
		return cell{text: "-"}
	case holdings.WaveWaiting:
		return cell{text: "waiting"}
	case holdings.WaveNotReached:
		return cell{text: "not reached"}
	case holdings.WaveFailed:
		return cell{"stopped here", red}
	case holdings.WaveAwaitingPromotion:
		return cell{"healthy, waits for promote", yellow}
	case holdings.WaveSoaking:
		return cell{fmt.Sprintf("soaking, %s left", timeLeft(rollout.SoakEnds)), yellow}
	}
	if rollout.TimesOut != nil {
		return cell{fmt.Sprintf("at work, times out in %s", timeLeft(rollout.TimesOut)), yellow}
	}
	return cell{"at work", yellow}
}

func timeLeft(until *metav1.Time) time.Duration {
	return max(0, time.Until(until.Time)).Round(time.Second)
}

// waveBar draws how many of a wave's clusters are healthy.
func waveBar(wave holdings.Wave) string {
	healthy := int(float64(wave.Healthy) * barWidth / float64(max(1, wave.Clusters)))
	return strings.Repeat("█", healthy) + strings.Repeat("░", barWidth-healthy) + fmt.Sprintf(" %d/%d", wave.Healthy, wave.Clusters)
}

// printRollout says how a rollout stands, and draws its waves unless it is complete.
func printRollout(out screen, rollout *api.RolloutStatus) {
	switch {
	case rollout.Phase == api.RolloutComplete:
		out.line("Version %d is the stable one.", rollout.Version)
		printUntried(out, rollout)
		printClusterVersions(out, rollout)
		return
	case rollout.Phase == api.RolloutRolledBack:
		out.line("Version %d has been taken back, and every cluster is to hold version %d.", rollout.Version, rollout.StableVersion)
	case rollout.Phase == api.RolloutHalted:
		out.line("Version %d goes no further, and every cluster keeps what it holds.", rollout.Version)
	case rollout.StableVersion == 0:
		out.line("Version %d is rolling out. Until its wave begins, a cluster keeps what it holds.", rollout.Version)
	default:
		out.line("Version %d is rolling out. Until its wave begins, a cluster holds version %d.", rollout.Version, rollout.StableVersion)
	}
	counted := "CLUSTERS"
	if holdings.UnderWay(rollout) {
		counted = "HEALTHY"
	}
	var rows [][]cell
	for _, wave := range holdings.Waves(rollout) {
		clusters := strconv.Itoa(wave.Clusters)
		if holdings.UnderWay(rollout) {
			clusters = waveBar(wave)
		}
		if wave.Skipped > 0 {
			clusters += fmt.Sprintf(", %d skipped", wave.Skipped)
		}
		if wave.Failed > 0 {
			clusters += fmt.Sprintf(", %d failed", wave.Failed)
		}
		state := waveStateCell(rollout, wave.State)
		switch {
		case wave.State == holdings.WaveUndecided:
		case wave.Unchanged:
			state.text += ", unchanged"
		case wave.Untried:
			state.text += ", untried"
		}
		rows = append(rows, append(cells(strconv.Itoa(wave.Number), wave.Selects, clusters), state))
	}
	if len(rows) > 0 {
		out.line("")
		out.table([]heading{{"WAVE", fact}, {"SELECTS", phrase}, {counted, phrase}, {"STATE", phrase}}, rows)
	}
	if rollout.Message != "" {
		out.line("")
		out.line("%s", rollout.Message)
	}
	for _, skipped := range rollout.Skipped {
		out.line("Wave %d skips %s, which is %s: %s", skipped.Wave, skipped.Cluster, skipped.Reason, skipped.Message)
	}
	printClusterVersions(out, rollout)
}

func printUntried(out screen, rollout *api.RolloutStatus) {
	var numbers []string
	for _, wave := range holdings.Waves(rollout) {
		if wave.Untried {
			numbers = append(numbers, strconv.Itoa(wave.Number))
		}
	}
	if len(numbers) > 0 {
		out.line("It passed untried, with no check and no restarted workload, in wave %s.", strings.Join(numbers, ", "))
	}
}

// printClusterVersions names the clusters that have failed within the tolerance, and says which version each cluster holds.
func printClusterVersions(out screen, rollout *api.RolloutStatus) {
	for _, failed := range rollout.Failed {
		out.line("Version %d has failed on %s: %s", failed.Version, failed.Cluster, failed.Message)
	}
	if rest := rollout.FailedClusters - len(rollout.Failed); rest > 0 {
		out.line("It has failed on %s more.", words.Count(rest, "cluster", "clusters"))
	}
	for _, held := range rollout.Held {
		out.line("Version %d is on %s: %s", held.Version, words.Count(held.Count, "cluster", "clusters"), words.FirstOf(held.Clusters, 5))
	}
}

// printHeldBack sums up in one line the targets that only wait for the rollout. It returns the other targets that are not ready, and how many it has summed up.
func printHeldBack(out screen, st *api.SecretDeliveryStatus) (others []api.TargetStatus, held int) {
	if len(holdings.HeldBack(st.Rollout)) == 0 {
		return st.NotReady, 0
	}
	reason := routing.BehindReason(st.Rollout.Phase)
	out.line("%s: %s on %s", reason, words.Count(st.Reasons[reason], "target", "targets"), words.FirstOf(holdings.HeldBack(st.Rollout), 5))
	return slices.DeleteFunc(slices.Clone(st.NotReady), func(target api.TargetStatus) bool { return target.Reason == reason }), st.Reasons[reason]
}

// rolloutLine is printRollout in one line. It is empty unless a rollout of the source's present content is under way.
func rolloutLine(rollout *api.RolloutStatus) string {
	if rollout == nil || rollout.Outdated || !holdings.UnderWay(rollout) {
		return ""
	}
	wave, found := holdings.CurrentWave(rollout)
	if !found {
		return ""
	}
	line := fmt.Sprintf("version %d, wave %d of %d %s %s", rollout.Version, wave.Number, len(rollout.Waves), waveBar(wave), waveStateCell(rollout, wave.State).text)
	if len(rollout.Skipped) > 0 {
		line += fmt.Sprintf("; skips %s (%s)", rollout.Skipped[0].Cluster, rollout.Skipped[0].Reason)
	}
	if len(rollout.Skipped) > 1 {
		line += " and others"
	}
	return line
}
