package store

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"kedge/io/vfs"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/partition"
)

// A disk that was left behind cannot know that the broker went on without it. If it boots alone, this file, outside the
// disks, says so. A box of a cluster has the other boxes for that.
const staleName = "disks.stale"

// A staleNote has the disks that the catalog has gone on without and, if there are any, its highest ceiling.
type staleNote struct {
	Disks   []disk.ID `json:"disks"`
	Ceiling int64     `json:"ceiling"`
}

// A staleList keeps the note in its file.
type staleList struct {
	note    atomic.Pointer[staleNote]
	writing sync.Mutex
	writers sync.WaitGroup
}

func (s *Store) keepsStaleList() bool { return s.options.StateDir != "" && s.member == nil }

// readStale takes a list that cannot be read for an empty one, which is no worse than having none.
func (s *Store) readStale() {
	var note staleNote
	if s.keepsStaleList() {
		if data, err := vfs.ReadFile(s.options.FS, filepath.Join(s.options.StateDir, staleName)); err != nil || json.Unmarshal(data, &note) != nil {
			note = staleNote{}
		}
	}
	s.stale.note.Store(&note)
}

// noteStale brings the list up to date. It needs changing, and does not wait: the file may be on the very disk that hangs.
func (s *Store) noteStale() {
	if !s.keepsStaleList() {
		return
	}
	var note staleNote
	for id, entry := range s.catalog.Disks {
		if entry.Absent {
			note.Disks = append(note.Disks, id)
		}
	}
	slices.SortFunc(note.Disks, func(a, b disk.ID) int { return slices.Compare(a[:], b[:]) })
	if note.Disks != nil {
		note.Ceiling = s.catalog.HighestCeiling()
	}
	if before := s.stale.note.Swap(&note); slices.Equal(note.Disks, before.Disks) && note.Ceiling == before.Ceiling {
		return
	}
	s.stale.writers.Go(func() {
		s.stale.writing.Lock()
		defer s.stale.writing.Unlock()
		data, err := json.Marshal(s.stale.note.Load())
		if err = errors.Join(err, s.writeState(staleName, data)); err != nil {
			s.logger.Warn("cannot note which disks are left behind", "error", err)
		}
	})
}

// awaitStaleNoted keeps a stop from leaving a disk on the list that has come back.
func (s *Store) awaitStaleNoted() {
	noted := make(chan struct{})
	go func() { s.stale.writers.Wait(); close(noted) }()
	select {
	case <-noted:
	case <-time.After(closeGrace):
	}
}

func (b *booting) isStale(m *mount) bool {
	return slices.Contains(b.stale.note.Load().Disks, m.Identity.Disk)
}

// allStale reports whether the broker has gone on without every disk that was found.
func (b *booting) allStale() bool {
	return len(b.loaded) > 0 && !slices.ContainsFunc(b.loaded, func(m *mount) bool { return !b.isStale(m) })
}

// chosenIsStale reports whether a missing disk may know more than the chosen catalog. The disks that ran last do not vouch
// for that catalog if it has outranked theirs.
func (b *booting) chosenIsStale() bool {
	vouches := func(m *mount) bool { return !b.isStale(m) && !b.catalog.Forked(m.found) }
	missing := func(id disk.ID) bool { return !slices.Contains(b.loaded, b.mounts[id]) && !b.catalog.Disks[id].Retired }
	return b.allStale() || len(b.loaded) > 0 && !slices.ContainsFunc(b.loaded, vouches) && slices.ContainsFunc(b.stale.note.Load().Disks, missing)
}

// awaitCurrentDisk gives a disk that is only late the time that a lost one gets. Whatever was acknowledged meanwhile would be
// set aside when it came.
func (b *booting) awaitCurrentDisk() error {
	if !b.allStale() {
		return nil
	}
	b.logger.Warn("only disks that were left behind are here; waiting for one that has the latest records", "for", b.settings.Disks.FailoverDelay)
	b.awaitsDisk.Store(true)
	defer b.awaitsDisk.Store(false)
	for began := time.Now(); b.allStale() && time.Since(began) < b.settings.Disks.FailoverDelay; {
		time.Sleep(probeInterval)
		if err := b.find(); err != nil {
			return err
		}
	}
	return nil
}

// skipOffsets has the partitions of stale disks go on above every offset that the missing ones gave out. It comes before
// they are served.
func (b *booting) skipOffsets() error {
	b.logger.Error("going on from disks that were left behind, at higher offsets; the records that only the missing disks have are not served")
	var change catalog.Change
	var reviews []*review
	for _, topic := range b.Topics() {
		if IsInternal(topic.Name) {
			continue
		}
		for _, p := range topic.Partitions {
			r := b.newReview(nil, p)
			// Where the other copies part from these is recorded first. After the skip they would seem to lack nothing but its gap.
			if live := r.inSyncLogs(); live != nil {
				r.keepLongest(live)
			}
			r.entry.Ceiling = max(r.entry.Ceiling, b.stale.note.Load().Ceiling+partition.LeaseStep)
			reviews, change.Place = append(reviews, r), append(change.Place, catalog.Placement{Topic: p.Topic, Index: p.Index, Partition: r.entry})
		}
	}
	if err := b.catalog.Commit(change); err != nil {
		return err
	}
	for _, r := range reviews {
		for _, l := range r.inSyncLogs() {
			if err := l.Disk().Await(func() error { return l.SkipTo(r.entry.Ceiling - partition.LeaseStep) }); err != nil {
				_ = l.Disk().Fail(err) // which logs it
			}
		}
	}
	for _, m := range b.onlineMounts() {
		if err := m.Await(m.Checkpoint); err != nil {
			_ = m.Fail(err) // likewise
		}
	}
	return nil
}
