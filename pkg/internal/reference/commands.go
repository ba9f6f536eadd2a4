package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/secret-courier/secret-courier/pkg/cli"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

func writeCommands(p *page.Page) {
	root := cli.Commands()
	p.Heading(1, "Commands")
	p.Text("This is what `secret-courier COMMAND --help` prints. Other pages have [the fields of `-o json`](status.md#json-of-the-commands), " +
		"and [the rights that each command needs](rights.md#commands).")

	var rows [][]string
	var commands []*cobra.Command
	for _, group := range slices.Concat(root.Groups(), []*cobra.Group{{Title: "Other"}}) {
		task := strings.TrimSuffix(group.Title, ":")
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				link := fmt.Sprintf("[`%s`](#%[1]s)", command.Name())
				rows, task = append(rows, []string{task, link, page.Prose(p.Described(command.Name(), command.Short))}), ""
				commands = append(commands, command)
			}
		}
	}
	p.Table([]string{"Task", "Command", "Purpose"}, rows)

	p.Heading(2, "Every command")
	p.Text(page.Prose(root.Long))
	writeFlags(p, root)
	for _, command := range commands {
		p.Heading(2, command.Name())
		p.Text(page.Code(command.UseLine()))
		if command.Long == "" {
			p.Text(page.Prose(command.Short) + ".")
		}
		p.Text(page.Prose(command.Long))
		examples := p.Described("the example of "+command.Name(), command.Example)
		p.Listing("sh", strings.ReplaceAll("\n"+examples, "\n  ", "\n"))
		writeFlags(p, command)
	}

	// Cobra adds this command itself, with a help that is about shells.
	p.Heading(2, "completion")
	p.Text("`secret-courier completion bash|zsh|fish|powershell` prints a completion script, which also completes the names of sources and clusters. " +
		"If you use the binary as a kubectl plugin, add a second link to it named `kubectl_complete-courier` to get completion there.")
}

func writeFlags(p *page.Page, command *cobra.Command) {
	var rows [][]string
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		name := page.Code(strings.TrimSpace("--" + flag.Name + " " + argument))
		if flag.Shorthand != "" {
			name = page.Code("-"+flag.Shorthand) + ", " + name
		}
		meaning, standard := splitDefault(flag, p.Described(command.Name()+" --"+flag.Name, usage))
		rows = append(rows, []string{name, standard, page.Prose(meaning)})
	})
	p.Table([]string{"Flag", "Default", "Meaning"}, rows)
}

// splitDefault takes the default from the end of a flag's help if it is there, as it is for one that is worked out at run time.
func splitDefault(flag *pflag.Flag, usage string) (meaning, standard string) {
	if meaning, standard, found := strings.Cut(usage, " (default: "); found {
		return meaning, page.Prose(strings.TrimSuffix(standard, ")"))
	}
	if flag.DefValue == "false" || flag.DefValue == "[]" {
		return usage, ""
	}
	return usage, page.Code(flag.DefValue)
}

// checkForm fails for a command line, such as "wait --for=removed", whose command or flags do not exist.
func checkForm(root *cobra.Command, form string) error {
	command, arguments, err := root.Find(strings.Fields(form))
	if err != nil {
		return err
	}
	for _, argument := range arguments {
		name, _, _ := strings.Cut(argument, "=")
		if name, isFlag := strings.CutPrefix(name, "--"); isFlag && command.Flag(name) == nil {
			return fmt.Errorf("%s has no flag --%s", command.Name(), name)
		}
	}
	return nil
}
