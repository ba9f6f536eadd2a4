package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/clipperhouse/displaywidth"
)

const (
	// progressDelay is how long a command must be silent before its progress is shown. A quick one thus never flickers.
	progressDelay    = time.Second
	progressInterval = 100 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// progress is the line that says what a slow command is doing. It may be used by several goroutines at once.
type progress struct {
	// out has no progress of its own. Nothing is drawn unless it is a terminal.
	out screen

	mu   sync.Mutex
	text string
	// holds counts the reasons to leave the terminal alone.
	holds      int
	drawn      bool
	quietSince time.Time
}

// start shows the progress until stop is called, which erases it.
func (p *progress) start(text string) (stop func()) {
	if p.out.width() == 0 {
		return func() {}
	}
	began, done := time.Now(), make(chan struct{})
	p.interrupt(func() { p.text = text })
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				p.interrupt(func() {})
				return
			case <-ticker.C:
				p.draw(time.Since(began))
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

// say replaces the text. With an empty one, the line is not shown.
func (p *progress) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = text
}

// reading is the hook for whatever reads many clusters.
func (p *progress) reading(read, all int) { p.say(fmt.Sprintf("Read %d of %d clusters", read, all)) }

// hold keeps the line away until release is called, while the user may be typing.
func (p *progress) hold() (release func()) {
	p.interrupt(func() { p.holds++ })
	return sync.OnceFunc(func() { p.interrupt(func() { p.holds-- }) })
}

// interrupt erases the line, and keeps it away while write runs and for a while after.
func (p *progress) interrupt(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	write()
	p.quietSince = time.Now()
}

func (p *progress) erase() {
	if p.drawn {
		p.out.write(eraseLine)
		p.drawn = false
	}
}

func (p *progress) draw(elapsed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text == "" || p.holds > 0 || time.Since(p.quietSince) < progressDelay {
		p.erase()
		return
	}
	line := fmt.Sprintf("%c %s %s", spinner[int(elapsed/progressInterval)%len(spinner)], elapsed.Truncate(time.Second), printable(p.text))
	// A line that reached the edge would be folded, and only its last part erased.
	p.out.write(eraseLine + displaywidth.TruncateString(line, p.out.width()-1, ellipsis))
	p.drawn = true
}
