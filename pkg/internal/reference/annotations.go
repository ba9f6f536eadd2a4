package main

import (
	"fmt"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const contractDirectory = "pkg/apis/v1alpha1"

func writeAnnotations(p *page.Page) {
	annotations := readEntries(p, contractDirectory, `^Annotation`)
	requireKeys(p, annotations, source.KnownKeys())
	stamps := readEntries(p, contractDirectory, `^(Label|Stamp)`)
	labels := slices.Concat(readEntries(p, "remote", `^(Cluster|CredentialsFor)Label$`), withPrefix(stamps, api.Prefix))

	addText(p, "annotations-source.txt")
	entryTables(p, onSources(annotations), []string{"Key", "Meaning", "Value", "Default"}, func(e entry) []string {
		return []string{shortKey(e, api.Prefix), e.meaning, e.required(p, "Value"), e.item("Default")}
	})

	addText(p, "annotations-others.txt")
	p.Table([]string{"Annotation", "On", "Value"}, rowsByObject(annotations))
	for _, label := range labels {
		if len(rowsByObject([]entry{label})) == 0 {
			label.required(p, "On OBJECT")
		}
	}
	p.Table([]string{"Label", "On", "Value"}, rowsByObject(labels))

	addText(p, "annotations-nephio.txt")
	nephio := readEntries(p, contractDirectory, `^Nephio(App|ClusterName|RemoteNamespace)$`)
	entryTable(p, nephio, []string{"Key", "Value"}, func(e entry) []string { return []string{page.Code(e.value), e.meaning} })

	addText(p, "annotations-values.txt")
	addText(p, "annotations-stamp.txt")
	entryTables(p, withPrefix(stamps, api.StampPrefix), []string{"Key", "Value"}, func(e entry) []string {
		return []string{shortKey(e, api.StampPrefix), e.meaning}
	})
}

// requireKeys fails the page for each key that the product reads, and that no entry describes.
func requireKeys(p *page.Page, entries []entry, keys []string) {
	for _, key := range keys {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.value == key }) {
			p.Fail(fmt.Errorf("%s has no description; make it a constant named Annotation... in %s, with a comment", key, contractDirectory))
		}
	}
}

// onSources leaves out the annotations whose comments speak only of other objects.
func onSources(annotations []entry) []entry {
	return slices.DeleteFunc(slices.Clone(annotations), func(e entry) bool {
		return len(e.items) > 0 && len(rowsByObject([]entry{e})) == len(e.items)
	})
}

// rowsByObject returns a row for each item such as "On a registration".
func rowsByObject(entries []entry) [][]string {
	var rows [][]string
	for _, e := range entries {
		for _, i := range e.items {
			if object, ok := strings.CutPrefix(i.label, "On "); ok {
				rows = append(rows, []string{shortKey(e, api.Prefix), object, i.text})
			}
		}
	}
	return rows
}

// withPrefix returns the keys under a prefix, which is not one of them itself.
func withPrefix(entries []entry, prefix string) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.value == prefix || !strings.HasPrefix(e.value, prefix) })
}

func shortKey(e entry, prefix string) string { return page.Code(strings.TrimPrefix(e.value, prefix)) }
