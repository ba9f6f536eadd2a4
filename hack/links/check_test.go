package main

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestCheck(t *testing.T) {
	// Written in one piece with a page's name, this would be a mention that leads nowhere.
	const docs = "docs/"
	const guide = "# A guide\n## Argo CD's `allow_from`\n## Again\n## Again\n```\n# Code\n```\n"
	for _, c := range []struct{ name, content, want string }{
		{"README.md", "[a](" + docs + "guide.md#argo-cds-allow_from) [b](" + docs + "guide.md#again-1) [c](docs) [d](https://example.com/a.md)", ""},
		{"README.md", "`[a](gone.md)`\n\n```\n[a](gone.md)\n```", ""},
		{docs + "other.md", "# Top\n[a](#top) [b](../" + docs + "guide.md) [c](/docs)", ""},
		{"README.md", "Text\nand [a](gone.md)", "README.md:2: gone.md: there is no such file"},
		{"README.md", "| A |\n|---|\n| ![a](gone.png) |", "README.md:3: gone.png: there is no such file"},
		{"README.md", "[a][b]\n\n[b]: gone.md", "README.md:1: gone.md: there is no such file"},
		{docs + "other.md", "[a](Guide.md)", docs + "other.md:1: Guide.md: there is no such file"},
		{docs + "other.md", "[a](guide.md#code)", docs + "other.md:1: guide.md#code: there is no such heading"},
		{"a/a.go", "// See " + docs + "guide.md#again, and https://example.com/" + docs + "gone.md.", ""},
		{"a/a.go", "\n// See " + docs + "gone.md.", "a/a.go:2: /" + docs + "gone.md: there is no such file"},
	} {
		root := fstest.MapFS{docs + "guide.md": {Data: []byte(guide)}, c.name: {Data: []byte(c.content)}}
		var want []string
		if c.want != "" {
			want = []string{c.want}
		}
		if got, err := check(root, []string{docs + "guide.md", c.name, "deleted.md"}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q and %v, want %q", c.content, got, err, want)
		}
	}
}
