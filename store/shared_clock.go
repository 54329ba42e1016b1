package store

import (
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
)

// Groups and transactions move between boxes with their stamps, so in a cluster they go by one running time: the most that
// any member has counted. Each box keeps how far that is ahead of its own, by which its segments age.

// SharedClock is the running time by which groups and transactions expire.
func (s *Store) SharedClock() *disk.Clock {
	if s.member == nil {
		return s.clock
	}
	return s.member.clock
}

// ShareAge takes another member's SharedClock.
func (s *Store) ShareAge(age time.Duration) {
	if s.member.clock.CatchUp(age) {
		s.askSteward()
	}
}

// resumeSharedClock follows the box's own. One that has nothing brings no age to the cluster, however long it has run.
func (s *Store) resumeSharedClock() {
	lead := s.catalog.AgeLead
	if joined := s.catalog.Ballot.Joined(); !joined && s.blank() {
		lead = -s.clock.Now()
	} else if !joined {
		lead = 0
	}
	s.member.clock = disk.NewClock()
	s.member.clock.Resume(max(s.clock.Now()+lead, 0))
}

// noteAgeLead adds the shared clock's lead to a change, if that has moved.
func (s *Store) noteAgeLead(change *catalog.Change) {
	if lead := s.SharedClock().Now() - s.clock.Now(); s.member != nil && (lead-s.catalog.AgeLead).Abs() > time.Second {
		change.AgeLead = &lead
	}
}
