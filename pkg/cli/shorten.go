package cli

import (
	"slices"

	"github.com/clipperhouse/displaywidth"
)

// ellipsis marks the place where a text has been shortened.
const ellipsis = "…"

// ends is what remains of a shortened name.
type ends struct{ head, tail string }

// shortener takes the middle out of the names in one column.
type shortener struct {
	names []string
	// sharing counts the names that have the same ends, by the lengths of those in bytes. It spares comparing every name with every other.
	sharing map[[2]int]map[ends]int
}

// shorten returns what to show for each name. The ends that remain belong to no other of the names. A name that has no such ends stays whole.
func shorten(names []string, width int) map[string]string {
	s := shortener{names: slices.Compact(slices.Sorted(slices.Values(names))), sharing: map[[2]int]map[ends]int{}}
	shown := make(map[string]string, len(s.names))
	for _, name := range s.names {
		shown[name] = s.shorten(name, width)
	}
	return shown
}

func (s shortener) shorten(name string, width int) string {
	if widthOf(name) <= width {
		return name
	}
	// The end gets most of the room, since names usually share their namespace. From there the cut moves to the left, and then to the right.
	room := width - widthOf(ellipsis)
	for step := range room + 1 {
		head := room/3 - step
		if head < 0 {
			head = step
		}
		kept := ends{displaywidth.TruncateString(name, head, ""), tailOf(name, room-head)}
		if s.count(kept) == 1 {
			return kept.head + ellipsis + kept.tail
		}
	}
	return name
}

func (s shortener) count(kept ends) int {
	head, tail := len(kept.head), len(kept.tail)
	counts, known := s.sharing[[2]int{head, tail}]
	if !known {
		counts = map[ends]int{}
		for _, name := range s.names {
			if len(name) >= max(head, tail) {
				counts[ends{name[:head], name[len(name)-tail:]}]++
			}
		}
		s.sharing[[2]int{head, tail}] = counts
	}
	return counts[kept]
}

// tailOf returns the longest end of a text that fits a width, and splits no character.
func tailOf(text string, width int) string {
	excess := widthOf(text) - width
	for characters := displaywidth.StringGraphemes(text); excess > 0 && characters.Next(); {
		text, excess = text[len(characters.Value()):], excess-characters.Width()
	}
	return text
}
