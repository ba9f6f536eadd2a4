package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// onTerminal starts a command on a pseudo-terminal. The buffer has all that it writes, and is closed when it has ended.
func onTerminal(columns uint16, args ...string) *gbytes.Buffer {
	GinkgoHelper()
	command := exec.CommandContext(ctx, binary, append([]string{"--kubeconfig", hub.KubeconfigFile}, args...)...)
	command.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR=1")
	terminal := must(pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: columns}))
	DeferCleanup(func() {
		_ = command.Process.Kill() // It has usually ended by now.
		_ = command.Wait()
		Expect(terminal.Close()).To(Succeed())
	})
	written := gbytes.NewBuffer()
	go func() {
		_, _ = terminal.WriteTo(written) // On Linux, the end of the command is an error.
		_ = written.Close()
	}()
	return written
}

var erasedLine = regexp.MustCompile(`[^\n]*\r\x1b\[K`)

// leftOn waits for the command to end, and returns what the terminal then shows.
func leftOn(written *gbytes.Buffer) string {
	GinkgoHelper()
	Eventually(written.Closed).Should(BeTrue())
	shown := strings.ReplaceAll(erasedLine.ReplaceAllString(string(written.Contents()), ""), "\r\n", "\n")
	GinkgoWriter.Println(shown)
	return shown
}

var _ = Describe("On a terminal", extended, func() {
	It("commands fit its width, leave the rest to -o wide, and erase their progress", func() {
		const site = "production-frankfurt-am-main-availability-zone-"
		relay, throughRelay := relayTo(west)
		relay.Cut()
		registerIn(home, site+"a", east.Credentials, keys{"topology.kubernetes.io/region": "eu-central-1"})
		register(site+"b", throughRelay)
		start()
		source("registry-credentials", keys{"clusters": site + "a," + site + "b", "rollout": "*"})
		source("git", keys{"clusters": site + "a," + site + "b"})
		Eventually(state("git")).Should(say(api.ReasonClusterUnreachable))
		Eventually(func() string { return courier("clusters", "-A").Out }).Should(haveRow(home+"/"+site+"b", "ClusterUnreachable"))
		Eventually(func() string { return courier("history", home+"/registry-credentials").Out }).Should(haveRow("1"))
		Eventually(whoHolds("--cluster", site+"a")).Should(And(HaveLen(2), HaveEach(ContainSubstring(" Delivered "))))

		for args, want := range map[string]OmegaMatcher{
			"clusters -A":                             And(haveRow(`\S+…\S+-zone-b`, "ClusterUnreachable"), ContainSubstring("-o wide adds")),
			"status -A":                               And(haveRow(home+"/git", "ClusterUnreachable"), ContainSubstring("a column for each cluster")),
			"status git -n " + home:                   haveRow(`\S+-zone-b`, "ClusterUnreachable"),
			"status git --all-targets -n " + home:     haveRow(`\S+-zone-a`, "Delivered"),
			"history registry-credentials -n " + home: haveRow("1"),
			"plan -A":                                 haveRow("ClusterUnreachable"),
			"drain " + site + "a":                     haveRow(home + "/git"),
			"--help":                                  ContainSubstring("Rotate and revoke:\n  promote"),
		} {
			shown := leftOn(onTerminal(70, strings.Fields(args)...))
			Expect(shown).To(want, args)
			for line := range strings.SplitSeq(shown, "\n") {
				if utf8.RuneCountInString(line) > 70 {
					Expect(line).To(MatchRegexp(`^ *(secret-courier|kubectl) `), "only a command may be longer than a line")
				}
			}
		}
		Expect(leftOn(onTerminal(70, "clusters", "-A", "-o", "wide"))).To(haveRow(home+"/"+site+"a", "Delivered", "topology.kubernetes.io/region=eu-central-1"))

		By("showing progress for as long as something is missing, also beside JSON")
		waiting := onTerminal(70, "wait", home+"/git", "--timeout=2m", "-o", "json")
		Eventually(waiting).Should(gbytes.Say(`\d+s .*ClusterUnreachable`))
		setCredentials(site+"b", west.Credentials)
		Expect(decode[struct{ OK bool }](result{Out: leftOn(waiting)})).To(HaveField("OK", true))
	})
})
