package cli

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"pgregory.net/rapid"
)

// TestMain makes the default run repeatable. To explore, pass -rapid.seed=0 -rapid.checks=10000.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func terminalOf(out *strings.Builder, width int, tables tableStyle) screen {
	return screen{out: out, columns: func() int { return width }, tables: tables}
}

func TestATableGivesUpWhatMattersLeastFirst(t *testing.T) {
	const whole = `
CLUSTER                     KIND    STATUS       FOR  MESSAGE
fleet/frankfurt-primary-01  argocd  Unreachable  5m   no answer; see kubectl get pods -n a
東京                        hub     Delivered    2d
`
	for name, test := range map[string]struct {
		width  int
		tables tableStyle
		want   string
	}{
		"room for all": {90, briefTables, whole},
		"-o wide":      {30, wideTables, whole},
		"a pipe":       {0, briefTables, strings.Replace(whole, "東京", "東京  ", 1)},
		"a message goes beneath, and a column is left out": {46, briefTables, `
CLUSTER                     STATUS       FOR
fleet/frankfurt-primary-01  Unreachable  5m
  no answer; see kubectl get pods -n a
東京                        Delivered    2d
(-o wide adds KIND)
`},
		"a name is shortened": {32, briefTables, `
CLUSTER              STATUS
fleet/…t-primary-01  Unreachable
  no answer; see
  kubectl get pods -n a
東京                 Delivered
(-o wide adds KIND, FOR, whole
  names)
`},
		"nothing may be omitted": {40, completeTables, `
CLUSTER  fleet/frankfurt-primary-01
KIND     argocd
STATUS   Unreachable
FOR      5m
MESSAGE  no answer; see
         kubectl get pods -n a

CLUSTER  東京
KIND     hub
STATUS   Delivered
FOR      2d
`},
	} {
		var out strings.Builder
		terminalOf(&out, test.width, test.tables).table(
			[]heading{{"CLUSTER", identity}, {"KIND", extra}, {"STATUS", fact}, {"FOR", useful}, {"MESSAGE", remark}},
			[][]cell{cells("fleet/frankfurt-primary-01", "argocd", "Unreachable", "5m", "no answer; see kubectl get pods -n a"), cells("東京", "hub", "Delivered", "2d", "")})
		if got := "\n" + out.String(); got != test.want {
			t.Errorf("%s: got%swant%s", name, got, test.want)
		}
	}
}

func TestProseWrapsBetweenWordsAndAroundCommands(t *testing.T) {
	for text, want := range map[string]string{
		"東京 東京 東京 東京 東京":                                               "東京 東京 東京 東京|  東京",
		strings.Repeat("e\u0301", 18) + " a b":                         strings.Repeat("e\u0301", 18) + " a|  b",
		" - delete the account there":                                  " - delete the|   account there",
		"run secret-courier prune --source a/b --yes; then wait":       "run|secret-courier prune --source a/b --yes;|  then wait",
		"see secret-courier clusters for the cause":                    "see|secret-courier clusters|  for the cause",
		`see secret-courier status --cluster 'it'\''s, to me' and fix`: `see|secret-courier status --cluster 'it'\''s, to me'|  and fix`,
		"  kubectl annotate secret a b=c":                              "kubectl annotate secret a b=c",
		"set secret-courier.io/a on it now":                            "set|secret-courier.io/a|  on it now",
	} {
		if got := strings.Join(wrapParagraph(text, 20), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// textOf makes texts from few characters, so that they are often much alike. One character is wide, and one has a combining mark.
func textOf(longest int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "a", "b", "京", "e\u0301"}), 1, longest), func(parts []string) string { return strings.Join(parts, "") })
}

func TestAShortenedNameIsMarkedAndCanBeNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head, tail, width := textOf(20).Draw(t, "head"), textOf(20).Draw(t, "tail"), rapid.IntRange(4, 30).Draw(t, "width")
		names := rapid.SliceOfN(rapid.Map(textOf(4), func(middle string) string { return head + middle + tail }), 1, 6).Draw(t, "names")
		for name, shown := range shorten(names, width) {
			if shown == name {
				continue
			}
			before, after, marked := strings.Cut(shown, ellipsis)
			if !marked || widthOf(shown) > width || strings.HasPrefix(after, "\u0301") || strings.HasSuffix(before, "e") {
				t.Fatalf("%q is shown as %q", name, shown)
			}
			for _, other := range names {
				if (strings.HasPrefix(other, before) && strings.HasSuffix(other, after)) != (other == name) {
					t.Fatalf("%q, for %q, is wrong about %q", shown, name, other)
				}
			}
		}
	})
}

func TestNoTableExceedsTheWidthOrSplitsAWordOrOmitsInSilence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, tables := rapid.IntRange(40, 130).Draw(t, "width"), rapid.SampledFrom([]tableStyle{completeTables, briefTables}).Draw(t, "tables")
		headings := []heading{{"NAME", identity}}
		for i, r := range rapid.SliceOfN(rapid.SampledFrom([]role{fact, identity, phrase, remark, useful, extra}), 0, 6).Draw(t, "roles") {
			headings = append(headings, heading{"H" + string(rune('A'+i)), r})
		}
		rows := make([][]cell, rapid.IntRange(1, 4).Draw(t, "rows"))
		for n := range rows {
			for _, h := range headings {
				text := textOf(20).Draw(t, "cell")
				if h.role == phrase || h.role == remark {
					text = strings.Join(rapid.SliceOfN(textOf(10), 0, 20).Draw(t, "words"), " ")
				}
				rows[n] = append(rows[n], cell{text: text})
			}
		}
		given := make([][]cell, len(rows))
		for n := range rows {
			given[n] = slices.Clone(rows[n])
		}
		var out strings.Builder
		terminalOf(&out, width, tables).table(headings, given)

		for line := range strings.SplitSeq(out.String(), "\n") {
			if widthOf(line) > width {
				t.Fatalf("a line is too long:\n%s", out.String())
			}
		}
		shown, hint, _ := strings.Cut(out.String(), "(-o wide adds")
		for _, row := range rows {
			for i, h := range headings {
				excused := strings.Contains(hint, h.text) && (h.role == useful || h.role == extra) || strings.Contains(hint, "whole") && h.role == identity
				for word := range strings.FieldsSeq(row[i].text) {
					if !slices.Contains(strings.Fields(shown), word) && (!excused || tables == completeTables) {
						t.Fatalf("%q of %s is missing:\n%s", word, h.text, out.String())
					}
				}
			}
		}
	})
}

func TestOnlyACommandThatCanBeRepeatedWithWideOmitsAnything(t *testing.T) {
	for line, want := range map[string]tableStyle{
		"status": briefTables, "status -o wide": wideTables, "prune": briefTables, "prune --yes": completeTables, "drain": completeTables, "pause": completeTables,
	} {
		g := NewWithT(t)
		command, args, err := newRoot(genericiooptions.NewTestIOStreamsDiscard()).Find(strings.Fields(line))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(command.ParseFlags(args)).To(Succeed())
		g.Expect(tableStyleOf(command.Flags())).To(Equal(want), line)
	}
}
