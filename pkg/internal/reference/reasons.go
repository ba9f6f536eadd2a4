package main

import (
	"regexp"
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
)

const eventNames = `^event[A-Z]`

// commandLine matches a command or a flag within advice, which is plain text.
var commandLine = regexp.MustCompile(`secret-courier [a-z]+( (--[a-z-]+|[A-Z/]+\b))*|--[a-z-]+(=\w+)?`)

func writeReasons(p *page.Page) {
	addText(p, "reasons.txt")
	header := []string{"Reason", "Meaning", "What to do"}
	row := func(e entry) []string { return []string{page.Code(e.value), e.meaning, e.required(p, "What to do")} }
	entryTables(p, readEntries(p, contractDirectory, `^Reason[A-Z]`), header, row)
	p.Heading(3, "Only in a plan")
	entryTable(p, readEntries(p, "pkg/internal/command/preview", `^reason[A-Z]`), header, row)

	writeCauses(p)
	writeEvents(p)
}

func writeCauses(p *page.Page) {
	addText(p, "reasons-causes.txt")
	entryTable(p, readEntries(p, "pkg/internal/model", `^Cause[A-Z]`), []string{"Cause", "Fate", "Meaning", "Advice"}, func(e entry) []string {
		advice := p.Described("the advice for "+e.value, status.Advice(model.Cause(e.value)))
		return []string{page.Code(e.value), e.required(p, "Fate"), e.meaning, commandLine.ReplaceAllString(advice, "`$0`")}
	})
}

func writeEvents(p *page.Page) {
	addText(p, "reasons-events.txt")
	events := slices.Concat(readEntries(p, "pkg/internal/report/status", eventNames), readEntries(p, "pkg/internal/report/records", eventNames))
	entryTable(p, events, []string{"Event", "Type", "On", "Meaning"}, func(e entry) []string {
		return []string{page.Code(e.value), e.required(p, "Type"), e.required(p, "Object"), e.meaning}
	})

	addText(p, "reasons-rollout.txt")
	entryTable(p, readEntries(p, "pkg/internal/rollout", eventNames), []string{"Event", "Type", "Meaning"}, func(e entry) []string {
		return []string{page.Code(e.value), e.required(p, "Type"), e.meaning}
	})
}
