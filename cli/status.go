package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"kedge/net/web"
)

// examineTimeout leaves time for several questions to go unanswered within apartPatience.
const examineTimeout = apartPatience / 5

// examineFlags say which broker is to be examined.
type examineFlags struct {
	connection connectFlags
	settings   settingsFlags
}

func (f *examineFlags) bind(command *cobra.Command) {
	f.connection.bindWith(command, examineTimeout)
	f.settings.bind(command)
}

// run keeps the shell from waiting for a process that is stuck on one of this box's disks. That has a deadline of its own,
// which would cut short a password prompt or a longer --timeout.
func (f *examineFlags) run(work func() error) error {
	if f.connection.brokers != nil || f.connection.login.given() || f.connection.timeout > examineTimeout {
		return work()
	}
	return apart(work)
}

// An examination has what could be had of a broker. Any part may be missing.
type examination struct {
	status
	connection *connection
	box        *box // nil for a broker that was named by --brokers
}

func (e *examination) close() {
	if e.connection != nil {
		e.connection.close()
	}
}

func statusCommand() *cobra.Command {
	var flags examineFlags
	d := newDialogue()
	command := &cobra.Command{
		Use:   "status",
		Short: "Say what is wrong, and how to mend it",
		Long: `Say what is wrong, and how to mend it. On the broker's box it looks at the service, the settings, the certificate,
the disks, refused clients and the host, even if the broker is down; with --brokers, at what any client can see. Without
--config it reads the service's settings, if kedge is installed. The exit status is:
  0  no fault, though there may be warnings
  1  the check could not be made
  3  a fault, which includes a broker that does not answer`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return flags.run(func() error { return showStatus(command.Context(), &flags, d) })
		},
	}
	flags.bind(command)
	return d.withJSON(command)
}

func showStatus(ctx context.Context, flags *examineFlags, d *dialogue) error {
	e, err := flags.examine(ctx)
	if err != nil {
		return err
	}
	defer e.close()
	d.show(e.status, func() { e.show(&d.printer) })
	return cmp.Or(e.outcome(), d.err)
}

// examine fails only for a mistake in the flags.
func (f *examineFlags) examine(ctx context.Context) (*examination, error) {
	e := &examination{Disks: []diskStatus{}, Problems: []problem{}}
	if f.connection.brokers == nil {
		e.box = f.readBox(&e.status)
	}
	var err error
	e.connection, err = f.connection.connect(ctx)
	failure, unreachable := errors.AsType[*connectError](err)
	switch {
	case unreachable && failure.absent && e.box != nil:
		e.Address = failure.address
		e.explainAbsence(ctx, failure, f.connection.socket == "" || f.connection.socket == web.ServiceSocket)
	case unreachable:
		e.Address = failure.address
		e.fault("broker", fmt.Sprintf("cannot connect to %s: %s", failure.address, failure.reason), failure.fix)
	case err != nil:
		return nil, err
	default:
		e.Address, e.Answers = e.connection.address, true
		e.examineBroker(ctx, f.connection.timeout)
	}
	if e.box != nil {
		e.examineCertificate()
		e.examineSecret()
		e.examineHost(f.connection.socket)
	}
	slices.SortStableFunc(e.Problems, func(a, b problem) int { return cmp.Compare(a.Level, b.Level) }) // fault, warning
	e.Healthy = e.faults() == 0
	return e, nil
}
