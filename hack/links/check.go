package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// A link is a destination, and the offset in its file at which it is written.
type link struct {
	destination string
	offset      int
}

// A file has the links that lead from it, and the anchors that lead into it.
type file struct {
	name    string
	content []byte
	links   []link
	// anchors is nil unless the file is Markdown.
	anchors map[string]bool
}

// tree has each file by its path, and nil for each directory. It is asked in place of the disk, which may ignore case, and has files that git does not.
type tree map[string]*file

// check returns a line for each link in the named files that leads nowhere.
func check(root fs.FS, names []string) ([]string, error) {
	var files []*file
	known := tree{".": nil}
	for _, name := range names {
		info, err := fs.Stat(root, name)
		// Git also lists a file whose deletion is not staged yet, and a symbolic link to a directory.
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
			continue
		}
		content, err := fs.ReadFile(root, name)
		if err != nil {
			return nil, err
		}
		f := &file{name: name, content: content}
		if path.Ext(name) == ".md" {
			f.links, f.anchors = parseMarkdown(content)
		} else {
			f.links = mentions(content)
		}
		files, known[name] = append(files, f), f
		for directory := path.Dir(name); directory != "."; directory = path.Dir(directory) {
			known[directory] = nil
		}
	}
	var problems []string
	for _, f := range files {
		for _, l := range f.links {
			if err := known.follow(f.name, l.destination); err != nil {
				line := 1 + bytes.Count(f.content[:l.offset], []byte("\n"))
				problems = append(problems, fmt.Sprintf("%s:%d: %s: %v", f.name, line, l.destination, err))
			}
		}
	}
	return problems, nil
}

// follow says why a destination in the named file leads nowhere. As on GitHub, a leading slash stands for the repository's root.
func (t tree) follow(from, destination string) error {
	address, err := url.Parse(destination)
	if err != nil || address.Scheme != "" || address.Host != "" {
		return err
	}
	name := from
	if path.IsAbs(address.Path) {
		name = path.Join(".", address.Path)
	} else if address.Path != "" {
		name = path.Join(path.Dir(from), address.Path)
	}
	target, found := t[name]
	if !found {
		return errors.New("there is no such file")
	}
	if target != nil && target.anchors != nil && address.Fragment != "" && !target.anchors[address.Fragment] {
		return errors.New("there is no such heading")
	}
	return nil
}

// mention matches the path of a page of the manual, and before that the rest of the address that it may be a part of.
var mention = regexp.MustCompile(`(https?://\S*/)?\b(docs/[\w/-]+\.md(?:#[\w-]+)?)`)

// mentions finds the pages that code, comments and messages name.
func mentions(content []byte) (links []link) {
	if !bytes.Contains(content, []byte("docs/")) {
		return nil
	}
	for _, at := range mention.FindAllSubmatchIndex(content, -1) {
		// Other projects have a directory of that name too.
		if site := string(content[at[0]:at[4]]); site == "" || strings.Contains(site, "/secret-courier/") {
			links = append(links, link{destination: "/" + string(content[at[4]:at[5]]), offset: at[4]})
		}
	}
	return links
}
