package model

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
)

// ChangeTimes is the part of a copy's stamp that says when its keys last changed, by the controller's clock. A repair is no change.
//
// Its text has entries that are joined by commas. The first is the time of the last change of any key. The entry "first" follows if that
// was the copy's first delivery. Each key that did not change then follows as key=time, with no time if that is not known.
// It is empty if the data has not changed since a release that recorded no times, or since the Secret was adopted.
type ChangeTimes string

const (
	firstDelivery = "first"
	// maxChangeTimes bounds the text. Past it, every key counts as changed with any.
	maxChangeTimes = 16 << 10
)

// FormatTime writes a time as stamps have it.
func FormatTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// parseTime returns zero for a text that is empty or damaged.
func parseTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text)
	return at
}

// FirstDelivered returns the times of a copy that fills an empty target.
func FirstDelivered(now time.Time) ChangeTimes {
	return ChangeTimes(FormatTime(now) + "," + firstDelivery)
}

// After returns the times once a copy's data has changed from before to after. If no times are
// recorded, the keys that stay get deliveredAt from the same stamp, which is no earlier than their last change.
func (t ChangeTimes) After(before, after content.Digest, deliveredAt string, now time.Time) ChangeTimes {
	last, earlier := t.parse()
	if t == "" {
		last = deliveredAt
	}
	entries, old := []string{FormatTime(now)}, sets.New(before...)
	for _, entry := range after {
		at, isEarlier := earlier[entry.Key]
		if !isEarlier {
			at = last
		}
		if old.Has(entry) {
			entries = append(entries, entry.Key+"="+at)
		}
	}
	if text := strings.Join(entries, ","); len(text) <= maxChangeTimes {
		return ChangeTimes(text)
	}
	return ChangeTimes(entries[0])
}

// MovedTo returns the times with another for the last change.
func (t ChangeTimes) MovedTo(now time.Time) ChangeTimes {
	last, _, _ := strings.Cut(string(t), ",")
	return ChangeTimes(FormatTime(now)) + t[len(last):]
}

func (t ChangeTimes) parse() (last string, earlier map[string]string) {
	last, rest, _ := strings.Cut(string(t), ",")
	for entry := range strings.SplitSeq(rest, ",") {
		if key, at, isKey := strings.Cut(entry, "="); isKey {
			lazymap.Put(&earlier, key, at)
		}
	}
	return last, earlier
}

// Last returns when any key last changed, or zero if that is not known. isFirst is set if that was the first delivery.
func (t ChangeTimes) Last() (at time.Time, isFirst bool) {
	last, rest, _ := strings.Cut(string(t), ",")
	return parseTime(last), rest == firstDelivery
}

// Earlier returns the keys that did not change with the last change, each with its own time. That is zero if it is not known.
func (t ChangeTimes) Earlier() (times map[string]time.Time) {
	_, earlier := t.parse()
	for key, at := range earlier {
		lazymap.Put(&times, key, parseTime(at))
	}
	return times
}

// Delivered returns DeliveredAt, or zero.
func (s *Stamp) Delivered() time.Time { return parseTime(s.DeliveredAt) }
