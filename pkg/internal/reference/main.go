// Command reference writes the pages of docs/reference from the code. hack/update.sh runs it in the repository's root.
//
// It lives here because it reads the product's internal packages. The product does not import it.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

const directory = "docs/reference"

// pages has the function that writes each page, by the name of the page's file.
var pages = map[string]func(*page.Page){
	"annotations.md": writeAnnotations,
	"chart.md":       writeChart,
	"commands.md":    writeCommands,
	"limits.md":      writeLimits,
	"metrics.md":     writeMetrics,
	"reasons.md":     writeReasons,
	"rights.md":      writeRights,
	"status.md":      writeStatus,
}

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// generate goes on after a page that fails, so that one run names everything that lacks a description.
func generate() error {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	var failures []error
	for name, write := range pages {
		p := page.New()
		write(p)
		text, err := p.Markdown()
		if err == nil {
			err = os.WriteFile(filepath.Join(directory, name), text, 0o644)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s/%s: %w", directory, name, err))
		}
	}
	return errors.Join(failures...)
}
