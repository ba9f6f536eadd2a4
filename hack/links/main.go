// Command links checks the links between the repository's files. It runs in the repository's root, and uses no network.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

func main() {
	// New files count too, so that a page is checked before its first commit.
	listing, err := exec.Command("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		fmt.Fprintf(os.Stderr, "The files could not be listed (%v). Run this in a git checkout.\n", err)
		os.Exit(1)
	}
	problems, err := check(os.DirFS("."), strings.FieldsFunc(string(listing), func(r rune) bool { return r == 0 }))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if len(problems) > 0 {
		fmt.Fprintf(os.Stderr, "%s\nThese links lead nowhere. Correct or remove them.\n", strings.Join(problems, "\n"))
		os.Exit(1)
	}
}
