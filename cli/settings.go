package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kedge/config"
)

// settingsFlags say where the settings come from.
type settingsFlags struct {
	file                             string
	dataDirs, listeners, assignments []string
}

func (f *settingsFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.file, "config", "", "read settings from this `FILE`, TOML or Kafka's *.properties, and from conf.d/*.toml beside it")
	flags.StringArrayVar(&f.dataDirs, "data-dir", nil, "keep data in `DIR` (log.dirs); repeat for each disk")
	flags.StringArrayVar(&f.listeners, "listen", nil, "listen on `HOST:PORT` (listeners); may be repeated")
	flags.StringArrayVar(&f.assignments, "set", nil, "give a setting as `NAME=VALUE`; may be repeated")
}

func (f *settingsFlags) given() bool {
	return f.file != "" || len(f.dataDirs)+len(f.listeners)+len(f.assignments) > 0
}

func (f *settingsFlags) load() (*config.Broker, error) {
	assignments := slices.Clone(f.assignments)
	for _, list := range []struct {
		flag, setting string
		items         []string
	}{{"--data-dir", "log.dirs", f.dataDirs}, {"--listen", "listeners", f.listeners}} {
		if strings.Contains(strings.Join(list.items, ""), ",") {
			return nil, fmt.Errorf("%s takes one value with no comma in it; repeat the flag to give several", list.flag)
		}
		if len(list.items) > 0 {
			assignments = append(assignments, list.setting+"="+strings.Join(list.items, ","))
		}
	}
	return config.Load(f.file, assignments)
}

// loadOrService is load for commands that speak of the installed broker: without --config it reads the service's file, if
// there is one. It leaves the file that it chose in f.file.
func (f *settingsFlags) loadOrService() (*config.Broker, error) {
	if f.file == "" {
		f.file = serviceFile()
		if _, err := os.Stat(f.file); errors.Is(err, fs.ErrNotExist) {
			f.file = ""
		}
	}
	return f.load()
}
