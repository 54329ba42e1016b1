package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kedge/sysctl"
)

type tuneFlags struct {
	hostFlags
	*dialogue
	dryRun, revert, atStart bool
}

func tuneCommand() *cobra.Command {
	f := tuneFlags{dialogue: newDialogue()}
	command := &cobra.Command{
		Use:   "tune",
		Short: "Set the kernel up for the broker, or put it back",
		Long: `Give the kernel the settings that kedge check asks for, until the next boot. A stricter value is left alone. It needs
root, and is safe to repeat. Without --config it reads the service's settings, if kedge is installed. The exit status is
1 if a setting could not be made; the others are made all the same.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if !f.atStart {
				return apart(f.byHand)
			}
			if err := apart(f.beforeService); err != nil {
				newLogger().Warn("the host was not tuned; the broker starts all the same", "error", err)
			}
			return nil
		},
	}
	f.bind(f.withJSON(command))
	flags := command.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "only say what would be changed")
	flags.BoolVar(&f.revert, "revert", false, "put back what was there before, except where it has been changed since")
	flags.BoolVar(&f.atStart, "at-start", false, `for the service's start: tune only if host.tune is "apply", and never fail`)
	for _, other := range []string{"dry-run", "revert", "json"} {
		command.MarkFlagsMutuallyExclusive("at-start", other)
	}
	return command
}

func (f *tuneFlags) byHand() error {
	changes, err := f.change()
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		return fmt.Errorf("run this as root: %w", err)
	} else if err != nil {
		return err
	}
	f.show(changes, func() { f.showChanges(changes) })
	if failed := slices.DeleteFunc(changes, func(c sysctl.Change) bool { return c.Error == "" }); len(failed) > 0 {
		return errors.New(count(len(failed), "setting", "settings") + " could not be changed")
	}
	return f.err
}

func (f *tuneFlags) change() ([]sysctl.Change, error) {
	host, err := f.host()
	if err != nil {
		return nil, err
	}
	if f.revert { // which a broken config file must not prevent
		return host.Revert(f.dryRun)
	}
	settings, err := f.loadOrService()
	if err != nil {
		return nil, err
	}
	return host.Tune(needsOf(settings), f.dryRun)
}

func (f *tuneFlags) showChanges(changes []sysctl.Change) {
	if len(changes) == 0 {
		f.linef("%s", either(f.revert, "There is nothing to revert.", "There is nothing to tune."))
		return
	}
	var rows [][]any
	for _, c := range changes {
		rows = append(rows, []any{c.Name(), c.From, c.To, either(c.Error == "", "", "failed: "+c.Error)})
	}
	f.table([]string{"SETTING", "FROM", "TO", ""}, rows)
	if f.dryRun {
		f.linef("This was a dry run, so nothing was changed.")
	}
}

// beforeService runs as root, outside the service's sandbox, and so also logs the findings that the broker cannot make.
func (f *tuneFlags) beforeService() error {
	host, err := f.host()
	if err != nil {
		return err
	}
	settings, err := f.loadOrService()
	if err != nil {
		return err
	}
	findings := make(chan []sysctl.Finding, 1)
	go func() { findings <- host.Check(needsFromOutside(host, settings)) }() // so that a hung disk is waited for once
	var changes []sysctl.Change
	if settings.Host.TuneAtStart {
		changes, err = host.Tune(needsOf(settings), false)
	}

	var made, failed []string
	for _, c := range changes {
		if c.Error == "" {
			made = append(made, fmt.Sprintf("%s from %s to %s", c.Name(), c.From, c.To))
		} else {
			failed = append(failed, c.Name()+": "+c.Error)
		}
	}
	logger := newLogger()
	if made != nil {
		logger.Info("tuned the kernel; kedge tune --revert undoes it", "settings", strings.Join(made, "; "))
	}
	if failed != nil {
		logger.Warn("cannot change some of the kernel's settings", "settings", strings.Join(failed, "; "))
	}
	logFindings(logger, slices.DeleteFunc(<-findings, func(f sysctl.Finding) bool { return !f.Unseen }))
	return err
}
