// Package cli is the command line, with one file for each command. Only main calls it.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// version is stamped by the Makefile.
var version = "unknown"

// Exit statuses besides 0 and 1. Go's runtime takes 2.
const (
	// exitDamaged says that the thing examined has a fault.
	exitDamaged = 3
	exitLost    = 4
	// exitUnreachable says that no broker answered, so nothing was done.
	exitUnreachable = 5
)

// An exitError has a status of its own.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

// Main runs the command that the arguments name and returns the exit status.
func Main() int {
	root := &cobra.Command{
		Use:           "kedge",
		Short:         "A Kafka-protocol broker for edge appliances",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("kedge {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(
		serveCommand(), statusCommand(), topicCommand(), groupCommand(), produceCommand(), consumeCommand(), clientsCommand(),
		diskCommand(), clusterCommand(), uplinkCommand(), verifyCommand(), dumpCommand(), supportBundleCommand(), versionCommand(),
		userCommand(), aclCommand(), quotaCommand(), certCommand(), configCommand(), checkCommand(), tuneCommand(), manualCommand(),
	)
	explainArguments(root)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "kedge:", printable(oneLine(err)))
		if failure, ok := errors.AsType[exitError](err); ok {
			return failure.status
		}
		return 1
	}
	return 0
}

// parentCommand makes one that only has subcommands.
func parentCommand(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
}

// explainArguments has a wrong number of arguments answered with the right ones, and a mistyped subcommand with those
// that there are.
func explainArguments(command *cobra.Command) {
	var names []string
	for _, child := range command.Commands() {
		explainArguments(child)
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	check := command.Args
	if check == nil {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		err := check(command, args)
		switch {
		case err == nil:
			return nil
		case len(names) > 0:
			return fmt.Errorf("%w; it has %s", err, strings.Join(names, ", "))
		case len(args) > 0 && !strings.Contains(command.Use, " "):
			return fmt.Errorf("%s takes no arguments, and was given %q", command.CommandPath(), args[0])
		}
		return fmt.Errorf("%w (usage: %s)", err, command.UseLine())
	}
}

// oneLine folds joined errors and cobra's suggestions into one journal entry.
func oneLine(err error) string {
	lines := strings.FieldsFunc(err.Error(), func(r rune) bool { return r == '\n' })
	return strings.ReplaceAll(strings.Join(lines, "; "), "; \t", " ")
}
