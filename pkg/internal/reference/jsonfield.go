package main

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

// A jsonField is a field that encoding/json writes.
type jsonField struct {
	reflect.StructField
	// owner is the struct that declares it, which may be embedded in another.
	owner    reflect.Type
	key      string
	optional bool
}

func jsonFields(t reflect.Type) (all []jsonField) {
	if !isOurStruct(t) {
		return nil
	}
	for field := range t.Fields() {
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		element, _ := elementOf(field.Type)
		switch {
		case field.Anonymous && key == "":
			all = append(all, jsonFields(element)...)
		case field.IsExported() && key != "-":
			all = append(all, jsonField{StructField: field, owner: t, key: cmp.Or(key, field.Name), optional: strings.Contains(options, "omit")})
		}
	}
	return all
}

var (
	// opening matches the name with which a doc comment begins, and a verb that says nothing.
	opening = regexp.MustCompile(`^(\w+) (?:is |are |has )?`)
	// goName matches a word that may be the name of a field. One at the start of a sentence is more likely a plain word.
	goName = regexp.MustCompile(`[^.] [A-Z]\w+`)
)

// reword turns the field's comment, such as "Since is when Reason changed", into "when `reason` changed".
// It adds no capital, since the first word may be a value.
func (f jsonField) reword(comment string) string {
	if start := opening.FindStringSubmatch(comment); start != nil && start[1] == f.Name {
		comment = comment[len(start[0]):]
	}
	keys := map[string]string{}
	for _, sibling := range jsonFields(f.owner) {
		keys[sibling.Name] = page.Code(sibling.key)
	}
	delete(keys, f.Name)
	return goName.ReplaceAllStringFunc(comment, func(match string) string {
		before, name, _ := strings.Cut(match, " ")
		return before + " " + cmp.Or(keys[name], name)
	})
}
