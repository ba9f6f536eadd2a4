package page

import (
	"regexp"
	"strings"
)

// notProse matches a span of code, a page of the manual, a command line, a flag, or a character that Markdown would take for its own.
var notProse = regexp.MustCompile("`[^`]*`" + `|docs/[\w/-]+\.md|secret-courier [a-z-]+(?: (?:--?[\w=-]+|[A-Z]{2,}))*|\B--[a-z][\w-]*(?:=[\w-]+)?|[*<]`)

// Prose turns plain text, such as a comment or a flag's help, into Markdown for a page of the reference.
func Prose(text string) string {
	return notProse.ReplaceAllStringFunc(text, func(match string) string {
		switch match[0] {
		case '`':
			return match
		case '-', 's':
			return Code(match)
		case '*', '<':
			return `\` + match
		}
		return "[" + match + "](../" + strings.TrimPrefix(match, "docs/") + ")"
	})
}
