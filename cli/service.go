package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	serviceUnit = "kedge.service"
	// serviceAccount names its user and its group.
	serviceAccount  = "kedge"
	serviceStateDir = "/var/lib/kedge-state"
	// packagedFile is the package's settings file.
	packagedFile = "/etc/kedge/kedge.toml"
	// toolPatience bounds a run of systemctl or journalctl.
	toolPatience = examineTimeout
)

// serviceFile is what the unit gives its broker for --config. That is another than the package's after make install, or
// if the operator has said so.
func serviceFile() string {
	// systemctl puts quotes around an assignment that has a space in it.
	assignment := regexp.MustCompile(`(?:^| )(?:CONFIG=(\S+)|"CONFIG=([^"]+)")`)
	if found := assignment.FindStringSubmatch(serviceProperties(context.Background(), "Environment")["Environment"]); found != nil {
		return found[1] + found[2]
	}
	return packagedFile
}

// serviceProperties is empty where there is no systemd.
func serviceProperties(ctx context.Context, names ...string) map[string]string {
	text, _ := runTool(ctx, "systemctl", "show", serviceUnit, "--property="+strings.Join(names, ","))
	properties := make(map[string]string)
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = value
	}
	return properties
}

func serviceLog(ctx context.Context, lines int, format string) ([]byte, error) {
	return runTool(ctx, "journalctl", "--unit="+serviceUnit, "--lines="+strconv.Itoa(lines), "--output="+format, "--no-pager", "--all")
}

// lastComplaint is what the broker last gave as its reason to exit, ready to end a sentence.
func lastComplaint(ctx context.Context) string {
	const linesOfOneStart = 40
	text, _ := serviceLog(ctx, linesOfOneStart, "cat") // the user may not be allowed to read it
	for _, line := range slices.Backward(strings.Split(string(text), "\n")) {
		if reason, ok := strings.CutPrefix(line, "kedge: "); ok {
			return ": " + reason
		}
	}
	return ""
}

func runTool(ctx context.Context, name string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, toolPatience)
	defer cancel()
	command := exec.CommandContext(ctx, name, args...)
	command.WaitDelay = time.Second
	text, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %s", name, cmp.Or(strings.TrimSpace(string(exit.Stderr)), err.Error()))
	}
	return text, err
}
