package cli

import (
	"net/http"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// readingHub is what every command does first.
const readingHub = "Reading the hub"

// console is where a command prints. Both screens erase the progress before they write, since they usually share a terminal with it.
type console struct {
	out, complaints screen
	progress        *progress
}

func newConsole(streams genericiooptions.IOStreams) console {
	c := console{out: newScreen(streams.Out), complaints: newScreen(streams.ErrOut), progress: &progress{out: newScreen(streams.ErrOut)}}
	c.out.progress, c.complaints.progress = c.progress, c.progress
	return c
}

// showing is doing for a command that ends by itself. It shows the progress, and lets tables omit what -o wide can bring back.
func (c *console) showing(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return doing(func(command *cobra.Command, args []string) error {
		c.out.tables = tableStyleOf(command.Flags())
		c.complaints.tables = c.out.tables
		defer c.progress.start(readingHub)()
		return run(command, args)
	})
}

// awaitLogin holds the progress back until a credential plugin has finished, since it would erase the plugin's prompt.
// A caller that may make no request calls giveUp once it knows that.
func (c *console) awaitLogin(config *rest.Config) (giveUp func()) {
	if !mayPrompt(config.ExecProvider) {
		return func() {}
	}
	// client-go puts the plugin around this wrapper, so a request gets here only once it has its credentials.
	release := c.progress.hold()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return loginWatcher{next, release} })
	return release
}

func mayPrompt(plugin *clientcmdapi.ExecConfig) bool {
	return plugin != nil && plugin.InteractiveMode != clientcmdapi.NeverExecInteractiveMode
}

type loginWatcher struct {
	next     http.RoundTripper
	loggedIn func()
}

func (w loginWatcher) RoundTrip(request *http.Request) (*http.Response, error) {
	w.loggedIn()
	return w.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (w loginWatcher) WrappedRoundTripper() http.RoundTripper { return w.next }
