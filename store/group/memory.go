package group

import "time"

const (
	// These are about what each takes, besides its names and metadata.
	groupCost, offsetCost, pendingCost, ownerCost = 512, 256, 192, 192

	// The groups are weighed again at most this often while they seem too heavy, and at least this often while they grow.
	soonestWeighing, latestWeighing = time.Second, time.Minute
)

// A scale keeps a shard within its share of memory. Whatever grows is added at once, and whatever has gone is found by
// weighing it all again, so no removal has to be accounted for.
type scale struct {
	bytes     int64
	weighedAt time.Time
}

// afford takes in that a group grows, unless there is no room. What does not grow is never refused, so the members and
// offsets that a shard has go on working.
func (s *state) afford(now time.Time, g *group, growth int) error {
	if growth <= 0 {
		return nil
	}
	if g.vacant() {
		growth += groupCost + len(g.id)
	}
	if !s.weighsAtMost(now, s.settings.ShardMemory-int64(growth)) {
		return ErrNoMemory
	}
	s.scale.bytes += int64(growth)
	return nil
}

// crowded reports whether the shard has used half of its groups or its memory.
func (s *state) crowded(now time.Time) bool {
	return len(s.groups) > maxGroupsPerShard/2 || !s.weighsAtMost(now, s.settings.ShardMemory/2)
}

func (s *state) weighsAtMost(now time.Time, limit int64) bool {
	if age := now.Sub(s.scale.weighedAt); age >= latestWeighing || age >= soonestWeighing && s.scale.bytes > limit {
		s.scale = scale{weighedAt: now}
		for _, g := range s.groups {
			s.scale.bytes += int64(g.weight())
		}
	}
	return s.scale.bytes <= limit
}

func (g *group) weight() int {
	n := groupCost + len(g.id) + g.bytes + g.assignmentBytes()
	for id := range g.pending {
		n += pendingCost + len(id)
	}
	if c := g.consumers; c != nil {
		n += c.bytes + ownerCost*len(c.owners)
	}
	for _, p := range g.offsets {
		n += p.weight()
	}
	for _, open := range g.undecided {
		for _, u := range open {
			n += u.weight()
		}
	}
	return n
}

func (r *roster) assignmentBytes() (n int) {
	for _, m := range r.members {
		n += len(m.assignment)
	}
	return n
}

func (o Offset) weight() int { return offsetCost + len(o.Topic) + len(o.Metadata) }
