package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// A name within this many edits of a setting's is a slip of the hand.
	slipEdits = 2
	// maxNameBytes is more than any setting of Kafka's has.
	maxNameBytes = 128
)

// errUnknown says what to write instead of an entry whose name is not in the table. It never quotes the value.
func (b *Broker) errUnknown(e entry) error {
	return fmt.Errorf("%s: %w %s: %s", e.origin, ErrInvalid, b.mention(e), b.advise(e.name))
}

func (b *Broker) advise(name string) string {
	if name == uplinkKey || strings.HasPrefix(name, uplinkKey+".") {
		return "an uplink is an [[uplink]] table in a TOML file"
	}
	if own := b.brokerName(name); own != "" {
		return "that is its name on a topic; the broker's is " + own
	}
	if own, ok := formerNames[name]; ok {
		return "outside a Kafka file, write " + own
	}
	nearest, edits := b.nearest(name)
	if rule, ok := foreignRuleFor(name); ok && edits > slipEdits {
		return rule.reason
	}
	return "no such name; the nearest is " + nearest
}

// brokerName returns the broker-wide name for a topic's setting, or "".
func (b *Broker) brokerName(onTopic string) (name string) {
	for _, s := range b.settings() {
		if s.topic != "" && s.topic == onTopic {
			name = s.name
		}
	}
	return name
}

// nearest returns the setting whose name is the fewest edits away. One that has all of name in it is a better guess than
// any but a slip.
func (b *Broker) nearest(name string) (nearest string, edits int) {
	return nearestAmong(b.settings(), name)
}

func nearestAmong(table []setting, name string) (nearest string, edits int) {
	name = strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name[:min(len(name), maxNameBytes)]))
	best := 2 * maxNameBytes
	for _, s := range table {
		distance := levenshtein.ComputeDistance(name, s.name)
		score := distance
		if distance > slipEdits && !strings.Contains(s.name, name) {
			score += maxNameBytes
		}
		if nearest == "" || score < best {
			nearest, edits, best = s.name, distance, score
		}
	}
	return nearest, edits
}
