package manifest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReadFiles returns the manifests in some files and directories, of which - is standard input. It fails if they have nothing to plan for.
func ReadFiles(names []string, stdin io.Reader) ([]*Manifest, error) {
	change, err := ReadChange(names, nil, stdin)
	return change.After, err
}

// ReadChange returns the manifests after a change and before it. It fails if neither have anything to plan for.
func ReadChange(after, before []string, stdin io.Reader) (change Change, err error) {
	if change.After, err = readAll("-f", after, stdin); err != nil {
		return Change{}, err
	}
	if change.Before, err = readAll("--base", before, stdin); err != nil {
		return Change{}, err
	}
	change.HasBase = len(before) > 0
	change.After, change.CustomAfter = splitCustom(change.After)
	change.Before, change.CustomBefore = splitCustom(change.Before)
	if len(after) > 0 && !slices.ContainsFunc(change.All(), (*Manifest).concernsUs) {
		return Change{}, ErrNothingToPlan
	}
	return change, nil
}

func readAll(flag string, names []string, stdin io.Reader) (manifests []*Manifest, _ error) {
	for _, name := range names {
		files, err := filesAt(name)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", flag, name, err)
		}
		for _, file := range files {
			found, err := readFile(file, stdin)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", flag, file, err)
			}
			for _, m := range found {
				m.File = file
			}
			manifests = append(manifests, found...)
		}
	}
	return manifests, nil
}

// filesAt returns a name itself or, if that is a directory's, the YAML and JSON files at any depth in it.
// It leaves out what is hidden, such as .git, and follows no link to a directory, which could lead in a circle.
func filesAt(name string) (files []string, _ error) {
	if info, err := os.Stat(name); name == "-" || err != nil || !info.IsDir() {
		return []string{name}, nil //nolint:nilerr // Opening the file reports the error.
	}
	err := fs.WalkDir(os.DirFS(name), ".", func(inside string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || inside == ".":
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || entry.IsDir():
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(inside))):
			files = append(files, filepath.Join(name, inside))
		case entry.Type() == fs.ModeSymlink:
			// Leaving its files out in silence would pass them unchecked, or plan them as deleted.
			if target, err := os.Stat(filepath.Join(name, inside)); err == nil && target.IsDir() {
				return fmt.Errorf("%s is a link to a directory, which is not followed; name the directories one by one", inside)
			}
		}
		return nil
	})
	return files, err
}

func readFile(name string, stdin io.Reader) ([]*Manifest, error) {
	if name == "-" {
		return readManifests(stdin, maxFileSize)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readManifests(file, maxFileSize)
}
