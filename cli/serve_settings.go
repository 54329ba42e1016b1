package cli

import (
	"slices"

	"kedge/config"
)

// loadSettings fills d.settings, with the default of memory.limit.bytes worked out.
func (d *daemon) loadSettings() (err error) {
	if d.settings, err = d.flags.load(); err != nil {
		return err
	}
	d.logReading(d.settings.Reading)
	if d.settings.MemoryLimit, err = limitMemory(d.settings.MemoryLimit); err != nil {
		return err
	}
	d.logger.Info("read the settings", "files", d.settings.Reading.Files, "memory", size(d.settings.MemoryLimit))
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
