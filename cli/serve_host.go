package cli

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"kedge/sysctl"
)

// findingsLifetime keeps scrapes and open consoles from surveying the host over and over.
const findingsLifetime = time.Minute

// A hostCheck has its lock held while it is made, so that callers share one.
type hostCheck struct {
	sync.Mutex
	at       time.Time
	findings []sysctl.Finding
}

func logFindings(logger *slog.Logger, findings []sysctl.Finding) {
	var untuned []string
	for _, f := range findings {
		switch {
		case f.Level == sysctl.OK || f.Told:
		case f.Tunable:
			untuned = append(untuned, fmt.Sprintf("%s is %s (wanted %s)", findingTitle(f), f.Found, f.Wanted))
		case f.Level == sysctl.Fault:
			logger.Error("the host has a fault", "check", findingTitle(f), "found", f.Found, "wanted", f.Wanted, "fix", f.Fix)
		default:
			logger.Warn("the host could be set up better", "check", findingTitle(f), "found", f.Found, "wanted", f.Wanted, "fix", f.Fix)
		}
	}
	if untuned != nil {
		logger.Warn("the kernel is not tuned for a broker", "found", strings.Join(untuned, "; "), "fix", "run kedge tune as root; kedge check says why")
	}
}

// hostFindings is for the running broker, and up to a minute old. It waits a few seconds at most. The result is shared,
// and must not be changed.
func (d *daemon) hostFindings() []sysctl.Finding {
	last := &d.lastCheck
	last.Lock()
	defer last.Unlock()
	if last.findings == nil || time.Since(last.at) > findingsLifetime {
		var dirs []string
		for _, disk := range d.store.Glance() {
			dirs = append(dirs, disk.Path)
		}
		last.findings, last.at = thisHost.Check(needsOf(d.settings, dirs...)), time.Now()
	}
	return last.findings
}
