package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// watchProgress returns a console whose screens share one terminal, and a function that says what that shows after some time.
func watchProgress(width int) (c *console, after func(time.Duration) string) {
	var written strings.Builder
	c = &console{out: terminalOf(&written, width, briefTables), progress: &progress{out: terminalOf(&written, width, briefTables)}}
	c.out.progress = c.progress
	return c, func(d time.Duration) string {
		time.Sleep(d)
		synctest.Wait()
		c.progress.mu.Lock()
		defer c.progress.mu.Unlock()
		lines := strings.Split(written.String(), "\n")
		for i, line := range lines {
			parts := strings.Split(line, eraseLine)
			lines[i] = parts[len(parts)-1]
		}
		return strings.Join(lines, "\n")
	}
}

func TestProgressIsShownOnlyWhileACommandIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c, after := watchProgress(30)
		stop := c.progress.start(readingHub)
		g.Expect(after(900 * time.Millisecond)).To(BeEmpty())
		g.Expect(after(1100 * time.Millisecond)).To(Equal("⠋ 2s Reading the hub"))
		c.progress.reading(3, 40)
		g.Expect(after(time.Second)).To(Equal("⠋ 3s Read 3 of 40 clusters"))

		c.out.line("a warning")
		g.Expect(after(500 * time.Millisecond)).To(Equal("a warning\n"))
		c.progress.say("\n" + strings.Repeat("京", 20))
		g.Expect(after(500 * time.Millisecond)).To(Equal("a warning\n⠋ 4s \\n" + strings.Repeat("京", 10) + "…"))
		c.progress.say("")
		g.Expect(after(time.Second)).To(Equal("a warning\n"))

		c.progress.say("again")
		g.Expect(after(time.Second)).To(HaveSuffix("again"))
		stop()
		g.Expect(after(time.Minute)).To(Equal("a warning\n"))
	})
}

func TestProgressNeedsATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written strings.Builder
		stop := (&progress{out: newScreen(&written)}).start(readingHub)
		time.Sleep(time.Minute)
		stop()
		NewWithT(t).Expect(written.String()).To(BeEmpty())
	})
}

func TestProgressLeavesThePromptOfACredentialPluginAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c, after := watchProgress(80)
		defer c.progress.start(readingHub)()
		config := &rest.Config{ExecProvider: &clientcmdapi.ExecConfig{InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode}}
		c.awaitLogin(config)
		g.Expect(after(time.Minute)).To(BeEmpty())

		files := http.NewFileTransport(http.Dir(t.TempDir()))
		response, err := config.WrapTransport(files).RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodHead, "/", nil))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(response.Body.Close()).To(Succeed())
		g.Expect(after(2 * time.Second)).To(HaveSuffix(readingHub))
	})
}
