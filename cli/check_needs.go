package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kedge/config"
	"kedge/net/web"
	"kedge/store/catalog"
	"kedge/sysctl"
)

const (
	thisHost sysctl.Host = "/"

	// maxAddedDisks bounds the work that the broker's user can give root.
	maxAddedDisks = 64
)

// hostFlags say which host is meant, and which broker on it.
type hostFlags struct {
	settingsFlags
	root string
}

func (f *hostFlags) bind(command *cobra.Command) {
	f.settingsFlags.bind(command)
	command.Flags().StringVar(&f.root, "root", "/", "find /proc, /sys, /run and the data directories under `DIR`")
}

func (f *hostFlags) host() (sysctl.Host, error) {
	// An empty one, as from a script's unset variable, must not come to mean this machine.
	if _, err := os.Stat(filepath.Join(f.root, "proc/meminfo")); err != nil || f.root == "" {
		return "", fmt.Errorf("there is no proc/meminfo under --root %q", f.root)
	}
	root, err := filepath.Abs(f.root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	return sysctl.Host(root), err
}

// needsOf takes those of the other directories that are not in log.dirs for added ones.
func needsOf(settings *config.Broker, others ...string) sysctl.Needs {
	needs := sysctl.Needs{Memory: settings.MemoryLimit, Dirty: settings.Host.Dirty, Skip: settings.Host.Skip}
	for i, path := range slices.Concat(settings.LogDirs, others) {
		dir := sysctl.Dir{Path: catalog.MountPoint(path), CheckpointInterval: settings.Disks.CheckpointIntervalOf(path), Added: i >= len(settings.LogDirs)}
		if !slices.ContainsFunc(needs.Dirs, func(earlier sysctl.Dir) bool { return earlier.Path == dir.Path }) {
			needs.Dirs = append(needs.Dirs, dir)
		}
	}
	return needs
}

// needsFromOutside works out what a running broker would know. It is for checking, and not for tuning.
func needsFromOutside(host sysctl.Host, settings *config.Broker) sysctl.Needs {
	needs := needsOf(settings, addedDirs(host, settings)...)
	needs.Memory = cmp.Or(needs.Memory, config.DefaultMemoryLimit(os.DirFS(string(host)), host.Memory()))
	return needs
}

// addedDirs are from kedge disk add, by a list that the broker's user writes.
func addedDirs(host sysctl.Host, settings *config.Broker) []string {
	text, err := host.ReadHint(filepath.Join(cmp.Or(os.Getenv("STATE_DIRECTORY"), serviceStateDir), "disks.seen"))
	var added map[string]bool
	if err != nil || json.Unmarshal(text, &added) != nil {
		return nil
	}
	isListed := func(dir string) bool {
		_, listed := added[catalog.MountPoint(dir)]
		return listed
	}
	if !slices.ContainsFunc(settings.LogDirs, isListed) { // the list is another broker's
		return nil
	}
	maps.DeleteFunc(added, func(path string, wasAdded bool) bool {
		return !wasAdded || !filepath.IsAbs(path) || path != filepath.Clean(path)
	})
	return slices.Sorted(maps.Keys(added))[:min(len(added), maxAddedDisks)]
}

// findBroker returns the process whose limits matter: that behind the socket, or the service's, or else this one.
func findBroker(host sysctl.Host, settings *config.Broker, socket string) sysctl.Process {
	if socket == "" && host == thisHost {
		socket = web.SocketForPort(settings.Listeners[0].Port)
	}
	if broker, err := listenerOn(socket); err == nil && broker.Pid != 0 {
		return sysctl.Process{ID: int(broker.Pid), Name: "the broker"}
	}
	for _, hierarchy := range []string{"sys/fs/cgroup", "sys/fs/cgroup/systemd"} {
		members, _ := os.ReadFile(filepath.Join(string(host), hierarchy, "system.slice", serviceUnit, "cgroup.procs"))
		first, _, _ := strings.Cut(string(members), "\n")
		if id, err := strconv.Atoi(first); err == nil {
			return sysctl.Process{ID: id, Name: serviceUnit}
		}
	}
	return sysctl.Process{Name: "this shell"}
}
