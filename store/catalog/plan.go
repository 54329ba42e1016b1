package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"kedge/store/disk"
)

// Reasons to refuse a topic.
var (
	ErrTopicExists   = errors.New("the topic already exists")
	ErrInvalidName   = errors.New("invalid topic name")
	ErrPartitions    = errors.New("invalid number of partitions")
	ErrTooMany       = errors.New("too many partitions")
	ErrReplication   = errors.New("invalid replication factor")
	errNoDiskForName = fmt.Errorf("%w: none can take the topic", disk.ErrOffline)
)

const (
	// MaxNameLength and MaxPartitions keep a partition's directory name within a file system's 255 bytes.
	MaxNameLength = 249
	// MaxPartitions bounds the partitions of all topics together.
	MaxPartitions = 100_000
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName returns an error unless name is legal for a topic, and so safe in a path.
func CheckName(name string) error {
	switch {
	case len(name) > MaxNameLength:
		return fmt.Errorf("%w: it is longer than %d characters", ErrInvalidName, MaxNameLength)
	case name == "." || name == ".." || !legalName.MatchString(name):
		return fmt.Errorf("%w %q: use ASCII letters, digits, '.', '_' and '-', other than \".\" or \"..\" alone", ErrInvalidName, name)
	}
	return nil
}

// Space is an online disk's offer to hold partitions.
type Space struct {
	Disk      disk.ID
	FreeBytes int64
}

// Plan gathers new topics and partitions that can be created together, in one change.
type Plan struct {
	Topics  []*Topic
	Growths map[string][]Partition

	state        *State
	spaces       []Space
	unplaced     bool
	load         map[disk.ID]int // copies on each disk
	copies       int
	partitions   int
	byMetricName map[string]string
}

// Plan starts a plan that places partitions on the given disks.
func (s *State) Plan(spaces []Space) *Plan {
	p := &Plan{state: s, spaces: spaces, load: maps.Clone(s.load), partitions: s.partitions, byMetricName: make(map[string]string)}
	p.Growths = make(map[string][]Partition)
	for _, copies := range s.load {
		p.copies += copies
	}
	return p
}

// PlanUnplaced starts a plan whose partitions get no copies.
func (s *State) PlanUnplaced() *Plan {
	p := s.Plan(nil)
	p.unplaced = true
	return p
}

// Choose returns a disk for one more copy of a topic's partitions.
func (p *Plan) Choose(topic string) (id disk.ID, ok bool) {
	spaces := p.spacesFor(topic)
	if len(spaces) == 0 {
		return id, false
	}
	id = p.choose(spaces, p.load, Partition{})
	p.load[id]++
	p.copies++
	return id, true
}

func (p *Plan) spacesFor(topic string) []Space {
	return slices.DeleteFunc(slices.Clone(p.spaces), func(space Space) bool { return p.state.Haunted(space.Disk, topic) })
}

// Add places a topic's partitions and adds it to the plan, or says why it cannot exist.
func (p *Plan) Add(topic *Topic, partitions int32, ceiling int64) error {
	if err := p.check(topic, partitions); err != nil {
		return err
	}
	var err error
	if topic.Partitions, err = p.place(topic, int(partitions), ceiling); err != nil {
		return err
	}
	p.Topics = append(p.Topics, topic)
	p.byMetricName[metricName(topic.Name)] = topic.Name
	return nil
}

// Grow places the partitions that bring an existing topic to a count, or says why it cannot have them.
func (p *Plan) Grow(topic *Topic, count int32, ceiling int64) error {
	if int(count) <= len(topic.Partitions) {
		return fmt.Errorf("%w: the topic already has %d, and can only gain more", ErrPartitions, len(topic.Partitions))
	}
	added, err := p.place(topic, int(count)-len(topic.Partitions), ceiling)
	if err == nil {
		p.Growths[topic.Name] = added
	}
	return err
}

// place finds disks for further partitions of a topic.
func (p *Plan) place(topic *Topic, partitions int, ceiling int64) (added []Partition, err error) {
	if partitions > MaxPartitions-p.partitions {
		return nil, fmt.Errorf("%w: the broker has %d and allows %d", ErrTooMany, p.partitions, MaxPartitions)
	}
	spaces := p.spacesFor(topic.Name)
	if len(spaces) == 0 && !p.unplaced {
		return nil, errNoDiskForName
	}
	placed := make(map[disk.ID]int, len(spaces))
	for _, entry := range topic.Partitions {
		for _, c := range entry.Copies {
			placed[c.Disk]++
		}
	}
	for range partitions {
		entry := Partition{Ceiling: ceiling}
		for range min(int(topic.ReplicationFactor), len(spaces)) {
			id := p.choose(spaces, placed, entry)
			entry.Copies = append(entry.Copies, Copy{Disk: id})
			placed[id]++
			p.load[id]++
			p.copies++
		}
		added = append(added, entry)
		p.partitions++
	}
	return added, nil
}

func (p *Plan) check(topic *Topic, partitions int32) error {
	if err := CheckName(topic.Name); err != nil {
		return err
	}
	for _, names := range []map[string]string{p.state.byMetricName, p.byMetricName} {
		if other, taken := names[metricName(topic.Name)]; other == topic.Name {
			return fmt.Errorf("%w: %s", ErrTopicExists, other)
		} else if taken {
			return fmt.Errorf("%w: %q differs from topic %q only in '.' and '_'", ErrInvalidName, topic.Name, other)
		}
	}
	switch {
	case topic.ReplicationFactor < 1:
		return fmt.Errorf("%w: it must be 1 or more, or -1 for the default", ErrReplication)
	case partitions < 1:
		return fmt.Errorf("%w: it must be 1 or more, or -1 for the default", ErrPartitions)
	}
	return nil
}

// choose spreads a topic over the disks in proportion to their free bytes. A disk's share of all copies counts as a
// fraction of one more, which does the same for topics too small to spread.
func (p *Plan) choose(spaces []Space, placed map[disk.ID]int, entry Partition) disk.ID {
	crowding := func(space Space) float64 {
		if entry.On(space.Disk) != nil {
			return math.Inf(1)
		}
		share := float64(p.load[space.Disk]+1) / float64(p.copies+1)
		return (float64(placed[space.Disk]) + share) / float64(space.FreeBytes+1)
	}
	best := spaces[0]
	for _, space := range spaces[1:] {
		if crowding(space) < crowding(best) {
			best = space
		}
	}
	return best.Disk
}
