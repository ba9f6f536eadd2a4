package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// screen is the only way by which commands write. It escapes control characters, so that a name or a message that somebody else chose cannot steer the terminal.
type screen struct {
	out      io.Writer
	coloured bool
	// columns is asked each time, since a window may be resized. It is nil unless this is a terminal.
	columns func() int
	tables  tableStyle
	// progress, unless nil, is erased before each write.
	progress *progress
}

// tableStyle says what becomes of a table that is wider than the terminal.
type tableStyle int

const (
	// completeTables are wrapped, and lose nothing.
	completeTables tableStyle = iota
	// briefTables may leave columns and the middle of names to -o wide.
	briefTables
	// wideTables have each row on one line, however long.
	wideTables
)

// usualWidth is assumed for a terminal that does not tell its own.
const usualWidth = 80

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	bold   colour = "1"
)

func newScreen(out io.Writer) screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return screen{out: out}
	}
	return screen{out: out, coloured: os.Getenv("NO_COLOR") == "", columns: func() int {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
		return usualWidth
	}}
}

// width is 0 unless this is a terminal.
func (s screen) width() int {
	if s.columns == nil {
		return 0
	}
	return s.columns()
}

// printable escapes every character that a terminal would act on.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// write does not escape its text. It ignores errors, since there is nowhere left to report them.
func (s screen) write(text string) {
	write := func() { _, _ = io.WriteString(s.out, text) }
	if s.progress == nil {
		write()
	} else {
		s.progress.interrupt(write)
	}
}

func (s screen) writeLines(lines []string) { s.write(strings.Join(lines, "\n") + "\n") }

// line prints a paragraph, which on a terminal is wrapped between words.
func (s screen) line(format string, args ...any) {
	s.writeLines(s.paragraph(fmt.Sprintf(format, args...)))
}

func (s screen) paragraph(text string) []string {
	text = printable(text)
	if width := s.width(); width > 0 && widthOf(text) > width {
		return wrapParagraph(text, width)
	}
	return []string{text}
}

func printNotes(out screen, notes []string) {
	for _, note := range notes {
		out.line("warning: %s", note)
	}
}

func (s screen) paint(c cell) string {
	if !s.coloured || c.colour == "" {
		return c.text
	}
	return "\x1b[" + string(c.colour) + "m" + c.text + "\x1b[0m"
}
