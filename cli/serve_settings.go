package cli

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"kedge/config"
)

// loadSettings fills d.settings and d.memory.
func (d *daemon) loadSettings() (err error) {
	if d.settings, err = d.flags.load(); err != nil {
		return err
	}
	d.logReading(d.settings.Reading)
	if d.memory, err = limitMemory(d.settings.MemoryLimit); err != nil {
		return err
	}
	d.settings.MemoryLimit = d.memory
	d.logger.Info("read the settings", "files", d.settings.Reading.Files, "memory", size(d.memory))
	return nil
}

func (d *daemon) logReading(reading config.Reading) {
	if len(reading.Ignored) > 0 {
		d.logger.Info("ignoring Kafka settings that mean nothing here; `kedge config import` says why", "names", reading.Ignored)
	}
	for _, warning := range reading.Warnings {
		d.logger.Warn("a Kafka setting needs attention", "problem", warning)
	}
}

// limitMemory works out memory.limit.bytes if it is not set, and holds Go's collector to it unless GOMEMLIMIT has spoken.
func limitMemory(limit int64) (int64, error) {
	if fromEnvironment := debug.SetMemoryLimit(-1); limit == 0 && fromEnvironment < math.MaxInt64 {
		return max(fromEnvironment, config.MinMemory), nil
	}
	if limit == 0 {
		var machine unix.Sysinfo_t
		if err := unix.Sysinfo(&machine); err != nil {
			return 0, fmt.Errorf("find the machine's memory, since memory.limit.bytes is not set: %w", err)
		}
		limit = config.DefaultMemoryLimit(os.DirFS("/"), int64(machine.Totalram)*int64(machine.Unit))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	return limit, nil
}

// reload answers SIGHUP. After an error the old settings stand.
func (d *daemon) reload() error {
	var changes config.Changes
	loaded, err := d.flags.load()
	if err == nil {
		changes, err = d.store.Reload(loaded)
	}
	if err != nil {
		d.logger.Error("cannot reload the settings; the old ones stay in force", "error", oneLine(err))
		return err
	}
	d.logReading(loaded.Reading)
	if len(changes.Pending) > 0 {
		d.logger.Warn("these settings keep their old values until a restart", "names", changes.Pending)
	}
	for _, setting := range d.store.Settings().Describe() {
		if slices.Contains(changes.Applied, setting.Name) && len(setting.Synonyms) > 0 && setting.Synonyms[0].Source < config.SourceBroker {
			d.logger.Warn("what a client has set wins over the file", "name", setting.Synonyms[0].Name, "value", setting.Synonyms[0].Value)
		}
	}
	d.logger.Info("reloaded the settings", "changed", changes.Applied)
	return nil
}
