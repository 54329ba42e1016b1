package store

import "time"

// A disk shows a call as stalled once it has lasted this fraction of disk.hang.ms.
const stallFraction = 8

// Pulse returns once it has passed through the locks that requests need, and every disk's committer. It writes nothing.
// If it does not return and WaitsForDisk stays false, the store is deadlocked.
func (s *Store) Pulse() {
	s.changing.Lock()
	mounts := s.onlineMounts()
	whole := true
	for id, entry := range s.catalog.Disks {
		whole = whole && (entry.Retired || s.online(id) != nil)
	}
	s.changing.Unlock()

	for _, topic := range s.Topics() {
		for _, p := range topic.Partitions {
			p.Standing()
		}
	}
	// An error is an answer too.
	for _, m := range mounts {
		_ = m.AwaitCommits()
	}
	if whole && s.member == nil { // otherwise a group may rightly wait for a disk or a box to return
		_, _ = s.Groups().List()
	}
}

// WaitsForDisk reports whether a Pulse that has lasted so long may be held up by a disk: one that is being recovered,
// is slow, or hangs and has yet to be taken offline. It is a glimpse, to be taken often, and never blocks.
func (s *Store) WaitsForDisk(waited time.Duration) bool {
	return waited < s.settings.Disks.HangTimeout/stallFraction || s.anyPlace(func(pl *place) bool {
		m := pl.mount
		return m != nil && m.Err() == nil && (m.Stalled() > 0 || m.Awaited())
	})
}

// stillBooting is WaitsForDisk for a store that is being opened.
func (s *Store) stillBooting(waited time.Duration) bool {
	return s.WaitsForDisk(waited) || s.awaitsDisk.Load() || s.anyPlace(func(pl *place) bool { return pl.busy && pl.mount == nil })
}

func (s *Store) anyPlace(is func(*place) bool) bool {
	if !s.mu.TryRLock() {
		return false
	}
	defer s.mu.RUnlock()
	for _, pl := range s.places {
		if is(pl) {
			return true
		}
	}
	return false
}
