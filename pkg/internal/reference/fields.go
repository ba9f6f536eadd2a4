package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/comments"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

const module = "github.com/secret-courier/secret-courier/"

// fields writes tables of the JSON forms of structs. One that is used once is spelt out where it is used, and any other gets a table of its own.
type fields struct {
	page *page.Page
	// links lead to the types that the caller describes.
	links    map[reflect.Type]string
	uses     map[reflect.Type]int
	shared   []reflect.Type
	packages map[string]*comments.Package
}

func newFields(p *page.Page, links map[reflect.Type]string) *fields {
	return &fields{page: p, links: links, uses: map[reflect.Type]int{}, packages: map[string]*comments.Package{}}
}

// count notes the structs that a type uses. Call it for every type before the first table is written.
func (f *fields) count(t reflect.Type) {
	if f.uses[t]++; f.uses[t] > 1 {
		return
	}
	for _, field := range jsonFields(t) {
		if element, _ := elementOf(field.Type); isOurStruct(element) {
			f.count(element)
		}
	}
}

func (f *fields) table(t reflect.Type) {
	f.page.Table([]string{"Field", "Type", "Meaning"}, f.rows(t, ""))
}

// sharedTables describes the types that the tables so far link to, and those that these link to in turn.
func (f *fields) sharedTables() {
	for i := 0; i < len(f.shared); i++ {
		f.page.Heading(3, f.shared[i].Name())
		f.table(f.shared[i])
	}
}

func (f *fields) rows(t reflect.Type, prefix string) (rows [][]string) {
	for _, field := range jsonFields(t) {
		element, steps := elementOf(field.Type)
		path := prefix + field.key + steps
		name := page.Code(path)
		if field.optional {
			name += "?"
		}
		meaning := f.page.Described(field.owner.String()+"."+field.Name, f.doc(field.owner, "."+field.Name))
		rows = append(rows, []string{name, f.typeName(element), page.Prose(field.reword(meaning))})
		if f.speltOut(element) {
			rows = append(rows, f.rows(element, path+".")...)
		}
	}
	return rows
}

func (f *fields) speltOut(t reflect.Type) bool {
	return isOurStruct(t) && f.uses[t] == 1 && f.links[t] == ""
}

func (f *fields) typeName(t reflect.Type) string {
	switch {
	case f.links[t] != "":
		return f.links[t]
	case f.speltOut(t):
		return "object"
	case isOurStruct(t):
		if !slices.Contains(f.shared, t) {
			f.shared = append(f.shared, t)
		}
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	case t.Kind() == reflect.Struct:
		// This is a Time or a Condition, as Kubernetes has them.
		return strings.ToLower(t.Name())
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		f.page.Fail(fmt.Errorf("%s has a JSON form of its own; name it in typeName", t))
	}
	return t.Kind().String()
}

// doc returns the comment of a type, or of a field if member is like ".Name".
func (f *fields) doc(t reflect.Type, member string) string {
	directory := strings.TrimPrefix(t.PkgPath(), module)
	if f.packages[directory] == nil {
		read, err := comments.Read(directory)
		if f.page.Fail(err) {
			return ""
		}
		f.packages[directory] = read
	}
	return f.packages[directory].Doc(t.Name() + member)
}

func isOurStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && strings.HasPrefix(t.PkgPath(), module)
}

// elementOf returns what a list, map or pointer holds in the end, and the steps of a path that lead there.
func elementOf(t reflect.Type) (_ reflect.Type, steps string) {
	for ; ; t = t.Elem() {
		switch t.Kind() {
		case reflect.Pointer:
		case reflect.Slice:
			steps += "[]"
		case reflect.Map:
			steps += ".KEY"
		default:
			return t, steps
		}
	}
}
