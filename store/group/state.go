package group

import (
	"log/slog"
	"strings"
	"time"

	"kedge/config"
	"kedge/store/batch"
)

// state is the groups of one shard. Its commands are the methods that the Coordinator calls, and timers.advance;
// after each, the caller takes the effects and carries them out.
type state struct {
	settings     config.Groups
	directory    *directory
	origin       time.Time // when the running time was zero, had the broker never stopped
	groups       map[string]*group
	readers      map[[16]byte]map[*group]int // by topic id, how many offsets each group holds there
	transactions map[int64]map[*group]bool   // by producer id, the groups that its open transaction has committed in
	timers       timers
	scale        scale
	out          effects
}

// effects is what commands ask of the world. No reply may be sent before the records are durable.
type effects struct {
	records     []batch.Record
	transaction *batch.Producer // whose transaction the records belong to, if any
	marker      batch.Batch     // in place of records
	replies     []reply
	notes       []note
}

// batches is what to append. Only housekeeping that touches many groups at once can need more than one batch, and
// it need not be atomic.
func (e effects) batches() []batch.Batch {
	if e.marker != nil {
		return []batch.Batch{e.marker}
	}
	var batches []batch.Batch
	for records := e.records; len(records) > 0; {
		n := 0
		for size := 0; n < len(records) && size <= maxCommitBytes; n++ {
			size += recordOverhead + len(records[n].Key) + len(records[n].Value)
		}
		b := batch.Build(nil, records[:n])
		if e.transaction != nil {
			b.MakeTransactional(*e.transaction)
		}
		batches, records = append(batches, b), records[n:]
	}
	return batches
}

// A ticket stands for a join or a sync, whose reply may come out of a later command. Zero is no ticket.
type ticket uint64

// A reply answers a ticket. Every ticket gets exactly one.
type reply struct {
	to   ticket
	join JoinResult
	sync SyncResult
	err  error
}

// A note is a line for the operator's log.
type note struct {
	level   slog.Level
	message string
	attrs   []any
}

func newState(settings config.Groups, topics *directory, origin time.Time) *state {
	return &state{
		settings:     settings,
		directory:    topics,
		origin:       origin,
		groups:       map[string]*group{},
		readers:      map[[16]byte]map[*group]int{},
		transactions: map[int64]map[*group]bool{},
	}
}

// take returns the effects of the commands since the last call.
func (s *state) take() effects {
	out := s.out
	s.out = effects{}
	return out
}

func (s *state) reply(r reply) { s.out.replies = append(s.out.replies, r) }

func (s *state) note(level slog.Level, g *group, message string, attrs ...any) {
	s.out.notes = append(s.out.notes, note{level, message, append([]any{"group", g.id}, attrs...)})
}

// admit creates a group for a client, within the limits.
func (s *state) admit(id string) (*group, error) {
	switch {
	case len(id) > maxNameBytes:
		return nil, ErrInvalidGroupID
	case len(s.groups) >= maxGroupsPerShard:
		return nil, ErrTooManyGroups
	}
	return s.ensure(id), nil
}

// ensure returns the group with this id, which is empty if it is new.
func (s *state) ensure(id string) *group {
	g := s.groups[id]
	if g == nil {
		g = &group{id: strings.Clone(id)}
		g.deadline.fire = func(now time.Time) { s.passDeadline(now, g) }
		g.sweep.fire = func(now time.Time) { s.sweep(now, g) }
		s.groups[g.id] = g
	}
	return g
}

// passDeadline ends the wait that belongs to the group's phase.
func (s *state) passDeadline(now time.Time, g *group) {
	switch g.phase {
	case joining:
		s.passJoinDeadline(now, g)
	case syncing, stable:
		s.passSyncDeadline(now, g)
	case empty:
		if g.vacant() {
			s.eraseGroup(now, g)
			s.forget(g)
		}
	}
}

// forget drops a group that the log holds nothing of. An open transaction may still list it.
func (s *state) forget(g *group) {
	s.stopWaiting(g)
	s.timers.stop(&g.sweep)
	if s.groups[g.id] == g {
		delete(s.groups, g.id)
	}
}

// stopWaiting drops the group's deadline, and the ids that it has handed out.
func (s *state) stopWaiting(g *group) {
	s.timers.stop(&g.deadline)
	for id := range g.pending {
		s.dropPending(g, id)
	}
}

// tidy sees to it that a vacant group goes away. It follows whatever may have left the group vacant.
func (s *state) tidy(now time.Time, g *group) {
	switch {
	case !g.vacant():
	case !g.recorded():
		s.forget(g)
	default:
		s.timers.set(&g.deadline, now.Add(vacantGroupLifetime))
	}
}
