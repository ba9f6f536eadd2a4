package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

func writeChart(p *page.Page) {
	p.Heading(1, "Chart values")
	p.Text("These are the values of the Helm chart, from [values.yaml](../../config/chart/values.yaml). [Install](../install.md) says how to set them.")
	documents, err := readYAML("config/chart/values.yaml")
	if p.Fail(err) {
		return
	}
	p.Table([]string{"Value", "Default", "Meaning"}, valueRows(p, "", documents[0]))

	names, err := chartFlags()
	p.Fail(err)
	p.Text("`flags` takes these [flags of `run`](commands.md#run): " + page.Code(names...) + ".")
}

// valueRows has a row for each key with a comment. A mapping with no comment is only a group, whose keys then need their own.
func valueRows(p *page.Page, prefix string, mapping *yaml.Node) (rows [][]string) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, comment, value := prefix+pair[0].Value, commentAbove(pair[0]), pair[1]
		if comment == "" && value.Kind == yaml.MappingNode && len(value.Content) > 0 {
			rows = append(rows, valueRows(p, name+".", value)...)
			continue
		}
		value.Style |= yaml.FlowStyle
		text, err := yaml.Marshal(value)
		p.Fail(err)
		rows = append(rows, []string{page.Code(name), page.Code(string(text[:len(text)-1])), page.Prose(p.Described("the value "+name, comment))})
	}
	return rows
}

// chartFlags returns the flags that the chart's schema allows. Its other values set the rest.
func chartFlags() ([]string, error) {
	const path = "config/chart/values.schema.json"
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var schema struct {
		Properties struct {
			Flags struct{ Properties map[string]json.RawMessage }
		}
	}
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return slices.Sorted(maps.Keys(schema.Properties.Flags.Properties)), nil
}
