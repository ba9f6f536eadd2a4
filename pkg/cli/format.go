package cli

import (
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

// format is the value of -o.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "json|yaml" }

func (f *format) Set(text string) error {
	*f = format(words.Fold(text))
	if *f != "json" && *f != "yaml" {
		return usagef("write json or yaml")
	}
	return nil
}

// tableFormat is the value of -o for a command that prints tables. With wide, the format stays empty, since that is still for people.
type tableFormat struct {
	*format
	wide bool
}

func (*tableFormat) Type() string { return "json|yaml|wide" }

func (f *tableFormat) Set(text string) error {
	if f.wide = words.Fold(text) == "wide"; f.wide {
		*f.format = ""
	} else if f.format.Set(text) != nil {
		return usagef("write json or yaml, or wide")
	}
	return nil
}

func addOutput(flags *pflag.FlagSet, f *format) {
	flags.VarP(&tableFormat{format: f}, "output", "o", "Print JSON or YAML for scripts, or with wide, every column and whole names on a narrow terminal")
}

// tableStyleOf omits nothing from a command that has no -o wide, or that changes something and so would not print the same again.
func tableStyleOf(flags *pflag.FlagSet) tableStyle {
	output := flags.Lookup("output")
	if output == nil {
		return completeTables
	}
	changes, _ := flags.GetBool("yes") // A command without the flag changes nothing.
	switch f, hasWide := output.Value.(*tableFormat); {
	case hasWide && f.wide:
		return wideTables
	case hasWide && !changes:
		return briefTables
	}
	return completeTables
}

func encode[Document any](s screen, f format, document Document) error {
	text, err := json.MarshalIndent(document, "", "  ")
	text = append(escapeControls(text), '\n')
	if err == nil && f == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		s.write(string(text))
	}
	return err
}

// escapeControls escapes the control characters that encoding/json lets through.
func escapeControls(encoded []byte) (safe []byte) {
	for _, r := range string(encoded) {
		if r != '\n' && r <= 0xffff && !unicode.IsPrint(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}
