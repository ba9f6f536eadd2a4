package cli

import "strings"

// drawColumns returns the lines of a table in a layout.
func (s screen) drawColumns(t table, widths layout, measure func(string) int, width int) []string {
	titles := make([]cell, len(t.headings))
	for i, h := range t.headings {
		titles[i] = cell{h.text, bold}
	}
	lines := s.drawRow(titles, widths, measure)
	for _, row := range t.rows {
		lines = append(lines, s.drawRow(row, widths, measure)...)
		for i, h := range t.headings {
			if h.role != remark || widths[i] > 0 || !says(row[i].text) {
				continue
			}
			lead := spaces(hang)
			if h.text != "MESSAGE" {
				lead += strings.ToLower(h.text) + ": "
			}
			for _, line := range wrap(lead, row[i].text, hang, width) {
				lines = append(lines, s.paint(cell{line, row[i].colour}))
			}
		}
	}
	return lines
}

// drawRow returns as many lines as the row's tallest cell needs.
func (s screen) drawRow(row []cell, widths layout, measure func(string) int) []string {
	var lines []string
	start := 0
	for i, c := range row {
		if widths[i] == 0 {
			continue
		}
		parts := []string{c.text}
		if measure(c.text) > widths[i] {
			parts = wrap("", c.text, 0, widths[i])
		}
		for len(lines) < len(parts) {
			lines = append(lines, spaces(start))
		}
		for n := range lines {
			part := ""
			if n < len(parts) {
				part = parts[n]
				lines[n] += s.paint(cell{part, c.colour})
			}
			lines[n] += spaces(widths[i] - measure(part) + gap)
		}
		start += widths[i] + gap
	}
	for n := range lines {
		lines[n] = strings.TrimRight(lines[n], " ")
	}
	return lines
}

// drawStacked gives each cell a line of its own, for a table that cannot have columns.
func (s screen) drawStacked(t table, width int) (lines []string) {
	indent := 0
	for _, h := range t.headings {
		indent = max(indent, widthOf(h.text)+gap)
	}
	for n, row := range t.rows {
		if n > 0 {
			lines = append(lines, "")
		}
		for i, h := range t.headings {
			if !says(row[i].text) {
				continue
			}
			for at, line := range wrap(h.text+spaces(indent-widthOf(h.text)), row[i].text, indent, width) {
				title := ""
				if at == 0 {
					title, line = s.paint(cell{h.text, bold}), strings.TrimPrefix(line, h.text)
				}
				lines = append(lines, title+s.paint(cell{line, row[i].colour}))
			}
		}
	}
	return lines
}
