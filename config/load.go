package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An entry is a value as an operator or the table wrote it.
type entry struct {
	name, text string
	origin     string // FILE:LINE, or one of the two below
}

// The origins that are not in a file.
const (
	FromDefault = "default"
	fromFlag    = "command line"
)

// Default returns the settings of a broker with no file and no flags.
func Default() *Broker {
	b := new(Broker)
	for _, s := range b.settings() {
		if s.initial == "" {
			continue
		}
		if err := b.assign(s, entry{s.name, s.initial, FromDefault}, SourceDefault); err != nil {
			panic(err) // the table contradicts itself
		}
	}
	return b
}

// Load lays over the defaults the file, unless it is "", then the TOML files in the conf.d beside it, and then the
// overrides. The file is TOML, or Kafka's if it is named as one. Each override is NAME=VALUE, with lists comma-separated.
func Load(file string, overrides []string) (*Broker, error) {
	b := Default()
	if file != "" {
		if err := b.applyFiles(file); err != nil {
			return nil, err
		}
	}
	var flags []entry
	for _, override := range overrides {
		name, text, ok := strings.Cut(override, "=")
		if !ok {
			return nil, fmt.Errorf("%s: %w %s: want NAME=VALUE", fromFlag, ErrInvalid, b.mention(entry{name: name}))
		}
		flags = append(flags, entry{strings.TrimSpace(name), text, fromFlag})
	}
	if err := b.apply(flags); err != nil {
		return nil, err
	}
	if err := b.checkTogether(); err != nil {
		return nil, b.locate(err)
	}
	return b, nil
}

// apply sets what one file, or the command line, says. It goes in the table's order, which is what ranks the several
// names of one field. Of two entries with one name, the later wins.
func (b *Broker) apply(entries []entry) error {
	last := make(map[string]entry)
	for _, e := range entries {
		if _, known := b.row(e.name); !known {
			return b.errUnknown(e)
		}
		last[e.name] = e
	}
	var faults []error
	for _, s := range b.settings() {
		if e, ok := last[s.name]; ok {
			if err := b.assignTyped(s, e); err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", e.origin, err))
			} else if s.inert {
				b.Reading.Warnings = append(b.Reading.Warnings, e.origin+": "+s.noEffect())
			}
		}
	}
	return errors.Join(faults...)
}

// assignTyped is assign for what a person typed, who has more ways to spell a value than a client has.
func (b *Broker) assignTyped(s setting, e entry) error {
	if holdsSecret(e.text) {
		return fmt.Errorf("%w %s: its value seems to hold a password or a key, which no setting takes", ErrInvalid, s.name)
	}
	strict, err := s.strictSpelling(e.text)
	if err != nil {
		return fmt.Errorf("%w %s = %q: %w", ErrInvalid, s.name, e.text, err)
	}
	if err = b.assign(s, entry{e.name, strict, e.origin}, SourceBroker); err != nil && !strings.Contains(e.text, strict) {
		return fmt.Errorf("%w (it is written %q)", err, e.text)
	}
	return err
}

// assign sets a row that is bound to b.
func (b *Broker) assign(s setting, e entry, source Source) error {
	canonical, err := s.value.set(s.name, e.text)
	if err == nil {
		b.given = append(b.given, assignment{Given{s.name, canonical, source}, e, s.topic, s.value.millis})
	}
	return err
}

// row finds a setting by its broker-wide name.
func (b *Broker) row(name string) (setting, bool) {
	table := b.settings()
	if i := slices.IndexFunc(table, func(s setting) bool { return s.name == name }); i >= 0 {
		return table[i], true
	}
	return setting{}, false
}

// checkTogether checks the rules that span settings.
func (b *Broker) checkTogether() error {
	if err := b.resolveListeners(); err != nil {
		return err
	}
	if err := b.resolveCluster(); err != nil {
		return err
	}
	return b.Groups.check()
}

// blame returns the entry in force for the setting that an error of checkTogether begins with.
func (b *Broker) blame(err error) entry {
	for _, a := range slices.Backward(b.given) {
		if strings.HasPrefix(err.Error(), fmt.Sprintf("%v %s:", ErrInvalid, a.Name)) {
			return a.entry
		}
	}
	return entry{}
}

func (b *Broker) locate(err error) error {
	if origin := cmp.Or(b.blame(err).origin, FromDefault); origin != FromDefault {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return err
}

// Unset reports whether nobody has given a setting a value.
func (b *Broker) Unset(name string) bool {
	return !slices.ContainsFunc(b.given, func(a assignment) bool { return a.Name == name && a.Source != SourceDefault })
}
