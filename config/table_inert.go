package config

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
)

var replicaName = regexp.MustCompile(`^[0-9]+:[0-9]+$`)

// inertSettings returns the rest of Kafka's topic settings, which tune things that kedge does not have.
func inertSettings() []setting {
	hint := func(lowest, highest int64) value { return integer(new(int64), lowest, highest) }
	replicas := list("PARTITION:BROKER, or *", func(items []string) error {
		if !slices.Equal(items, []string{"*"}) && slices.ContainsFunc(items, func(item string) bool { return !replicaName.MatchString(item) }) {
			return errors.New("want * or a list of PARTITION:BROKER")
		}
		return nil
	})
	const (
		index     = "Indexes are derived from the segments, and size themselves."
		throttled = "Followers are not throttled. `disk.copy.bytes.per.second` paces copies between disks."
		tiered    = "It belongs to tiered storage."
	)
	table := []setting{
		{topic: "errors.deadletterqueue.group.enable", initial: "false", value: boolean(new(bool)), help: "It belongs to share groups, which are not served."},
		{topic: "file.delete.delay.ms", initial: "60000", value: hint(0, math.MaxInt64), help: "A deleted segment stays open for as long as a reply needs it."},
		{topic: "follower.replication.throttled.replicas", value: replicas, help: throttled},
		{topic: "index.interval.bytes", initial: "4096", value: hint(0, math.MaxInt32), help: index},
		{topic: "leader.replication.throttled.replicas", value: replicas, help: throttled},
		{topic: "local.retention.bytes", initial: "-2", value: hint(-2, math.MaxInt64), help: tiered},
		{topic: "local.retention.ms", initial: "-2", value: hint(-2, math.MaxInt64), help: tiered},
		{topic: "preallocate", initial: "false", value: boolean(new(bool)), help: "Segments are preallocated in steps wherever the file system gains by it."},
		{topic: "remote.copy.lag.bytes", initial: "-1", value: hint(-1, math.MaxInt64), help: tiered},
		{topic: "remote.copy.lag.ms", initial: "0", value: hint(-1, math.MaxInt64), help: tiered},
		{topic: "remote.log.copy.disable", initial: "false", value: boolean(new(bool)), help: tiered},
		{topic: "remote.log.delete.on.disable", initial: "false", value: boolean(new(bool)), help: tiered},
		{
			topic: "remote.storage.enable", initial: "false",
			value: only("false", "kedge has no tiered storage: every record is kept on the broker's own disks").as(TypeBoolean),
			help:  "Tiered storage is refused: every record is kept on the broker's own disks.",
		},
		{topic: "segment.index.bytes", initial: "10485760", value: hint(4, math.MaxInt32), help: index},
		{topic: "segment.jitter.ms", initial: "0", value: hint(0, math.MaxInt64), help: "Partitions that roll together share one checkpoint, so there is no need to spread them."},
	}
	for i := range table {
		table[i].inert = true
	}
	return table
}

// Ineffective returns a sentence for each of a topic's or a broker's settings that asks for something and changes nothing.
func Ineffective(settings map[string]string) (notes []string) {
	if len(settings) == 0 {
		return nil
	}
	for _, s := range slices.Concat(inertSettings(), new(Cluster).settings()) {
		if text, set := settings[cmp.Or(s.name, s.topic)]; set && s.inert && text != s.initial {
			notes = append(notes, s.noEffect())
		}
	}
	return notes
}

func (s setting) noEffect() string {
	return cmp.Or(s.name, s.topic) + " has no effect on kedge. " + s.help
}
