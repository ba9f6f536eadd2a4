package cli

import "slices"

// role says what may become of a column when its table is wider than the terminal.
type role int

const (
	// fact says what is wrong with a row, and is always shown whole.
	fact role = iota
	// identity says what a row is about. It is shortened only when nothing else helps.
	identity
	// phrase is wrapped within its column.
	phrase
	// remark is wrapped within its column if there is room, and otherwise goes beneath its row.
	remark
	// useful is left to -o wide if there is no room.
	useful
	// extra is like useful, but gets only the room that all others leave.
	extra
)

const (
	// gap is the space between two columns.
	gap = 2
	// Below these widths, a column would be harder to read than the table's other forms.
	narrowestIdentity = 14
	narrowestPhrase   = 16
	narrowestRemark   = 40
)

// layout has the width of each column of a table. It is 0 for one that is left out, or that goes beneath its row.
type layout []int

func (l layout) width() int {
	sum := -gap
	for _, width := range l {
		if width > 0 {
			sum += width + gap
		}
	}
	return sum
}

// natural returns the layout that shows every cell on one line.
func (t table) natural(measure func(string) int) layout {
	widths := make(layout, len(t.headings))
	for i, h := range t.headings {
		widths[i] = max(1, measure(h.text))
		for _, row := range t.rows {
			widths[i] = max(widths[i], measure(row[i].text))
		}
	}
	return widths
}

// fit returns nil if the table cannot have columns in this width. Only if mayOmit is set does it leave out columns, or shorten names.
func (t table) fit(width int, mayOmit bool) layout {
	natural := t.natural(widthOf)
	if natural.width() <= width {
		return natural
	}
	widths, unbroken := slices.Clone(natural), t.natural(widestPiece)
	narrowest := func(i, readable int) int {
		return min(natural[i], max(readable, unbroken[i], widthOf(t.headings[i].text)))
	}
	for i, h := range t.headings {
		switch {
		case t.isBlank(i):
			widths[i] = 0
		case h.role == phrase:
			widths[i] = narrowest(i, narrowestPhrase)
		case h.role == remark, mayOmit && (h.role == useful || h.role == extra):
			widths[i] = 0
		}
	}
	if widths.width() > width {
		if !mayOmit {
			return nil
		}
		return t.narrowIdentities(widths, width)
	}
	for _, next := range []role{useful, phrase, extra, remark} {
		for i, h := range t.headings {
			if h.role != next || t.isBlank(i) {
				continue
			}
			room, least := width-widths.width(), natural[i]
			if next == remark {
				least = narrowest(i, narrowestRemark)
			}
			if widths[i] > 0 {
				widths[i] = min(natural[i], widths[i]+room)
			} else if least <= room-gap {
				widths[i] = min(natural[i], room-gap)
			}
		}
	}
	return widths
}

// narrowIdentities takes from the widest columns of names until the table fits. It returns nil if they cannot give enough.
func (t table) narrowIdentities(widths layout, width int) layout {
	for limit := width; limit >= narrowestIdentity; limit-- {
		narrower := slices.Clone(widths)
		for i, h := range t.headings {
			if h.role == identity {
				narrower[i] = min(widths[i], max(limit, widthOf(h.text)))
			}
		}
		// Names that are much alike may need more than they were given, so the sum is checked again.
		for i := range narrower {
			if narrower[i] < widths[i] && narrower.width() <= width {
				for _, shown := range shorten(t.texts(i), narrower[i]) {
					narrower[i] = max(narrower[i], widthOf(shown))
				}
			}
		}
		if narrower.width() <= width {
			return narrower
		}
	}
	return nil
}
