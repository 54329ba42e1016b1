package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"

	"kedge/config"
	"kedge/net/meter"
	"kedge/net/web"
	"kedge/sysctl"
)

// A box is what is known of a broker on this machine, beyond what the Kafka protocol tells.
type box struct {
	settings    *config.Broker // the defaults, if they could not be read
	settingsErr error
	// asService says that no flag gave any settings, so they are what the service would start with.
	asService bool
	disks     *web.Report
	clients   *meter.Clients
	// dirs are the data directories that may be in use.
	dirs     []string
	findings []sysctl.Finding
}

// readBox also has the connection look for the broker where its settings put it.
func (f *examineFlags) readBox(s *status) *box {
	b := &box{asService: !f.settings.given()}
	switch b.settings, b.settingsErr = f.settings.loadOrService(); {
	case errors.Is(b.settingsErr, fs.ErrPermission):
		s.warn("settings", "the settings were not looked at: "+oneLine(b.settingsErr), "run this as root")
	case b.settingsErr != nil:
		s.fault("settings", "the broker cannot start with its settings: "+oneLine(b.settingsErr), "correct that; kedge config show checks them")
	}
	if b.settingsErr != nil {
		// --listen still says where the broker is.
		if b.settings, _ = (&settingsFlags{listeners: f.settings.listeners}).load(); b.settings == nil {
			b.settings = config.Default()
		}
	}
	first := b.settings.Listeners[0]
	if len(f.settings.listeners) > 0 || defaultSocket() != web.ServiceSocket {
		f.connection.usualSocket = web.SocketForPort(first.Port)
	}
	if first.Host == "" || net.ParseIP(first.Host).IsUnspecified() {
		first.Host = "127.0.0.1"
	}
	f.connection.usualAddress = first.Address()
	return b
}

// explainAbsence asks systemd, if the broker may be its service.
func (e *examination) explainAbsence(ctx context.Context, failure *connectError, mayBeService bool) {
	var service map[string]string
	if mayBeService {
		service = serviceProperties(ctx, "LoadState", "ActiveState", "SubState")
	}
	const readLog = "see journalctl -u kedge"
	switch state := service["ActiveState"]; {
	case service["LoadState"] == "masked":
		e.fault("broker", "the broker is down: its service is masked", "run systemctl unmask kedge, then systemctl start kedge")
	case service["LoadState"] != "loaded":
		e.fault("broker", fmt.Sprintf("the broker is down, hung or not at %s: %s", failure.address, failure.reason),
			"start it with kedge serve, and read what it prints; or say where it is, with --config, --socket or --brokers")
	case state == "inactive" || state == "deactivating":
		e.fault("broker", "the broker is down: its service is stopped", "run systemctl start kedge")
	case state == "failed" || strings.HasPrefix(service["SubState"], "auto-restart"):
		e.fault("broker", "the broker is down: its service fails"+lastComplaint(ctx), readLog+", and mend what it names; "+
			either(state == "failed", "then run systemctl restart kedge", "systemd keeps trying to start it"))
	case state == "activating":
		e.fault("broker", "the broker is still starting", "wait for it; if that takes minutes, a disk may hang: "+readLog)
	default:
		e.fault("broker", "the service runs, but the broker does not answer: "+failure.reason, "run this as root; if it says the same, "+readLog+", and run systemctl restart kedge")
	}
}

// examineHost judges the host for the disks that the broker has, or else for those that it would open.
func (e *examination) examineHost(socket string) {
	settings := *e.box.settings
	reported := make(map[string]bool) // the directories that the broker has said enough of
	if e.Answers {
		settings.LogDirs = nil
		for _, d := range e.Disks {
			if reported[d.Path] = d.State == web.Missing || d.State == web.Failed || d.State == web.Unused; !reported[d.Path] {
				settings.LogDirs = append(settings.LogDirs, d.Path)
			}
		}
	} else if e.box.settingsErr != nil {
		settings.LogDirs = nil
	}
	e.box.dirs, e.box.findings = settings.LogDirs, checkFor(thisHost, &settings, socket)
	var untuned []string
	for _, f := range e.box.findings {
		switch {
		case f.Level == sysctl.OK, reported[f.Subject]:
		case f.Name == "descriptors" && !e.Answers: // with no broker to look at, that is the limit of the user's shell
		case f.Level == sysctl.Warning && f.Tunable:
			untuned = append(untuned, findingTitle(f))
		default:
			e.Problems = append(e.Problems, problem{f.Level, "host", fmt.Sprintf("%s: %s (wanted: %s)", findingTitle(f), f.Found, f.Wanted), f.Fix})
		}
	}
	if len(untuned) > 0 {
		e.warn("host", "the kernel is not tuned for a broker: "+someOf(untuned), "run kedge tune as root; kedge check says why")
	}
}
