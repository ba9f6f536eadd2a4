// Package comments reads the doc comments of a Go package, which are lost when it is compiled.
package comments

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// A Constant is a constant at the top level of a package.
type Constant struct {
	Name string
	// Type is the name of its type, if the declaration gives one from the same package.
	Type string
	// Value is empty unless the constant is written as one literal.
	Value string
	Doc   string
	// Group is the comment above the parentheses that it stands in, if any.
	Group string
}

// A Package has the comments of a package's declarations.
type Package struct {
	// Constants are in the order of the source.
	Constants []Constant
	docs      map[string]string
}

// Doc returns the comment of a constant, variable or type, or that of a field if name is like "Type.Field".
func (p *Package) Doc(name string) string {
	return p.docs[name]
}

// Read parses the package in a directory, without its tests. It checks no types, which would take many seconds.
func Read(directory string) (*Package, error) {
	paths, err := filepath.Glob(filepath.Join(directory, "*.go"))
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no Go files; run this in the repository's root", directory)
	}
	p := &Package{docs: map[string]string{}}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok {
				p.addGroup(group)
			}
		}
	}
	return p, nil
}

func (p *Package) addGroup(group *ast.GenDecl) {
	// The comment above parentheses is about the whole group, and describes none of its members.
	var own *ast.CommentGroup
	if !group.Lparen.IsValid() {
		own = group.Doc
	}
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			p.addType(spec, text(cmp.Or(spec.Doc, own, spec.Comment)))
		case *ast.ValueSpec:
			p.addValues(group, spec, text(cmp.Or(spec.Doc, own, spec.Comment)))
		}
	}
}

func (p *Package) addType(spec *ast.TypeSpec, doc string) {
	p.docs[spec.Name.Name] = doc
	if structure, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				p.docs[spec.Name.Name+"."+name.Name] = text(cmp.Or(field.Doc, field.Comment))
			}
		}
	}
}

func (p *Package) addValues(group *ast.GenDecl, spec *ast.ValueSpec, doc string) {
	for i, name := range spec.Names {
		p.docs[name.Name] = doc
		if group.Tok != token.CONST {
			continue
		}
		constant := Constant{Name: name.Name, Doc: doc}
		if group.Lparen.IsValid() {
			constant.Group = text(group.Doc)
		}
		if typeName, ok := spec.Type.(*ast.Ident); ok {
			constant.Type = typeName.Name
		}
		if i < len(spec.Values) {
			constant.Value = literal(spec.Values[i])
		}
		p.Constants = append(p.Constants, constant)
	}
}

func literal(expression ast.Expr) string {
	basic, ok := expression.(*ast.BasicLit)
	if !ok {
		return ""
	}
	if unquoted, err := strconv.Unquote(basic.Value); err == nil {
		return unquoted
	}
	return basic.Value
}

// text returns a comment as one line, without the markers that are meant for controller-gen.
func text(comment *ast.CommentGroup) string {
	var words []string
	for line := range strings.Lines(comment.Text()) {
		if !strings.HasPrefix(line, "+") {
			words = append(words, strings.Fields(line)...)
		}
	}
	return strings.Join(words, " ")
}
