package main

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// parseMarkdown returns a page's links and images, and the anchors that GitHub gives its headings.
func parseMarkdown(content []byte) (links []link, anchors map[string]bool) {
	anchors = map[string]bool{}
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(content))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Link:
			links = append(links, link{destination: string(node.Destination), offset: max(node.Pos(), 0)})
		case *ast.Image:
			links = append(links, link{destination: string(node.Destination), offset: max(node.Pos(), 0)})
		case *ast.Heading:
			first := anchorOf(node, content)
			anchor := first
			for n := 1; anchors[anchor]; n++ {
				anchor = fmt.Sprintf("%s-%d", first, n)
			}
			anchors[anchor] = true
		}
	})
	return links, anchors
}

// anchorOf follows GitHub's rule. Goldmark's own differs for underscores, and for letters beyond ASCII.
func anchorOf(heading *ast.Heading, content []byte) string {
	var title strings.Builder
	visit(heading, func(node ast.Node) {
		if words, ok := node.(*ast.Text); ok {
			title.Write(words.Value(content))
		}
	})
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, title.String())
}

func visit(node ast.Node, do func(ast.Node)) {
	do(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, do)
	}
}
