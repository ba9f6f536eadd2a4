package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readYAML returns the documents of a file, of which there is at least one, with their comments.
func readYAML(path string) (documents []*yaml.Node, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) && len(documents) > 0 {
			return documents, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		documents = append(documents, document.Content...)
	}
}

// commentAbove returns a node's comment as one line. It leaves out an example at the end, which would not fit in a table.
func commentAbove(node *yaml.Node) string {
	var words []string
	for line := range strings.Lines(node.HeadComment) {
		words = append(words, strings.Fields(strings.TrimPrefix(line, "#"))...)
	}
	text, _, _ := strings.Cut(strings.Join(words, " "), " For example:")
	return text
}
