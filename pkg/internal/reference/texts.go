package main

import (
	"embed"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

// texts has the Markdown that is too long, or has too many spans of code, to read well in a Go string.
//
//go:embed texts
var texts embed.FS

// addText adds a file of texts to the page.
func addText(p *page.Page, name string) {
	if text, err := texts.ReadFile("texts/" + name); !p.Fail(err) {
		p.Text(string(text))
	}
}
