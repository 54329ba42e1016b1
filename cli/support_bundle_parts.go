package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	bundleLogLines    = 10_000
	bundleKernelLines = 1000
	bundleFileEntries = 50_000
)

// bundleParts names each thing that goes in, and nothing goes in by being found. So there are no settings files, whose
// comments may hold anything; no command lines or environments; and of the data directories, where the catalog has the
// password hashes, only names and sizes.
func (e *examination) bundleParts() []bundlePart {
	scrubbed := e.status
	scrubbed.Problems = slices.Clone(e.Problems)
	for i, p := range scrubbed.Problems {
		scrubbed.Problems[i].What = string(withoutSecrets([]byte(p.What))) // it may quote the log
	}
	parts := []bundlePart{jsonPart("version.json", thisBuild()), jsonPart("status.json", scrubbed)}
	if c := e.connection; c != nil {
		parts = append(parts,
			c.outputPart("topics.json", func(s *session, ctx context.Context) error { return s.listTopics(ctx, true) }),
			c.outputPart("groups.json", func(s *session, ctx context.Context) error { return s.listGroups(ctx, nil) }),
			c.outputPart("settings-in-force.json", (*session).showSettingsInForce))
	}
	if e.box == nil {
		return parts
	}
	if e.box.settingsErr == nil {
		parts = append(parts, jsonPart("settings.json", e.box.settings.Effective()))
	}
	if e.box.disks != nil {
		parts = append(parts, jsonPart("disks.json", e.box.disks))
	}
	if e.box.clients != nil {
		parts = append(parts, jsonPart("clients.json", e.box.clients))
	}
	for i, dir := range e.box.dirs {
		parts = append(parts, bundlePart{fmt.Sprintf("files-%d.txt", i+1), func(context.Context) ([]byte, error) { return listFiles(dir) }})
	}
	return append(parts,
		jsonPart("check.json", e.box.findings),
		logPart("journal.txt", func(ctx context.Context) ([]byte, error) { return serviceLog(ctx, bundleLogLines, "short-iso-precise") }),
		// The kernel prints its command line below this priority.
		logPart("kernel.txt", func(ctx context.Context) ([]byte, error) {
			return runTool(ctx, "journalctl", "_TRANSPORT=kernel", "--priority=warning", fmt.Sprint("--lines=", bundleKernelLines), "--output=short-iso-precise", "--no-pager")
		}),
		logPart("service.txt", func(ctx context.Context) ([]byte, error) {
			return runTool(ctx, "systemctl", "show", serviceUnit, "--property=LoadState,UnitFileState,ActiveState,SubState,Result,StatusText,"+
				"NRestarts,ExecMainStartTimestamp,ExecMainCode,ExecMainStatus,MemoryCurrent,MemoryMax,TasksCurrent,LimitNOFILE,DropInPaths")
		}),
		bundlePart{"host.txt", describeHost}, bundlePart{"mounts.txt", listMounts})
}

func jsonPart(name string, value any) bundlePart {
	return bundlePart{name, func(context.Context) ([]byte, error) {
		var text bytes.Buffer
		out := printer{out: &text}
		out.json(value)
		return text.Bytes(), out.err
	}}
}

// outputPart is what a command prints for --json.
func (c *connection) outputPart(name string, run func(*session, context.Context) error) bundlePart {
	return bundlePart{name, func(ctx context.Context) ([]byte, error) {
		var text bytes.Buffer
		err := run(&session{c, &dialogue{out: &text, asJSON: true}}, ctx)
		return text.Bytes(), err
	}}
}

func logPart(name string, read func(context.Context) ([]byte, error)) bundlePart {
	return bundlePart{name, func(ctx context.Context) ([]byte, error) {
		raw, err := read(ctx)
		var text bytes.Buffer
		out := printer{out: &text}
		for line := range strings.Lines(string(withoutSecrets(raw))) {
			out.linef("%s", strings.TrimSuffix(line, "\n"))
		}
		return text.Bytes(), err
	}}
}

// secretSigns are a key in PEM, the rest of a line after a name such as password, and the login in a URL.
var secretSigns = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s:-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\z))` +
		`|((?i:password|passwd|passphrase|secret|token|jaas\.config)\w*\\?["']?[ \t]*[=:]).*` +
		`|(://)[^/\s@]*@`)
})

// withoutSecrets is for text that kedge did not write alone. Kedge itself logs no secret, but a unit's other programs may.
func withoutSecrets(text []byte) []byte {
	return secretSigns().ReplaceAll(text, []byte("$1$2[removed]"))
}

// showSettingsInForce has what differs from the defaults. A broker gives no value for a setting that is secret.
func (s *session) showSettingsInForce(ctx context.Context) error {
	brokers, err := s.admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	topics, err := s.admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	ofBrokers, brokersErr := s.admin.DescribeBrokerConfigs(ctx, brokers.NodeIDs()...)
	ofTopics, topicsErr := s.admin.DescribeTopicConfigs(ctx, topics.Names()...)
	settings := make(map[string]map[string]string)
	for i, resource := range slices.Concat(ofBrokers, ofTopics) {
		isBroker := i < len(ofBrokers)
		own := make(map[string]string)
		for _, c := range resource.Configs {
			if !c.Sensitive && (c.Source == kmsg.ConfigSourceDynamicTopicConfig || isBroker && c.Source != kmsg.ConfigSourceDefaultConfig) {
				own[c.Key] = string(withoutSecrets([]byte(c.MaybeValue())))
			}
		}
		settings[either(isBroker, "broker ", "topic ")+resource.Name] = own
	}
	s.json(settings)
	return errors.Join(brokersErr, topicsErr)
}

func listFiles(dir string) ([]byte, error) {
	var text bytes.Buffer
	out, entries := printer{out: &text}, 0
	out.linef("%s", dir)
	// The slash has a link to the directory followed. Links inside it are not.
	err := filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > bundleFileEntries {
			return fmt.Errorf("%s has more than %d files", dir, bundleFileEntries)
		}
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err != nil {
			out.linef("%v", err)
		} else {
			out.linef("%v %12d %s %s", info.Mode(), info.Size(), info.ModTime().UTC().Format(time.RFC3339), path)
		}
		return nil
	})
	return text.Bytes(), err
}

func describeHost(context.Context) ([]byte, error) {
	var all []byte
	for _, path := range []string{
		"/etc/os-release", "/proc/version", "/proc/uptime", "/proc/loadavg", "/proc/meminfo", "/proc/pressure/cpu",
		"/proc/pressure/io", "/proc/pressure/memory", "/proc/diskstats", "/proc/mdstat", "/proc/net/dev", "/proc/net/sockstat",
	} {
		if text, err := os.ReadFile(path); err == nil { // not every kernel has them all
			all = fmt.Appendf(all, "==> %s\n%s\n", path, text)
		}
	}
	return all, nil
}

// listMounts keeps to local disks, since the source and options of another mount may hold a login.
func listMounts(context.Context) ([]byte, error) {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return !strings.HasPrefix(m.Source, "/dev/") && m.FSType != "zfs", false
	})
	var rows [][]any
	for _, m := range mounts {
		rows = append(rows, []any{m.Mountpoint, m.Source, m.FSType, m.Options + "," + m.VFSOptions})
	}
	var text bytes.Buffer
	(&printer{out: &text}).table([]string{"MOUNT", "DEVICE", "TYPE", "OPTIONS"}, rows)
	return text.Bytes(), err
}
