package group

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

func (tp TopicPartition) compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(tp.Topic, other.Topic), cmp.Compare(tp.Partition, other.Partition))
}

// Offset is a group's position in a partition.
type Offset struct {
	TopicPartition
	TopicID     [16]byte // keeps the position from applying to a later topic of the same name
	Offset      int64
	LeaderEpoch int32
	Metadata    string

	// Unstable, in what is fetched, says that an open transaction has committed in the partition too.
	Unstable bool
}

// A position is an offset as a group holds it.
type position struct {
	Offset
	committed stamp
}

const noLeaderEpoch = -1

// NoOffset is the position of a group that has committed nothing in tp.
func NoOffset(tp TopicPartition) Offset {
	return Offset{TopicPartition: tp, Offset: -1, LeaderEpoch: noLeaderEpoch}
}

// commit stores offsets, and returns the outcome for each.
func (s *state) commit(now time.Time, c Caller, offsets []Offset) []error {
	return s.commitEach(now, c, offsets, false, func(g *group, o Offset) { s.storeOffset(now, g, o) })
}

func (s *state) commitEach(now time.Time, c Caller, offsets []Offset, transactional bool, store func(*group, Offset)) []error {
	if commitSize(c.Group, offsets) > maxCommitBytes {
		return slices.Repeat([]error{ErrCommitTooLarge}, len(offsets))
	}
	g, err := s.groupToCommit(now, c, offsets, transactional)
	if err != nil {
		return slices.Repeat([]error{err}, len(offsets))
	}
	outcomes := make([]error, len(offsets))
	for i, o := range offsets {
		if len(o.Metadata) > min(int(s.settings.OffsetMetadataMaxBytes), maxStringBytes) {
			outcomes[i] = ErrOffsetMetadataTooLarge
			continue
		}
		growth := o.weight()
		if before, ok := g.offsets[o.TopicPartition]; ok {
			growth -= before.weight()
		}
		if outcomes[i] = s.afford(now, g, growth); outcomes[i] != nil {
			continue
		}
		o.Topic, o.Metadata = strings.Clone(o.Topic), strings.Clone(o.Metadata)
		store(g, o)
	}
	s.tidy(now, g)
	return outcomes
}

func commitSize(groupID string, offsets []Offset) int {
	const fixedFields = 64
	size := 0
	for _, o := range offsets {
		size += recordOverhead + fixedFields + len(groupID) + len(o.Topic) + len(o.Metadata)
	}
	return size
}

// groupToCommit checks that the caller may commit: it is a current member, or it claims no generation (it is a
// tool, or assigns its own partitions) and there are no members to contradict.
func (s *state) groupToCommit(now time.Time, c Caller, offsets []Offset, transactional bool) (*group, error) {
	switch g := s.groups[c.Group]; {
	case g == nil && c.Generation < 0:
		return s.admit(c.Group)
	case g == nil:
		return nil, ErrGroupNotFound
	case !g.inhabited() && c.Generation < 0:
		return g, nil
	case transactional && c.anonymous():
		return g, nil // older producers cannot say for which member they commit
	case g.consumers != nil:
		return g, g.consumers.checkCommit(c, offsets)
	}
	g, m, err := s.current(c)
	if err != nil || transactional {
		return g, err
	}
	// Members commit as they give partitions up for a rebalance, but own none between its join and its sync.
	if g.phase == syncing {
		return nil, ErrRebalancing
	}
	s.renewSession(now, m)
	return g, nil
}

// fetch returns the group's position in each partition.
func (s *state) fetch(groupID string, partitions []TopicPartition) []Offset {
	g := cmp.Or(s.groups[groupID], &group{})
	offsets := make([]Offset, len(partitions))
	for i, tp := range partitions {
		offsets[i] = NoOffset(tp)
		if p, ok := g.offsets[tp]; ok {
			offsets[i] = p.Offset
		}
		offsets[i].Unstable = g.undecided[tp] != nil
	}
	return offsets
}

// fetchAll returns the group's offsets, by topic and partition.
func (s *state) fetchAll(groupID string) []Offset {
	g := s.groups[groupID]
	if g == nil {
		return nil
	}
	return s.fetch(groupID, slices.SortedFunc(maps.Keys(g.offsets), TopicPartition.compare))
}

// dropTopic erases every group's offsets in a deleted topic.
func (s *state) dropTopic(now time.Time, name string, id [16]byte) {
	for g := range s.readers[id] {
		s.note(slog.LevelDebug, g, "committed offsets dropped with their topic", "topic", name)
		for tp, o := range g.offsets {
			if o.TopicID == id {
				s.eraseOffset(now, g, tp)
			}
		}
		s.tidy(now, g)
	}
}

// reconcile erases the offsets of topics that were deleted while the shard was not listening. With lower, it
// also brings back offsets that are past their partition's end: the records were lost, and the group would
// skip those that take their place.
func (s *state) reconcile(now time.Time, topics Topics, lower bool) {
	for _, g := range s.groups {
		for tp, o := range g.offsets {
			if !exists(topics, o.Offset) {
				s.eraseOffset(now, g, tp)
				continue
			}
			if end, ok := topics.EndOffset(tp.Topic, tp.Partition); lower && ok {
				s.lower(now, g, o.Offset, end)
			}
		}
	}
}

// lowerAll applies lower to every group that reads one of the partitions.
func (s *state) lowerAll(now time.Time, ends []Offset) {
	for _, end := range ends {
		for g := range s.readers[end.TopicID] {
			if o, ok := g.offsets[end.TopicPartition]; ok && o.TopicID == end.TopicID {
				s.lower(now, g, o.Offset, end.Offset)
			}
		}
	}
}

func (s *state) lower(now time.Time, g *group, o Offset, end int64) {
	if o.Offset > end {
		s.note(slog.LevelWarn, g, "committed offset lowered to the end of its partition",
			"topic", o.Topic, "partition", o.Partition, "committed", o.Offset, "end", end)
		o.Offset, o.LeaderEpoch = end, noLeaderEpoch
		s.storeOffset(now, g, o)
	}
}

// exists reports whether the partition that o was committed in is still there.
func exists(topics Topics, o Offset) bool {
	id, partitions, ok := topics.TopicID(o.Topic)
	return ok && id == o.TopicID && o.Partition < partitions
}

func (s *state) setOffset(g *group, o position) {
	if g.offsets == nil {
		g.offsets = map[TopicPartition]position{}
	}
	if old, ok := g.offsets[o.TopicPartition]; !ok || old.TopicID != o.TopicID {
		s.unsetOffset(g, o.TopicPartition)
		if s.readers[o.TopicID] == nil {
			s.readers[o.TopicID] = map[*group]int{}
		}
		s.readers[o.TopicID][g]++
	}
	g.offsets[o.TopicPartition] = o
}

func (s *state) unsetOffset(g *group, tp TopicPartition) {
	o, ok := g.offsets[tp]
	if !ok {
		return
	}
	delete(g.offsets, tp)
	decrement(s.readers[o.TopicID], g)
	if len(s.readers[o.TopicID]) == 0 {
		delete(s.readers, o.TopicID)
	}
}
