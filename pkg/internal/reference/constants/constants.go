// Package constants works out the values of the product's constants from its source, also of those that are not exported.
package constants

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"time"
)

const module = "github.com/secret-courier/secret-courier/"

// A Reader reads each package once. It must be used in the repository's root.
type Reader struct {
	files    *token.FileSet
	packages map[string]*types.Package
}

// NewReader returns a Reader that has read nothing yet.
func NewReader() *Reader {
	return &Reader{files: token.NewFileSet(), packages: map[string]*types.Package{"time": unitsOfTime()}}
}

// Lookup returns a constant at the top level of the package in a directory.
func (r *Reader) Lookup(directory, name string) (*types.Const, error) {
	checked, err := r.Import(module + directory)
	if err != nil {
		return nil, err
	}
	found, ok := checked.Scope().Lookup(name).(*types.Const)
	if !ok {
		return nil, fmt.Errorf("%s has no constant %s; if that has moved, name its new place", directory, name)
	}
	if found.Val().Kind() == constant.Unknown {
		return nil, fmt.Errorf("%s in %s depends on another module, which is not read; spell out its value", name, directory)
	}
	return found, nil
}

// Import implements types.Importer. It refuses other modules and the standard library, since checking those would take many seconds.
func (r *Reader) Import(path string) (*types.Package, error) {
	if known := r.packages[path]; known != nil {
		return known, nil
	}
	directory, ours := strings.CutPrefix(path, module)
	if !ours {
		return nil, fmt.Errorf("%s is not one of our packages", path)
	}
	files, err := r.parse(directory)
	if err != nil {
		return nil, err
	}
	// Whatever uses a refused import is an error. A constant that does so has an unknown value, which Lookup reports.
	config := types.Config{Importer: r, IgnoreFuncBodies: true, Error: func(error) {}}
	r.packages[path], _ = config.Check(path, r.files, files, nil)
	return r.packages[path], nil
}

func (r *Reader) parse(directory string) ([]*ast.File, error) {
	paths, err := filepath.Glob(filepath.Join(directory, "*.go"))
	if err != nil {
		return nil, err
	}
	var files []*ast.File
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(r.files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// unitsOfTime returns as much of package time as a constant can use.
func unitsOfTime() *types.Package {
	units := types.NewPackage("time", "time")
	duration := types.NewNamed(types.NewTypeName(token.NoPos, units, "Duration", nil), types.Typ[types.Int64], nil)
	units.Scope().Insert(duration.Obj())
	for name, unit := range map[string]time.Duration{"Millisecond": time.Millisecond, "Second": time.Second, "Minute": time.Minute, "Hour": time.Hour} {
		units.Scope().Insert(types.NewConst(token.NoPos, units, name, duration, constant.MakeInt64(int64(unit))))
	}
	units.MarkComplete()
	return units
}
