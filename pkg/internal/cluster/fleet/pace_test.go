package fleet

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
)

// answerAll answers a source's writes round by round, each round after the time that a server would take for so many at once. It returns the last round's size.
func (f *fixture) answerAll(rounds int, takes func(open int) time.Duration) int {
	for range rounds {
		open := f.Open("east create *")
		time.Sleep(takes(len(open)))
		for _, name := range open {
			accept(f.Take(name))
		}
	}
	return len(f.Open("east create *"))
}

func TestThePaceFollowsTheServersAnswers(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		f.update(east, fixtures.Source("wide", "1", f.withNamespaces(400)))
		distant := func(int) time.Duration { return 50 * time.Millisecond }
		f.Expect(f.answerAll(6, distant)).To(Equal(parallelPerSource))
		busy := func(open int) time.Duration { return time.Duration(open) * 50 * time.Millisecond }
		f.Expect(f.answerAll(6, busy)).To(BeNumerically("<=", firstWindow))
		f.Expect(f.answerAll(8, distant)).To(Equal(parallelPerSource))
	})
}

func TestA429HalvesTheWritesOfAllSourcesTogether(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		f.update(east, sources("many", 4*parallelJobs)...)
		open := f.Open("east create *")
		f.Expect(open).To(HaveLen(parallelJobs))
		// The second is about the same round, and so cuts nothing more.
		f.Take(open[0]).Refuse(http.StatusTooManyRequests)
		f.Take(open[1]).Refuse(http.StatusTooManyRequests)
		for _, name := range open[2:] {
			accept(f.Take(name))
		}
		f.Expect(len(f.Open("east create *"))).To(BeNumerically("~", parallelJobs/2, 2))
	})
}

func TestAfterA429ThePaceRisesWithTimeAndNotWithAnswers(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		f.update(east, sources("many", 10*parallelJobs)...)
		f.Take("east create *").Refuse(http.StatusTooManyRequests)
		acceptRound := func() {
			for _, name := range f.Open("east create *") {
				accept(f.Take(name))
			}
		}
		for range 5 {
			acceptRound()
		}
		f.Expect(f.Open("east create *")).To(HaveLen(parallelJobs / 2))
	})
	cutAt := time.Now()
	cut := pace{ceiling: sparePlaces, cutAt: cutAt}
	for after, want := range map[time.Duration]int{0: sparePlaces, 3 * recoveryStep: sparePlaces + 3, time.Hour: parallelJobs} {
		if got := cut.limit(cutAt.Add(after)); got != want {
			t.Errorf("after %s: got %d, want %d", after, got, want)
		}
	}
}

func TestSlowAnswersLimitManySourcesTogether(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		f.update(east, sources("many", 10*parallelJobs)...)
		f.answerAll(1, func(int) time.Duration { return time.Millisecond })
		busy := func(open int) time.Duration { return time.Duration(open) * 5 * time.Millisecond }
		f.Expect(f.answerAll(4, busy)).To(BeNumerically("<=", firstWindow+sparePlaces))
	})
}

func TestWritesThatHangAfterA429HoldUpNoOtherSource(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		hanging := sources("hanging", 4)
		f.update(east, hanging...)
		f.Take("east create *").Refuse(http.StatusTooManyRequests)
		time.Sleep(moment)
		f.update(east, append(hanging, fixtures.Source("urgent", "1"))...)
		f.Expect(f.Open("* app/urgent")).To(BeEmpty())
		time.Sleep(patience + progressInterval)
		f.Expect(f.Open("* app/urgent")).To(HaveLen(1))
	})
}
