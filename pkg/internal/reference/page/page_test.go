package page

import (
	"strings"
	"testing"
)

func TestAPageNamesEverythingThatHasNoDescription(t *testing.T) {
	p := New()
	p.Described("one", "")
	p.Described("two", "Described.")
	p.Described("three", " \n")
	_, err := p.Markdown()
	if err == nil || !strings.Contains(err.Error(), "one has") || strings.Contains(err.Error(), "two") || !strings.Contains(err.Error(), "three has") {
		t.Errorf("got %v", err)
	}
}

func TestNoTextEndsACell(t *testing.T) {
	p := New()
	p.Table([]string{"A"}, [][]string{{"json|yaml\nor wide"}})
	if text, err := p.Markdown(); err != nil || !strings.HasSuffix(string(text), "| A |\n|---|\n| json\\|yaml or wide |\n") {
		t.Errorf("got %q and %v", text, err)
	}
}

func TestProse(t *testing.T) {
	for text, want := range map[string]string{
		"Use --prune=false, or `--yes *`.":                "Use `--prune=false`, or `--yes *`.",
		"A * stands for <any>.":                           `A \* stands for \<any>.`,
		"Run secret-courier status --cluster NAME first.": "Run `secret-courier status --cluster NAME` first.",
		"See docs/install.md.":                            "See [docs/install.md](../install.md).",
	} {
		if got := Prose(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
