package store

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"

	"kedge/config"
	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/partition"
)

// Scope says whose settings are meant.
type Scope int

// A topic's settings win over the broker's, and those over the cluster's.
const (
	OfTopic Scope = iota
	OfBroker
	OfCluster
)

// Alteration asks for a change of settings.
type Alteration struct {
	Scope Scope
	Topic string
	Edits []config.Edit
	// Replace drops whatever was set before.
	Replace bool

	Err error // the outcome
}

// Settings returns the broker's settings under those that clients have set. They must not be changed.
func (s *Store) Settings() *config.Broker { return s.live.Load() }

// Alter makes those of the alterations that are valid, in one durable step, or with dryRun only says which are. No two
// may have the same subject.
func (s *Store) Alter(alterations []*Alteration, dryRun bool) {
	err := s.amend(func() *control.Edit {
		change := catalog.Change{TopicSettings: make(map[string]catalog.Settings), BrokerSettings: make(map[string]catalog.Settings)}
		for _, a := range alterations {
			a.Err = s.planAlteration(a, change)
		}
		if dryRun || len(change.TopicSettings)+len(change.BrokerSettings) == 0 {
			return nil
		}
		return &control.Edit{Change: change}
	})
	for _, a := range alterations {
		a.Err = cmp.Or(a.Err, err)
	}
}

// Reload puts freshly loaded settings into effect, beneath those that clients have set. After an error nothing has changed.
func (s *Store) Reload(loaded *config.Broker) (config.Changes, error) {
	tightened, changes, err := s.reload(loaded)
	secure(tightened)
	return changes, err
}

func (s *Store) reload(loaded *config.Broker) (tightened []*partition.Partition, _ config.Changes, _ error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	base, changes, err := s.base.Reload(loaded)
	if err != nil {
		return nil, changes, err
	}
	s.base = base
	tightened = s.spreadSettings(func(string) bool { return true })
	// Those who sleep for an interval that is a setting look at it again.
	close(*s.reloaded.Swap(new(make(chan struct{}))))
	for _, m := range s.onlineMounts() {
		m.AskForUpkeep()
	}
	return tightened, changes, nil
}

// secure brings records that were acknowledged under a weaker promise under the new one, before that is confirmed.
func secure(tightened []*partition.Partition) {
	exposed := make(map[*disk.Disk]bool)
	for _, p := range tightened {
		p.Quiesce()
		for _, l := range p.Standing().Copies {
			exposed[l.Disk()] = true
		}
	}
	for d := range exposed {
		if d.Await(d.Checkpoint) != nil {
			d.CheckpointSoon() // which reports it, and goes on trying
		}
	}
}

// enactSettings is enact's part for settings.
func (s *Store) enactSettings(change catalog.Change) (tightened []*partition.Partition) {
	if len(change.TopicSettings)+len(change.BrokerSettings) == 0 {
		return nil
	}
	for broker, settings := range change.BrokerSettings {
		s.logger.Info("changed settings", "broker", broker, "settings", settings)
		s.warnOfIneffective(settings, "broker", broker)
	}
	for name, overrides := range change.TopicSettings {
		next := *s.Topic(name)
		next.Overrides = overrides
		s.publish(&next)
		s.logger.Info("changed settings", "topic", name, "settings", overrides)
		s.warnOfIneffective(overrides, "topic", name)
	}
	return s.spreadSettings(func(topic string) bool {
		_, altered := change.TopicSettings[topic]
		return altered || len(change.BrokerSettings) > 0
	})
}

func (s *Store) warnOfIneffective(settings catalog.Settings, kind, name string) {
	for _, note := range config.Ineffective(settings) {
		s.logger.Warn("a setting changes nothing", kind, name, "why", note)
	}
}

// spreadSettings works out the settings in force, and gives the partitions of the affected topics theirs. It returns those
// that may hold records more loosely than is now allowed. It needs changing.
func (s *Store) spreadSettings(affected func(topic string) bool) (tightened []*partition.Partition) {
	s.loadSettings()
	for _, topic := range s.Topics() {
		if !affected(topic.Name) {
			continue
		}
		now := s.topicSettings(s.catalog.Topics[topic.Name])
		for _, p := range topic.Partitions {
			if was := p.Settings(); was.Cached && (!now.Cached || now.FlushInterval < was.FlushInterval || now.FlushMessages < was.FlushMessages) {
				tightened = append(tightened, p)
			}
			p.SetSettings(now)
		}
	}
	s.reconcile() // for min.insync.replicas
	return tightened
}

func (s *Store) planAlteration(a *Alteration, change catalog.Change) error {
	kept := func(stored catalog.Settings) catalog.Settings {
		if a.Replace {
			return nil
		}
		return stored
	}
	if a.Scope != OfTopic {
		key := s.settingsKey(a.Scope)
		edited, err := s.Settings().EditBroker(kept(s.catalog.BrokerSettings[key]), a.Edits)
		if err == nil {
			change.BrokerSettings[key] = edited
		}
		return err
	}

	entry := s.catalog.Topics[a.Topic]
	if entry == nil {
		return ErrUnknownTopic
	}
	edited, err := s.Settings().EditTopic(kept(entry.Settings), a.Edits)
	if err != nil {
		return err
	}
	if IsInternal(a.Topic) {
		own := internalSettings()
		maps.Copy(own, edited)
		if edited = own; edited["cleanup.policy"] != "compact" || edited["durability"] != "sync" {
			return fmt.Errorf("%w: %s must keep cleanup.policy=compact and durability=sync", config.ErrInvalid, a.Topic)
		}
	}
	change.TopicSettings[a.Topic] = edited
	return nil
}

// internalSettings are the overrides of the broker's own topics. Deleting one puts it back.
func internalSettings() map[string]string {
	return map[string]string{"cleanup.policy": "compact", "durability": "sync", "segment.bytes": "16777216"}
}

func (s *Store) settingsKey(scope Scope) string {
	if scope == OfCluster {
		return ""
	}
	return strconv.Itoa(int(s.settings.NodeID))
}

const unusableSettings = "ignoring stored settings that this release cannot use; if one says what to keep, nothing is deleted until it is set again"

// loadSettings takes the broker's settings from the catalog. It needs changing.
func (s *Store) loadSettings() {
	stored := s.catalog.BrokerSettings
	live, err := s.base.With(stored[s.settingsKey(OfCluster)], stored[s.settingsKey(OfBroker)])
	if err != nil {
		s.logger.Error(unusableSettings, "error", err)
	}
	s.live.Store(live)
}

func (s *Store) topicSettings(entry *catalog.Topic) config.Topic {
	settings, err := s.Settings().TopicSettings(entry.Settings)
	if err != nil {
		s.logger.Error(unusableSettings, "topic", entry.Name, "error", err)
	}
	return settings
}
