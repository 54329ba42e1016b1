package cli

import (
	"runtime"

	"github.com/spf13/cobra"
)

type buildFacts struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() buildFacts {
	return buildFacts{version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func versionCommand() *cobra.Command {
	d := newDialogue()
	return d.withJSON(&cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := thisBuild()
			d.show(build, func() { d.linef("kedge %s (%s, %s)", build.Version, build.Go, build.Platform) })
			return d.err
		},
	})
}
