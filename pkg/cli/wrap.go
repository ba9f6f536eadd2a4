package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// hang is how much further than its first line the rest of a paragraph is indented.
const hang = 2

// widthOf counts the columns that a text takes on a terminal: two for a wide character, and none for a combining one.
func widthOf(text string) int { return displaywidth.String(text) }

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

var spacedWord = regexp.MustCompile(` *[^ ]+`)

// afterCommand are the words with which our sentences go on after a command, if no punctuation ends it.
// One that is missing here only keeps more of a sentence on the command's line.
var afterCommand = strings.Fields("# and for has if lists names or shows to tries works wrote")

// pieces cuts a text at the places where a line may end. Each piece has the spaces before it.
// A command is one piece, so that it can be pasted. Commands are found in the text, since many come in messages that the controller has stored.
func pieces(text string) (all []string) {
	inCommand, quoted := false, false
	for _, spaced := range spacedWord.FindAllString(text, -1) {
		word := strings.TrimLeft(spaced, " ")
		if inCommand && (quoted || !slices.Contains(afterCommand, word)) {
			all[len(all)-1] += spaced
			quoted = quoted != (strings.Count(strings.ReplaceAll(word, `\'`, ""), "'")%2 == 1)
			inCommand = quoted || !strings.ContainsAny(word[len(word)-1:], ".,;:)")
			continue
		}
		all = append(all, spaced)
		program := strings.TrimPrefix(word, "(")
		inCommand = program == "secret-courier" || program == "kubectl"
	}
	return all
}

func widestPiece(text string) (widest int) {
	for _, piece := range pieces(text) {
		widest = max(widest, widthOf(strings.TrimLeft(piece, " ")))
	}
	return widest
}

// wrap continues a line that begins with lead, and indents the lines after it. A piece that is too long for that gives up its indentation.
// If it is longer than any line, the terminal folds it, and then still copies it as one.
func wrap(lead, text string, indent, width int) (lines []string) {
	line, used := lead, widthOf(lead)
	for _, piece := range pieces(text) {
		if used+widthOf(piece) > width {
			if strings.TrimSpace(line) != "" {
				lines = append(lines, strings.TrimRight(line, " "))
			}
			piece, used = strings.TrimLeft(piece, " "), indent
			if indent+widthOf(piece) > width {
				used = 0
			}
			line = spaces(used)
		}
		line, used = line+piece, used+widthOf(piece)
	}
	return append(lines, strings.TrimRight(line, " "))
}

// wrapParagraph keeps the text's own indentation.
func wrapParagraph(text string, width int) []string {
	return wrap("", text, len(text)-len(strings.TrimLeft(text, " "))+hang, width)
}
