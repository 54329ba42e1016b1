package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A family is a command such as topic, whose subcommands each connect, do one thing and print the outcome.
type family struct {
	*cobra.Command
	*dialogue
	flags connectFlags
}

// A session is one run of a family's subcommand.
type session struct {
	*connection
	*dialogue
}

func newFamily(use, short string) *family {
	f := &family{Command: parentCommand(use, short), dialogue: newDialogue()}
	f.flags.bind(f.withJSON(f.Command))
	return f
}

// add makes a subcommand, and returns it to be given flags of its own.
func (f *family) add(use, short string, args cobra.PositionalArgs, run func(*session, context.Context, []string) error) *cobra.Command {
	child := &cobra.Command{Use: use, Short: short, Args: args}
	child.RunE = func(command *cobra.Command, args []string) error {
		err := f.flags.with(command.Context(), func(c *connection) error { return run(&session{c, f.dialogue}, command.Context(), args) })
		return cmp.Or(err, f.err)
	}
	f.AddCommand(child)
	return child
}

// addDestructive is add for a subcommand that calls confirm.
func (f *family) addDestructive(use, short string, args cobra.PositionalArgs, run func(*session, context.Context, []string) error) *cobra.Command {
	return f.withYes(f.add(use, short, args, run))
}

// refusal prefers the broker's own words, which name the particular fault, to the text that goes with the error code.
func refusal(err error, message string) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok && message != "" {
		return rewordedError{code, fmt.Sprintf("%s (%s)", strings.TrimSuffix(message, "."), code.Message)}
	}
	return err
}

// A rewordedError is an error told in other words.
type rewordedError struct {
	cause error
	words string
}

func (w rewordedError) Error() string { return w.words }
func (w rewordedError) Unwrap() error { return w.cause }
