package cli

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// cell is the text of one cell of a table, and its colour if it has one.
type cell struct {
	text   string
	colour colour
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = text
	}
	return row
}

// heading is the title of a column, and what may become of that on a narrow terminal.
type heading struct {
	text string
	role role
}

// column describes one column of a table whose rows are values of type Row.
type column[Row any] struct {
	heading string
	role    role
	cell    func(Row) cell
	// hidden leaves out a column that would say nothing about these rows.
	hidden bool
}

type table struct {
	headings []heading
	rows     [][]cell
	// omitted names what -o wide would show, and this table does not.
	omitted []string
}

// newTable escapes the text of the headings and cells.
func newTable(headings []heading, rows [][]cell) table {
	for i := range headings {
		headings[i].text = printable(headings[i].text)
		for _, row := range rows {
			row[i].text = printable(row[i].text)
		}
	}
	return table{headings: headings, rows: rows}
}

func tableOf[Row any](columns []column[Row], rows []Row) table {
	var headings []heading
	all := make([][]cell, len(rows))
	for _, c := range columns {
		if c.hidden {
			continue
		}
		headings = append(headings, heading{c.heading, c.role})
		for i, row := range rows {
			all[i] = append(all[i], c.cell(row))
		}
	}
	return newTable(headings, all)
}

func (t table) texts(column int) []string {
	texts := make([]string, len(t.rows))
	for i, row := range t.rows {
		texts[i] = row[column].text
	}
	return texts
}

// says reports whether a cell's text is more than a placeholder.
func says(text string) bool { return text != "" && text != "-" }

func (t table) isBlank(column int) bool { return !slices.ContainsFunc(t.texts(column), says) }

func printColumns[Row any](out screen, columns []column[Row], rows []Row) {
	out.printTable(tableOf(columns, rows))
}

func (s screen) table(headings []heading, rows [][]cell) { s.printTable(newTable(headings, rows)) }

// fitsWhole reports whether every row of a table would be printed on one line.
func (s screen) fitsWhole(t table) bool {
	width := s.width()
	return width == 0 || s.tables == wideTables || t.natural(widthOf).width() <= width
}

// printTable aligns the columns by itself, since text/tabwriter would count the codes of colours as width.
func (s screen) printTable(t table) {
	width, measure := s.width(), widthOf
	var widths layout
	switch {
	case width == 0:
		// Scripts may cut these lines at a count of characters, whatever a terminal would make of those.
		measure = utf8.RuneCountInString
		widths = t.natural(measure)
	case s.tables == wideTables:
		widths = t.natural(measure)
	default:
		widths = t.fit(width, s.tables == briefTables)
	}
	if widths == nil {
		s.writeLines(s.drawStacked(t, width))
	} else {
		t.abridge(widths, measure)
		s.writeLines(s.drawColumns(t, widths, measure, width))
	}
	if len(t.omitted) > 0 {
		s.line("(-o wide adds %s)", strings.Join(t.omitted, ", "))
	}
}

// abridge shortens the names that are wider than their column, and notes all that a layout omits.
func (t *table) abridge(widths layout, measure func(string) int) {
	natural, shortened := t.natural(measure), false
	for i, h := range t.headings {
		switch {
		case widths[i] == 0 && h.role != remark && !t.isBlank(i):
			t.omitted = append(t.omitted, h.text)
		case widths[i] > 0 && widths[i] < natural[i] && h.role == identity:
			shown := shorten(t.texts(i), widths[i])
			for _, row := range t.rows {
				row[i].text = shown[row[i].text]
			}
			shortened = true
		}
	}
	if shortened {
		t.omitted = append(t.omitted, "whole names")
	}
}
