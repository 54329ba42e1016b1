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

// A staleList has the disks that the catalog has gone on without.
type staleList struct {
	ids     atomic.Pointer[[]disk.ID]
	writing sync.Mutex
	writers sync.WaitGroup
}

func (s *Store) keepsStaleList() bool { return s.options.StateDir != "" && s.member == nil }

// readStale takes a list that cannot be read for an empty one, which is no worse than having none.
func (s *Store) readStale() {
	var ids []disk.ID
	if s.keepsStaleList() {
		if data, err := vfs.ReadFile(s.options.FS, filepath.Join(s.options.StateDir, staleName)); err != nil || json.Unmarshal(data, &ids) != nil {
			ids = nil
		}
	}
	s.stale.ids.Store(&ids)
}

// noteStale brings the list up to date. It needs changing, and does not wait: the file may be on the very disk that hangs.
func (s *Store) noteStale() {
	var ids []disk.ID
	for id, entry := range s.catalog.Disks {
		if entry.Absent {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b disk.ID) int { return slices.Compare(a[:], b[:]) })
	if !s.keepsStaleList() || slices.Equal(ids, *s.stale.ids.Swap(&ids)) {
		return
	}
	s.stale.writers.Go(func() {
		s.stale.writing.Lock()
		defer s.stale.writing.Unlock()
		data, err := json.Marshal(s.stale.ids.Load())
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

// allStale reports whether the broker has gone on without every disk that was found.
func (b *booting) allStale() bool {
	return len(b.loaded) > 0 && !slices.ContainsFunc(b.loaded, func(m *mount) bool { return !slices.Contains(*b.stale.ids.Load(), m.Identity.Disk) })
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
	b.behind = b.allStale()
	return nil
}

// skipOffsets has the partitions of stale disks go on above every offset that the missing ones gave out. It comes after the
// catalog has raised their ceilings, and before they are served.
func (b *booting) skipOffsets() {
	b.logger.Error("going on from disks that were left behind, at higher offsets; the records that only the missing disks have are not served")
	for _, topic := range b.Topics() {
		for _, p := range topic.Partitions {
			if entry := b.catalog.Topics[topic.Name].Partitions[p.Index]; !IsInternal(topic.Name) {
				for _, h := range b.longestInSync(p, entry) {
					if err := h.Disk().Await(func() error { return h.SkipTo(entry.Ceiling - partition.LeaseStep) }); err != nil {
						_ = h.Disk().Fail(err) // which logs it
					}
				}
			}
		}
	}
	for _, m := range b.onlineMounts() {
		if err := m.Await(m.Checkpoint); err != nil {
			_ = m.Fail(err) // likewise
		}
	}
}

// longestInSync leaves out a copy that a crash has left shorter, which is to catch up from the others.
func (s *Store) longestInSync(p *partition.Partition, entry catalog.Partition) (longest []*held) {
	var end int64
	for _, c := range entry.Copies {
		h := s.copyOf(p, c)
		if h == nil || c.Role != catalog.InSync {
			continue
		}
		if own := h.Extent().End.Offset; own > end {
			longest, end = []*held{h}, own
		} else if own == end {
			longest = append(longest, h)
		}
	}
	return longest
}
