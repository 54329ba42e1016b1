package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// Source says where a value came from, in the numbers of Kafka's protocol. The lowest wins.
type Source int8

// The sources of settings.
const (
	SourceTopic   Source = 1
	SourceNode    Source = 2 // set by a client, for this broker
	SourceCluster Source = 3 // set by a client, for every broker
	SourceBroker  Source = 4 // the file or a flag
	SourceDefault Source = 5
)

// Type is a setting's type, in the numbers of Kafka's protocol.
type Type int8

// The types of settings.
const (
	TypeBoolean Type = iota + 1
	TypeString
	TypeInt
	TypeShort
	TypeLong
	TypeDouble
	TypeList
)

// Given is a value that one source gave to one name.
type Given struct {
	Name   string
	Value  string
	Source Source
}

// Described is a setting as clients are shown it.
type Described struct {
	Given
	Unset    bool
	ReadOnly bool
	Type     Type
	Help     string
	// Synonyms has every value given for the setting under any of its names, the one in force first.
	Synonyms []Given
}

// DescribeTopic lists, by name, the settings of a topic with these overrides. It leaves out any that TopicSettings does.
func (b *Broker) DescribeTopic(overrides map[string]string) []Described {
	table := topicTable(new(Topic))
	described := make([]Described, 0, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		s := table[name]
		d := Described{Given: Given{name, s.initial, SourceDefault}, Type: s.value.kind, Help: s.help}
		if text, ok := overrides[name]; ok {
			if canonical, err := s.value.setStored(name, text); err == nil {
				d.Given = Given{name, canonical, SourceTopic}
				d.Synonyms = append(d.Synonyms, d.Given)
			}
		}
		for _, g := range slices.Backward(b.given) {
			if g.topic != name {
				continue
			}
			if len(d.Synonyms) == 0 {
				d.Value, d.Source = g.onTopic(), g.Source
			}
			d.Synonyms = append(d.Synonyms, g.Given)
		}
		described = append(described, d)
	}
	return described
}

// Describe lists the broker's settings by name.
func (b *Broker) Describe() []Described {
	described := []Described{b.describeUplinks()}
	for _, s := range new(Broker).settings() {
		d := Described{Name: s.name, Source: SourceDefault, Unset: true, ReadOnly: !s.live, Type: s.value.kind, Help: s.help}
		for _, g := range slices.Backward(b.given) {
			if g.Name == s.name && d.Unset {
				d.Given, d.Unset = g.Given, false
			}
			if g.Name == s.name || s.topic != "" && g.topic == s.topic {
				d.Synonyms = append(d.Synonyms, g.Given)
			}
		}
		described = append(described, d)
	}
	slices.SortFunc(described, func(x, y Described) int { return cmp.Compare(x.Name, y.Name) })
	return described
}

// DescribeCluster lists only what clients have set for every broker.
func (b *Broker) DescribeCluster() []Described {
	var described []Described
	for _, d := range b.Describe() {
		if i := slices.IndexFunc(d.Synonyms, func(g Given) bool { return g.Source == SourceCluster && g.Name == d.Name }); i >= 0 {
			d.Given, d.Synonyms = d.Synonyms[i], d.Synonyms[i:i+1]
			described = append(described, d)
		}
	}
	return described
}

// An assignment is a value that was applied to a Broker.
type assignment struct {
	Given
	entry  entry
	topic  string // the setting's name on a topic
	millis int64  // in its unit, if it is a time
}

// onTopic spells the value as a topic would, whose times are all in milliseconds.
func (a assignment) onTopic() string {
	if n, err := strconv.ParseInt(a.Value, 10, 64); err == nil && a.millis > 1 {
		return strconv.FormatInt(max(n*a.millis, -1), 10)
	}
	return a.Value
}
