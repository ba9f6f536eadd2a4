//go:build upgrade

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

// matches returns the first group of each match.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func help(program string, words ...string) result {
	return execute(program, "", slices.Concat(words, []string{"--help"})...)
}

// releasedCommands returns a command of the release and all below it, each as its words.
func releasedCommands(words ...string) [][]string {
	commands := [][]string{words}
	// A command is listed as its name and then its summary, under whichever heading.
	for _, name := range matches(`(?m)^  ([a-z][a-z-]+) +[A-Z]`, help(lastRelease().binary(), words...).Out) {
		commands = append(commands, releasedCommands(slices.Concat(words, []string{name})...)...)
	}
	return commands
}

// flagsIn returns the flags in a help text, and their shorthands.
func flagsIn(text string) []string {
	return slices.Concat(matches(`(?m)^  (?:-\w,|   ) (--[\w-]+)`, text), matches(`(?m)^  (-\w, --[\w-]+)`, text))
}

// releasedKubectlFlags returns those of kubectl's flags that the release takes, each with a value. The help hides most.
func releasedKubectlFlags() (taken []string) {
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		// Both a string and a boolean take this value.
		if argument := "--" + flag.Name + "=false"; help(lastRelease().binary(), argument).Code == 0 {
			taken = append(taken, argument)
		}
	})
	return taken
}

// metricShapes returns each of our metrics with the names of its labels, as in name{a,b}.
func metricShapes(samples rig.Samples) (shapes []string) {
	for sample := range samples {
		if name, _, _ := strings.Cut(sample, "{"); strings.HasPrefix(name, "secret_courier_") {
			shapes = append(shapes, name+"{"+strings.Join(matches(`[{,](\w+)="`, sample), ",")+"}")
		}
	}
	slices.Sort(shapes)
	return slices.Compact(shapes)
}

var _ = Describe("Of the last release, there remains", Label("upgrade"), func() {
	It("every flag of every command", func() {
		commands, hidden := releasedCommands(), releasedKubectlFlags()
		Expect(commands).To(ContainElements([]string{"run"}, []string{"completion", "bash"}))
		Expect(hidden).To(ContainElement("--token=false"))
		for _, words := range commands {
			command := strings.Join(slices.Concat([]string{"secret-courier"}, words), " ")
			released, today := flagsIn(help(lastRelease().binary(), words...).Out), help(binary, slices.Concat(words, hidden)...)
			Expect(released).To(ContainElements("--help", "-h, --help"), command)
			Expect(today).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring("Usage:\n  "+command))), command)
			Expect(flagsIn(today.Out)).To(ContainElements(released), command)
		}
	})

	It("every metric, with its labels", func() {
		register("east", east.Credentials)
		kept := source("kept", nephio("east"))
		certified := newSecret(home, "certified", inWaves(nil))
		certified.Data["ca.crt"] = certificateUntil(time.Now().Add(time.Hour))
		create(hub, certified)
		// One metric is exported only with shards.
		address := rig.FreeAddress()
		old := lastRelease().start("--shards=2", "--metrics-bind-address="+address)
		releasedMetrics := func() (rig.Samples, error) { return rig.Scrape(ctx, address) }
		delivered("kept")
		delivered("certified")
		remove(hub, kept)
		// Some appear only once there is something to count. The release's docs say when we have them all.
		page := lastRelease().path("docs", "reference", "metrics.md")
		if _, err := os.Stat(page); err != nil {
			// The first releases had no generated reference.
			page = lastRelease().path("docs", "metrics.md")
		}
		documented := matches(`(secret_courier_\w+)`, string(must(os.ReadFile(page))))
		Expect(documented).NotTo(BeEmpty())
		for _, name := range documented {
			Eventually(releasedMetrics).Should(HaveKey(HavePrefix(name)))
		}
		released := metricShapes(must(releasedMetrics()))
		Expect(released).To(ContainElement("secret_courier_leftover_copies{cause,cluster,fate}"))
		Expect(old.Stop()).To(Succeed())

		_, metrics := startScraped("--shards=2")
		rotate(certified, "v2")
		caughtUp("east")
		Eventually(metrics).Should(WithTransform(metricShapes, ContainElements(released)))
	})
})
