package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"kedge/config"
	"kedge/sysctl"
)

func checkCommand() *cobra.Command {
	var flags hostFlags
	var socket string
	d := newDialogue()
	command := &cobra.Command{
		Use:   "check",
		Short: "Say how well this host is set up for the broker, and how to mend it",
		Long: `Check the kernel's settings, the memory, the clock and each disk, changing nothing. Without --config it reads the
service's settings, if kedge is installed. The exit status is:
  0  no fault, though there may be warnings
  1  the check could not be made
  3  a fault: records are at risk, or the broker cannot work`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return apart(func() error { return check(&flags, socket, d) })
		},
	}
	flags.bind(command)
	command.Flags().StringVar(&socket, "socket", "", "judge the limits of the broker on this Unix `SOCKET`")
	return d.withJSON(command)
}

func checkFor(host sysctl.Host, settings *config.Broker, socket string) []sysctl.Finding {
	needs := needsFromOutside(host, settings)
	needs.Process = findBroker(host, settings, socket)
	return host.Check(needs)
}

func check(flags *hostFlags, socket string, d *dialogue) error {
	host, err := flags.host()
	if err != nil {
		return err
	}
	settings, err := flags.loadOrService()
	if err != nil {
		return err
	}
	findings := checkFor(host, settings, socket)
	d.show(findings, func() { showHostFindings(&d.printer, findings) })
	if faults := len(findingsAt(sysctl.Fault, findings)); faults > 0 {
		return exitError{exitDamaged, errors.New("the host has " + count(faults, "fault", "faults"))}
	}
	return d.err
}

func findingsAt(level sysctl.Level, findings []sysctl.Finding) []sysctl.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f sysctl.Finding) bool { return f.Level != level })
}

// showHostFindings ends with the worst, which is what stays on the screen.
func showHostFindings(out *printer, findings []sysctl.Finding) {
	var rows [][]any
	var tunable int
	for _, f := range findings {
		rows = append(rows, []any{levelLabel(f.Level), findingTitle(f), f.Found, f.Wanted})
	}
	out.table([]string{"", "CHECK", "FOUND", "WANTED"}, rows)
	warnings, faults := findingsAt(sysctl.Warning, findings), findingsAt(sysctl.Fault, findings)
	for _, f := range slices.Concat(warnings, faults) {
		out.linef("")
		out.linef("%s: %s: %s", levelLabel(f.Level), findingTitle(f), f.Found)
		out.linef("  why  %s", f.Why)
		out.linef("  fix  %s", f.Fix)
		if f.Tunable {
			tunable++
		}
	}
	out.linef("")
	out.linef("%s: %s, %s.", count(len(findings), "check", "checks"), count(len(faults), "fault", "faults"), count(len(warnings), "warning", "warnings"))
	if tunable > 0 {
		out.linef("kedge tune, run as root, mends %d of them.", tunable)
	}
}

func levelLabel(level sysctl.Level) string {
	return either(level == sysctl.Fault, "FAULT", string(level))
}

func findingTitle(f sysctl.Finding) string {
	return either(f.Subject == "", f.Name, f.Name+" of "+f.Subject)
}
