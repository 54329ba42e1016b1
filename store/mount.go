package store

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// A mount is a disk from when it is opened until it is closed or fails.
type mount struct {
	*disk.Disk
	place *place
	close func() error // may be called again, and hangs if the disk does

	// What load read, until start has used it.
	remains *disk.Recovery
	found   *catalog.Found
	started bool // guarded by the store's changing

	mu     sync.Mutex // guards the two below
	copies map[disk.Key]*held
	orders []*held       // what the copier is to catch up, in order
	work   chan struct{} // holds a token when there are new orders
}

func (s *Store) newMount(d *disk.Disk, pl *place) *mount {
	m := &mount{Disk: d, place: pl, copies: make(map[disk.Key]*held), work: make(chan struct{}, 1)}
	m.close = sync.OnceValue(func() error {
		defer s.vacate(pl, d.Err() != nil)
		return d.Close()
	})
	s.mu.Lock()
	pl.mount = m
	s.mu.Unlock()
	go func() { // ends with the disk
		<-d.Offline()
		for _, topic := range s.Topics() {
			for _, p := range topic.Partitions {
				p.DiskFailed(d)
			}
		}
		s.askSteward()
		// Letting go of its files lets it be unmounted and mended.
		_ = m.close()
	}()
	return m
}

func (m *mount) closeUnlessHung() error {
	closed := make(chan error, 1)
	go func() { closed <- m.close() }()
	<-m.Offline()
	select {
	case err := <-closed:
		if err != nil {
			return fmt.Errorf("closing %s: %w", m.Path, err)
		}
		return nil
	case <-time.After(closeGrace):
		return m.Unlock()
	}
}

// usage returns nil if there is no mount, or it cannot tell.
func (m *mount) usage() *disk.Usage {
	if m == nil {
		return nil
	}
	usage, err := m.AwaitValue(m.Usage)
	if err != nil {
		return nil
	}
	return &usage
}

// reject closes a mount that is not to be used, having changed nothing on it.
func (s *Store) reject(m *mount, reason error) error {
	return s.refuse(m.place, errors.Join(reason, m.closeUnlessHung()))
}

// load reads the disk's journal, checkpoint and catalog. A failure takes it offline.
func (m *mount) load() error {
	var remains *disk.Recovery
	var found *catalog.Found
	if err := m.Await(func() (err error) {
		if remains, err = m.Load(); err == nil {
			found, err = catalog.Read(m.Disk, remains.Age)
		}
		return err
	}); err != nil {
		return m.Fail(err)
	}
	m.remains, m.found = remains, found
	return nil
}

// whyNot says why an opened disk cannot be one of this broker's, before anything on it is changed.
func (s *Store) whyNot(m *mount) error {
	if m.Identity.Cluster != s.cluster {
		return errors.New("it belongs to another broker")
	}
	if twin := s.mounts[m.Identity.Disk]; twin != nil && twin != m && twin.Err() == nil {
		return fmt.Errorf("it is a copy of %s", twin.Path)
	}
	if s.catalog != nil && s.catalog.Disks[m.Identity.Disk].Retired {
		return errRetired
	}
	return nil
}

// attach takes in a disk while the broker runs.
func (s *Store) attach(m *mount, added bool) error {
	s.changing.Lock()
	err := s.whyNot(m)
	s.changing.Unlock()
	if err != nil {
		return s.reject(m, err)
	}
	if err := m.load(); err != nil {
		return err
	}

	s.changing.Lock()
	defer s.changing.Unlock()
	if err := errors.Join(s.whyNot(m), s.running.Err()); err != nil {
		return s.reject(m, err)
	}
	if s.catalog.OutrankedBy(m.found) {
		nudge(s.outranked)
		return s.reject(m, errors.New("its catalog is newer than the one in use, so the broker must start again"))
	}
	s.mounts[m.Identity.Disk] = m
	if err := s.catalog.Attach(m.found, catalog.Change{Disks: map[disk.ID]catalog.Disk{m.Identity.Disk: {Added: added}}}); err != nil {
		return m.Fail(err)
	}
	s.noteSeen()
	if err := s.start(m); err != nil {
		return err
	}
	s.reconcile()
	return nil
}

// start recovers the copies that the catalog has on a disk, and brings it online. It reads the catalog, so disks can be
// started side by side under one hold of changing.
func (s *Store) start(m *mount) error {
	id, remains := m.Identity.Disk, m.remains
	m.remains, m.found = nil, nil
	known := make(map[string]bool)
	for _, tombstone := range s.catalog.Tombstones {
		for _, index := range tombstone.Partitions {
			if tombstone.Disk == id {
				known[log.DirName(tombstone.Name, index)] = true
			}
		}
	}
	wanted := make(map[*partition.Partition]catalog.Copy)
	for _, topic := range s.Topics() {
		for i, entry := range s.catalog.Topics[topic.Name].Partitions {
			if c := entry.On(id); c != nil {
				wanted[topic.Partitions[i]], known[topic.Partitions[i].Dir()] = *c, true
			}
		}
	}
	// It starts only if all its copies recover, because starting discards its journal.
	if err := m.Await(func() error {
		if err := m.recover(remains, wanted, known, int(s.settings.Disks.RecoveryThreads)); err != nil {
			return err
		}
		return m.Start()
	}); err != nil {
		return m.Fail(err)
	}
	m.started = true
	s.warnOfHazards(m)
	s.mu.Lock()
	m.place.complaint = ""
	s.mu.Unlock()
	// These end with the disk or the store, and may hang with the disk.
	go s.runCopier(m)
	go s.runJanitor(m)
	go s.runCleaner(m)
	return nil
}

func (m *mount) recover(remains *disk.Recovery, wanted map[*partition.Partition]catalog.Copy, known map[string]bool, threads int) error {
	for _, name := range remains.PartitionDirs() {
		if !known[name] {
			if err := log.SetAside(m.Disk, name, "the catalog has no such partition on this disk"); err != nil {
				return err
			}
		}
	}
	var recovering errgroup.Group
	recovering.SetLimit(threads)
	for p, c := range wanted {
		recovering.Go(func() error {
			l, err := log.Open(m.Disk, p.LogOptions(c.Generation), remains, c.Shared())
			if err == nil {
				m.mu.Lock()
				defer m.mu.Unlock()
				m.copies[l.Key()] = &held{Log: l, partition: p}
			}
			return err
		})
	}
	return recovering.Wait()
}

// online returns a disk's mount, or nil if it cannot be used. It needs changing.
func (s *Store) online(id disk.ID) *mount {
	if m := s.mounts[id]; m != nil && m.started && m.Err() == nil {
		return m
	}
	return nil
}

// sleep waits for a time, or for a token in wake, and reports false if the mount's work is over.
func (s *Store) sleep(m *mount, length time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-s.running.Done():
	case <-m.Offline():
	case <-wake:
	case <-timer.C:
	}
	return s.running.Err() == nil && m.Err() == nil
}
