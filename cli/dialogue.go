package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// A dialogue is how a command speaks with whoever runs it: to a person, or with --json and --yes to a script.
type dialogue struct {
	printer
	asJSON, yes bool
}

func newDialogue() *dialogue { return &dialogue{out: os.Stdout} }

// withJSON is for a command that calls show, or whose subcommands do.
func (d *dialogue) withJSON(command *cobra.Command) *cobra.Command {
	command.PersistentFlags().BoolVar(&d.asJSON, "json", false, "print JSON")
	return command
}

// withYes is for a command that calls confirm.
func (d *dialogue) withYes(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&d.yes, "yes", "y", false, "do it without asking")
	return command
}

// show prints value for --json, and otherwise calls forPeople.
func (d *dialogue) show(value any, forPeople func()) {
	if d.asJSON {
		d.json(value)
	} else {
		forPeople()
	}
}

// confirm asks a question that says what will be lost, and returns nil if the command may go on.
func (d *dialogue) confirm(format string, args ...any) error {
	if d.yes {
		return nil
	}
	return askToProceed(fmt.Sprintf(format, args...))
}
