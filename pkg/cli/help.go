package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// addGroup adds the commands for one task, which --help lists under its title.
func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = id
	}
	root.AddCommand(commands...)
}

// fitHelp has cobra's help wrapped on a terminal.
func fitHelp(root *cobra.Command, out screen) {
	plain := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		var text strings.Builder
		command.SetOut(&text)
		plain(command, args)
		command.SetOut(out.out)
		out.write(wrapHelp(text.String(), out.width()))
	})
}

// helpEntry matches a command or a flag, and then what is said of it, which begins with a capital.
var helpEntry = regexp.MustCompile(`^(  [a-z-]+ +| +-.*?   +)([A-Z].*)$`)

func wrapHelp(text string, width int) string {
	if width == 0 {
		return text
	}
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		entry := helpEntry.FindStringSubmatch(line)
		switch {
		case widthOf(line) <= width:
			lines = append(lines, line)
		case strings.HasPrefix(line, "  # "):
			for _, part := range wrap("", line[4:], 0, width-4) {
				lines = append(lines, "  # "+part)
			}
		case !strings.HasPrefix(line, " "):
			lines = append(lines, wrap("", line, 0, width)...)
		case entry == nil:
			// An example stays whole, to be pasted.
			lines = append(lines, line)
		default:
			lines = append(lines, wrap(entry[1], entry[2], len(entry[1]), width)...)
		}
	}
	return strings.Join(lines, "\n")
}
