package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kedge/net/web"
	"kedge/store/disk"
)

// A diskSession is one run of kedge disk's commands.
type diskSession struct{ *localSession }

func diskCommand() *cobra.Command {
	command := parentCommand("disk", "List, add, drain and retire a running broker's disks")
	command.Long = command.Short + ". A DISK is a path or an id, as list shows them.\n" + localOnly
	s := diskSession{newLocalSession(command)}
	s.withJSON(s.addTo(command, "list", "Show each disk, and the partitions that lack copies", "The JSON has every copy.", s.list))
	s.addTo(command, "add DIR", "Use a directory as a disk from now on, or call off its drain",
		"That holds after every restart.\nRun by root, this first gives the service's user an empty directory on a mounted disk, or makes one there.", s.add)
	s.addTo(command, "drain DISK", "Move every copy off a disk, and wait until that is done", "", s.drain)
	s.withYes(s.addTo(command, "retire DISK", "Stop using a drained or lost disk for good", "If it alone has some records, this lists them and asks.", s.retire))
	return command
}

// wholeReport waits for one that is not partial.
func (s diskSession) wholeReport(ctx context.Context) (web.Report, error) {
	for told := false; ; told = true {
		report, err := s.Disks(ctx)
		if err != nil || !report.Partial {
			return report, err
		}
		if !told {
			s.linef("waiting: the broker is busy, or waits for a disk")
		}
	}
}

func findDisk(report web.Report, name string) (web.Disk, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return web.Disk{}, err
	}
	found := slices.DeleteFunc(slices.Clone(report.Disks), func(d web.Disk) bool {
		return name == "" || d.ID == disk.ID{} || d.Path != path && d.ID.String() != name
	})
	if len(found) == 0 {
		return web.Disk{}, fmt.Errorf("%q is neither the path nor the id of a disk; see kedge disk list", name)
	}
	if len(found) > 1 {
		var choices []string
		for _, d := range found {
			choices = append(choices, fmt.Sprintf("%s (%s)", d.ID, d.State))
		}
		return web.Disk{}, fmt.Errorf("several disks have been at %s; name one by its id: %s", path, strings.Join(choices, ", "))
	}
	return found[0], nil
}

func (s diskSession) lookUp(ctx context.Context, name string) (web.Disk, error) {
	report, err := s.wholeReport(ctx)
	if err != nil {
		return web.Disk{}, err
	}
	return findDisk(report, name)
}
