// Package words has the phrases that the messages of several commands share.
package words

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// Duration writes a time span in the largest unit of which it has at least two, rounded down: "90 minutes".
func Duration(d time.Duration) string {
	switch {
	case d >= 2*Day:
		return fmt.Sprintf("%d days", d/Day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	}
	// The hub's clock may be ahead of ours.
	return Count(int(max(d, 0)/time.Second), "second", "seconds")
}

// Count writes a number with its noun: "1 copy", "2 copies".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

// FirstOf joins up to limit names, and counts the others: "a, b and 3 more".
func FirstOf(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// ReasonCounts writes how many targets or clusters have each reason, the most urgent reason first.
func ReasonCounts(reasons map[api.Reason]int) string {
	var parts []string
	for _, reason := range slices.SortedFunc(maps.Keys(reasons), model.ByUrgency) {
		if reasons[reason] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", reasons[reason], reason))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// NonEmpty returns the texts that are not empty.
func NonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// Fold trims a name that somebody has typed, and puts it in lower case, as names on the hub are.
func Fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// ForbiddenNamespaces returns a sentence for each namespace that the controller is to watch, and may not read.
func ForbiddenNamespaces(scope model.Scope) (notes []string) {
	for _, namespace := range slices.Sorted(maps.Keys(scope.Forbidden)) {
		notes = append(notes, scope.WhyUnread(namespace))
	}
	return notes
}

// UnknownKinds returns a sentence for each kind of cluster that somebody cannot list. Who is "you" or "the controller".
func UnknownKinds(who string, unknown map[string]string) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		notes = append(notes, fmt.Sprintf("%s cannot list clusters of the kind %s: %s", who, name, unknown[name]))
	}
	return notes
}

var plainWord = regexp.MustCompile(`^[\w./:@-]+$`)

// ShellWord quotes a cluster's name so that it can be pasted into a shell. The name of an Argo CD cluster may be any text.
func ShellWord(cluster string) string {
	if plainWord.MatchString(cluster) {
		return cluster
	}
	return "'" + strings.ReplaceAll(cluster, "'", `'\''`) + "'"
}

// ClusterStatusCommand returns the command line that shows what a cluster holds.
func ClusterStatusCommand(cluster string) string {
	return "secret-courier status --cluster " + ShellWord(cluster)
}
