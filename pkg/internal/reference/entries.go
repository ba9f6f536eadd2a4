package main

import (
	"fmt"
	"go/constant"
	"regexp"
	"slices"
	"strings"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/comments"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/constants"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

// An entry is a string constant that users meet, such as an annotation's key or a reason, with what its comment says.
type entry struct {
	value string
	// group is the comment of the constant's block, without its full stop.
	group string
	// meaning is the comment up to its list, without the constant's name.
	meaning string
	items   []item
}

// An item is one of a comment's list, such as "- Default: all keys".
type item struct{ label, text string }

var (
	itemLabel = regexp.MustCompile(` - ([A-Z][\w' ]*): `)
	ownName   = regexp.MustCompile(`^\w+ (is |means that )?`)
)

// item returns the text of the item with a label, or nothing.
func (e entry) item(label string) string {
	if at := slices.IndexFunc(e.items, func(i item) bool { return i.label == label }); at >= 0 {
		return e.items[at].text
	}
	return ""
}

// required is item for one without which the page fails.
func (e entry) required(p *page.Page, label string) string {
	text := e.item(label)
	if text == "" {
		p.Fail(fmt.Errorf("the comment of %s lacks an item; add \"  - %s: ...\" to it", e.value, label))
	}
	return text
}

// readEntries returns the string constants of a package whose names match a regular expression, in the order of the source.
// It fails the page for each that has no comment.
func readEntries(p *page.Page, directory, names string) []entry {
	read, err := comments.Read(directory)
	if p.Fail(err) {
		return nil
	}
	wanted, values := regexp.MustCompile(names), constants.NewReader()
	var entries []entry
	for _, declared := range read.Constants {
		if !wanted.MatchString(declared.Name) {
			continue
		}
		found, err := values.Lookup(directory, declared.Name)
		if p.Fail(err) || found.Val().Kind() != constant.String {
			continue
		}
		e := parseEntry(p.Described(declared.Name+" in "+directory, declared.Doc))
		e.value, e.group = constant.StringVal(found.Val()), strings.TrimSuffix(declared.Group, ".")
		entries = append(entries, e)
	}
	return entries
}

func parseEntry(comment string) entry {
	texts := itemLabel.Split(comment, -1)
	e := entry{meaning: ownName.ReplaceAllString(texts[0], "")}
	if e.meaning != "" {
		e.meaning = strings.ToUpper(e.meaning[:1]) + e.meaning[1:]
	}
	for i, label := range itemLabel.FindAllStringSubmatch(comment, -1) {
		e.items = append(e.items, item{label: label[1], text: texts[i+1]})
	}
	return e
}

// entryTable adds a table with a row for each entry.
func entryTable(p *page.Page, entries []entry, header []string, row func(entry) []string) {
	var rows [][]string
	for _, e := range entries {
		rows = append(rows, row(e))
	}
	p.Table(header, rows)
}

// entryTables adds a heading and a table for each block of constants.
func entryTables(p *page.Page, entries []entry, header []string, row func(entry) []string) {
	for len(entries) > 0 {
		end := 1
		for end < len(entries) && entries[end].group == entries[0].group {
			end++
		}
		p.Heading(3, p.Described("the block of "+entries[0].value, entries[0].group))
		entryTable(p, entries[:end], header, row)
		entries = entries[end:]
	}
}
