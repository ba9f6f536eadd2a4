package hack

import (
	"strings"
	"testing"
)

// oldMake gives the shell only -c, as make 3.81 does whatever .SHELLFLAGS says.
const oldMake = "make .SHELLFLAGS=-c "

// passingCheckout is one in which every program succeeds.
func passingCheckout(t *testing.T) *checkout {
	t.Helper()
	c := newCheckout(t)
	c.script("hack/need.sh", `echo "$PWD/tools"`)
	c.script("path/go", `case $1 in list) echo first last ;; test) echo FuzzOne ;; esac`)
	for _, program := range []string{"tools/golangci-lint", "tools/actionlint", ".tools/bin/controller-gen", ".tools/bin/ginkgo"} {
		c.script(program, "")
	}
	for _, file := range []string{"hack/tools/go.mod", "pkg/apis/types.go", "docs/page"} {
		c.write(file, "")
	}
	for _, file := range []string{"crd/secret-courier.io_a.yaml", "chart/files/crds/secret-courier.io_a.yaml",
		"monitoring/alerts.yaml", "chart/files/alerts.yaml", "monitoring/dashboard.json", "chart/files/dashboard.json"} {
		c.write("config/"+file, "")
	}
	return c
}

func TestTargetsFailWithTheirPrograms(t *testing.T) {
	const breaks = "echo broken >&2; exit 1"
	for _, test := range []struct{ target, program, body, cause string }{
		{"lint", "tools/golangci-lint", breaks, "broken"},
		{"lint", "tools/actionlint", breaks, "broken"},
		{"lint", "hack/need.sh", `echo "$PWD/tools"; ` + breaks, "broken"},
		{"verify", ".tools/bin/controller-gen", breaks, "broken"},
		{"verify", ".tools/bin/controller-gen", "echo new >pkg/apis/types.go", "pkg/apis/types.go"},
		{"verify", "config/monitoring/alerts.yaml", "edited", "config/chart/files/alerts.yaml"},
		{"verify", "path/go", `case $* in *reference) echo new >docs/page ;; esac`, "docs/page"},
		{"verify", "path/go", `case $* in *links) ` + breaks + " ;; esac", "broken"},
		{"test-config", "hack/need.sh", `[ "$1" != checkers ] || { ` + breaks + "; }", "broken"},
		{"e2e-extended", "hack/need.sh", breaks, "broken"},
		{"fuzz", "path/go", `case $* in list*) echo first last ;; *-list*) echo FuzzOne ;; *first) ` + breaks + " ;; esac", "broken"},
	} {
		t.Run(test.target+" with "+test.program, func(t *testing.T) {
			c := passingCheckout(t)
			if _, stderr, err := c.run(oldMake + test.target); err != nil {
				t.Fatalf("it fails with nothing broken: %v\n%s", err, stderr)
			}
			c.script(test.program, test.body)
			c.expectFailure(oldMake+test.target, test.cause)
		})
	}
}

func TestTestAndDemoAskOnlyForServers(t *testing.T) {
	c := passingCheckout(t)
	c.script("hack/need.sh", `echo "$1" >>asked`)
	c.script(".tools/bin/demo", "")
	c.expectOutput(oldMake+"test demo >/dev/null && sort -u asked", "servers")
}

func TestRaceCoversConcurrentPackagesAndTheProgramOfEverySpec(t *testing.T) {
	c := releasingCheckout(t)
	c.script("path/go", `case $* in
		list*./pkg/...*) echo rules fleet ;;
		list*) echo rules ;;
		*-race*) echo "$*" ;;
	esac`)
	c.script(".tools/bin/ginkgo", `echo "$COURIER_BINARY"`)
	const targets = oldMake + "--silent --no-print-directory test e2e-extended e2e-upgrade RELEASES=one"
	const racing = ".tools/bin/secret-courier-race"
	c.expectOutput(targets, "bin/secret-courier\nbin/secret-courier\nbin/secret-courier")
	c.expectOutput("RACE=1 "+targets, strings.Join([]string{
		"test -vet=off -race fleet", "build -race -o " + racing + " ./cmd/secret-courier", racing, racing, racing,
	}, "\n"))
}

func TestFocusReachesGinkgo(t *testing.T) {
	c := passingCheckout(t)
	c.script(".tools/bin/ginkgo", `printf '%s\n' "$@"`)
	for target, filter := range map[string]string{"e2e": "!extended", "e2e-extended": "extended"} {
		out, stderr, err := c.run(oldMake + "--silent " + target + ` FOCUS="a source's copy|other"`)
		for _, want := range []string{"--focus=a source's copy|other", "--label-filter=" + filter} {
			if err != nil || !strings.Contains(out, "\n"+want+"\n") {
				t.Errorf("make %s does not pass %s: %v\n%s\n%s", target, want, err, out, stderr)
			}
		}
	}
}

// releasingCheckout has every commit in its history but the one called lost. The binary of a release holds its version.
func releasingCheckout(t *testing.T) *checkout {
	t.Helper()
	c := passingCheckout(t)
	c.script("path/git", `case $* in *lost*) exit 1 ;; esac`)
	// The last argument is the directory to unpack into.
	c.script("path/tar", `for into; do :; done; cp released.mk "$into/Makefile"`)
	c.write("released.mk", "build:\n\tmkdir bin && echo $(VERSION) >bin/secret-courier\n")
	c.script("path/go", `case $1 in test) echo "ran $3" ;; esac`)
	c.script(".tools/bin/ginkgo", `for release in $COURIER_RELEASES; do cat "$release/bin/secret-courier"; done`)
	return c
}

func TestUpgradeStartsFromEveryReleaseAndRunsTheLastOnesExample(t *testing.T) {
	const upgrade = oldMake + "--silent --no-print-directory e2e-upgrade RELEASES='one two'"
	const want = "ran .tools/release/two/remote/example_test.go\none\ntwo"
	c := releasingCheckout(t)
	c.expectOutput(upgrade, want)

	// A release never changes, so it is built only once.
	c.script("path/tar", "exit 1")
	c.expectOutput(upgrade, want)

	c.script("path/go", `case $1 in test) echo broken >&2; exit 1 ;; esac`)
	c.expectFailure(upgrade, "broken")
}

func TestUpgradeNamesTheReleaseThatTheHistoryLacks(t *testing.T) {
	releasingCheckout(t).expectFailure(oldMake+"e2e-upgrade RELEASES='one lost'", "commit lost, is not in this checkout's history")
}
