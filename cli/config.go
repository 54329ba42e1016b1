package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kedge/config"
)

func configCommand() *cobra.Command {
	command := parentCommand("config", "Check the settings, or bring Kafka's over")
	command.AddCommand(configShowCommand(), configImportCommand())
	return command
}

func configShowCommand() *cobra.Command {
	var flags settingsFlags
	var onlySet bool
	d := newDialogue()
	command := &cobra.Command{
		Use:   "show",
		Short: "Check the settings, and print each with its source",
		Long: "Print the settings that `kedge serve` would start with, as TOML, or fail as it would. Without --config it reads the service's, " +
			"if kedge is installed. What clients have set on a running broker is not shown.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			settings, err := flags.loadOrService()
			if err != nil {
				return err
			}
			shown := []config.Effective{}
			for _, e := range settings.Effective() {
				if !onlySet || e.Source != config.FromDefault {
					shown = append(shown, e)
				}
			}
			d.show(struct {
				config.Reading
				Settings []config.Effective `json:"settings"`
			}{settings.Reading, shown}, func() { printSettings(&d.printer, settings.Reading, shown) })
			return d.err
		},
	}
	flags.bind(command)
	command.Flags().BoolVar(&onlySet, "no-defaults", false, "leave out what no file or flag sets")
	return d.withJSON(command)
}

// sourceColumn is where the sources line up, unless a value reaches past it.
const sourceColumn = 60

func printSettings(out *printer, reading config.Reading, settings []config.Effective) {
	for _, file := range reading.Files {
		out.linef("# read %s", file)
	}
	if len(reading.Ignored) > 0 {
		out.linef("# ignored: %s", strings.Join(reading.Ignored, ", "))
	}
	for _, warning := range reading.Warnings {
		out.linef("# %s: %s", config.Attention, warning)
	}
	for _, e := range settings {
		out.linef("%-*s # %s", sourceColumn, e.TOML(), e.Source)
	}
}

func configImportCommand() *cobra.Command {
	d := newDialogue()
	command := &cobra.Command{
		Use:   "import server.properties",
		Short: "Turn a Kafka file into TOML, and say what becomes of each key",
		Long: "Print a Kafka server.properties as TOML, with a comment on each key: kept, ignored, or needs attention. " +
			"No file is written, and no password or key is printed. If a key would stop the broker from starting, " +
			"the TOML stops it too until you have dealt with that key, and the exit status is 3.",
		Example: "  kedge config import server.properties > from-kafka.toml",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			findings, err := config.Import(args[0])
			if err != nil {
				return err
			}
			d.show(findings, func() { printImport(&d.printer, args[0], findings) })
			var refused int
			for _, finding := range findings {
				if finding.Verdict == config.Refused {
					refused++
				}
			}
			if refused > 0 && d.err == nil {
				return exitError{exitDamaged, fmt.Errorf("%s: %s the broker from starting", args[0], count(refused, "key stops", "keys stop"))}
			}
			return d.err
		},
	}
	return d.withJSON(command)
}

func printImport(out *printer, path string, findings []config.Finding) {
	out.linef("# Imported from %s. Kedge needs directories of its own: it does not read Kafka's data.", path)
	out.linef("# Unlike Kafka, it serves a client that has no login only from trusted.networks.")
	for _, section := range []struct {
		verdict config.Verdict
		label   string
	}{
		{config.Refused, "needs attention, and stops the start"}, {config.Attention, "needs attention"}, {config.Kept, "kept"}, {config.Ignored, "ignored"},
	} {
		first := true
		for _, f := range findings {
			if f.Verdict != section.verdict {
				continue
			}
			if first {
				out.linef("")
			}
			first = false
			comment := fmt.Sprintf("# %s: %s%s", section.label, f.Name, either(f.Line > 0, fmt.Sprintf(" (line %d)", f.Line), ""))
			if f.Reason == "" {
				out.linef("%-*s %s", sourceColumn, f.TOML, comment)
				continue
			}
			if out.linef("%s: %s", comment, f.Reason); f.TOML != "" {
				out.linef("%s", f.TOML)
			}
		}
	}
}
