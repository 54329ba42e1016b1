package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/partition"
)

var (
	// ErrUnknownDisk says that a path or id is none of the broker's disks.
	ErrUnknownDisk = errors.New("no such disk")
	// ErrDiskInUse says that a disk cannot be added or retired as it is.
	ErrDiskInUse = errors.New("the disk is in use")
	// ErrCannotMove says that copies have nowhere to go, or cannot go now.
	ErrCannotMove = errors.New("cannot move")
)

// AddDisk takes a directory into use, now and after every start. It may be blank, or hold one of the broker's disks. For
// a disk that is online it calls off a drain, so it is safe to repeat.
func (s *Store) AddDisk(path string) error {
	path = catalog.MountPoint(path)
	if done, err := s.resume(path); done {
		return err
	}
	s.mu.RLock()
	_, known := s.places[path]
	s.mu.RUnlock()
	pl := s.reserve(path)
	for tries := 0; pl == nil; tries++ {
		// A probe has it for a moment, or a failed disk there is still closing.
		if time.Sleep(probeInterval / 20); tries == 40 {
			return fmt.Errorf("%s: %w", path, ErrDiskInUse)
		}
		pl = s.reserve(path)
	}
	m, err := s.occupy(pl, func(path string, options disk.Options) (*disk.Disk, error) {
		if d, err := disk.Open(path, options); !errors.Is(err, disk.ErrBlank) {
			return d, err
		}
		return s.format(path, options)
	})
	if err == nil {
		err = s.attach(m, true)
	}
	if err != nil && !known {
		s.forgetPlace(path)
	}
	return err
}

func (s *Store) forgetPlace(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.places, path)
}

func (s *Store) resume(path string) (done bool, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	m := s.mountAt(path)
	if m == nil {
		return false, nil
	}
	return true, s.editDisk(m.Identity.Disk, func(entry *catalog.Disk) error {
		entry.Draining = false
		return nil
	})
}

func (s *Store) mountAt(path string) *mount {
	for _, m := range s.onlineMounts() {
		if catalog.MountPoint(m.Path) == path {
			return m
		}
	}
	return nil
}

// editDisk commits a change to a disk's entry, and acts on it. It needs changing.
func (s *Store) editDisk(id disk.ID, edit func(*catalog.Disk) error) error {
	entry, known := s.catalog.Disks[id]
	if !known || entry.Retired {
		return fmt.Errorf("%w: %s", ErrUnknownDisk, id)
	}
	if err := edit(&entry); err != nil {
		return err
	}
	if err := s.catalog.Commit(catalog.Change{Disks: map[disk.ID]catalog.Disk{id: entry}}); err != nil {
		return err
	}
	s.reconcile()
	return nil
}

func (s *Store) needAnother(id disk.ID) error {
	if !slices.ContainsFunc(s.spaces(s.onlineMounts()), func(space catalog.Space) bool { return space.Disk != id }) {
		return fmt.Errorf("%w: no other disk is online and takes copies; add one first", ErrCannotMove)
	}
	return nil
}

// DrainDisk starts moving every copy off a disk. Disks shows how far that has got.
func (s *Store) DrainDisk(id disk.ID) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return s.editDisk(id, func(entry *catalog.Disk) error {
		entry.Draining = true
		return s.needAnother(id)
	})
}

// RetireDisk stops using a disk for good. One that works must have been drained. For one that does not, the records of
// its Sole copies are given up.
func (s *Store) RetireDisk(id disk.ID) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	m := s.online(id)
	if err := s.editDisk(id, func(entry *catalog.Disk) error {
		if copies := s.copiesOn(id); m != nil && len(copies) > 0 {
			return fmt.Errorf("%w: it still has %d copies; drain it first", ErrDiskInUse, len(copies))
		}
		entry.Retired, entry.Draining = true, true
		return s.needAnother(id)
	}); err != nil {
		return err
	}
	delete(s.mounts, id)
	entry := s.catalog.Disks[id]
	s.logger.Warn("retired a disk", "id", id, "disk", entry.Path)
	if s.mountAt(entry.Path) == m {
		s.forgetPlace(entry.Path)
	}
	if m == nil {
		return nil
	}
	return m.closeUnlessHung()
}

// MoveCopy starts moving a partition onto the disk at a path, from the fullest of those that it is on. If it is there
// already, any move under way is called off.
func (s *Store) MoveCopy(p *partition.Partition, path string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.TopicByID(p.TopicID) == nil {
		return ErrUnknownTopic
	}
	m := s.mountAt(path)
	if m == nil {
		if slices.ContainsFunc(slices.Collect(maps.Values(s.catalog.Disks)), func(d catalog.Disk) bool { return d.Path == path && !d.Retired }) {
			return disk.ErrOffline
		}
		return fmt.Errorf("%w: %q", ErrUnknownDisk, path)
	}
	r := s.newReview(s.survey(s.onlineMounts()), p)
	target := m.Identity.Disk
	// A follower's copy can move too.
	if err := p.Err(); err != nil && (!errors.Is(err, partition.ErrNotLeader) || len(r.inSyncLogs()) == 0) {
		return err
	}
	if c := r.entry.On(target); c != nil && c.Role == catalog.Away || r.survey.usage[target] == nil || s.catalog.Haunted(target, p.Topic) {
		return fmt.Errorf("%w: the disk is draining, or still has a piece of the partition to rejoin", ErrCannotMove)
	}
	// The steward drops a copy that is neither needed nor replaces another.
	for i, c := range r.entry.Copies {
		if c.Disk != target {
			r.entry.Copies[i].Replaces = disk.ID{}
		}
	}
	if r.entry.On(target) == nil {
		source := slices.MaxFunc(r.entry.Copies, func(a, b catalog.Copy) int { return cmp.Compare(r.urgency(a), r.urgency(b)) })
		r.entry.Add(target, source.Disk)
	}
	if !r.entry.Equal(r.before) {
		if err := s.catalog.Commit(catalog.Change{Place: []catalog.Placement{{Topic: p.Topic, Index: p.Index, Partition: r.entry}}}); err != nil {
			return err
		}
	}
	s.askSteward()
	return nil
}

// urgency ranks the copies that a move might replace.
func (r *review) urgency(c catalog.Copy) float64 {
	if c.Role != catalog.InSync {
		return -1
	}
	if usage := r.survey.usage[c.Disk]; usage != nil {
		return usage.Full()
	}
	return 1
}
