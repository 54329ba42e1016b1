package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"kedge/io/vfs"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/systemd"
)

// A booting store gathers its disks.
type booting struct {
	*Store
	loaded   []*mount
	blank    []string
	refusals error
	// behind says that the broker has gone on without the disks whose catalog was chosen.
	behind bool
}

// boot is the same after a clean stop and after a power cut.
func (s *Store) boot() error {
	systemd.ProlongStart(s.running, s.stillBooting)
	s.changing.Lock()
	defer s.changing.Unlock()
	b := &booting{Store: s}
	if err := b.gather(); err != nil {
		return err
	}
	var age time.Duration
	for _, m := range b.loaded {
		age = max(age, m.remains.Age)
	}
	s.clock.Resume(age)

	if err := s.checkMembership(); err != nil {
		return err
	}
	s.loadSettings()
	internal, err := s.planInternalTopics(b.loaded)
	if err != nil {
		return err
	}
	change := catalog.Change{Create: internal}
	if s.member != nil {
		s.resumeSharedClock()
		s.noteAgeLead(&change)
	}
	if err := s.catalog.Start(b.found(), change, b.behind); err != nil {
		return err
	}
	s.noteSeen()
	for _, entry := range s.catalog.Topics {
		s.publish(s.newTopic(entry))
	}
	failures := sideBySide(b.loaded, s.start)
	if !slices.Contains(failures, nil) {
		return errors.Join(failures...)
	}
	if b.behind {
		if err := b.skipOffsets(); err != nil {
			return err
		}
	}
	s.reconcile()
	return nil
}

func sideBySide[Item, Result any](items []Item, work func(Item) Result) []Result {
	results := make([]Result, len(items))
	var workers sync.WaitGroup
	for i, item := range items {
		workers.Go(func() { results[i] = work(item) })
	}
	workers.Wait()
	return results
}

// find loads the disks that are there, and are not loaded yet.
func (b *booting) find() error {
	b.blank, b.refusals = nil, nil
	if err := b.take(b.vacant(b.settings.LogDirs), disk.Open); err != nil {
		return err
	}
	var added []string
	if len(b.loaded) == 0 || b.allStale() {
		added = b.addedBefore()
	}
	for id, entry := range catalog.Choose(b.found(), b.clock).Disks {
		// One that log.dirs has brought in is not looked for at its old path, where a backup's original may be.
		if entry.Added && !entry.Retired && b.mounts[id] == nil && !slices.ContainsFunc(b.settings.LogDirs, func(path string) bool { return catalog.MountPoint(path) == entry.Path }) {
			added = append(added, entry.Path)
		}
	}
	slices.Sort(added)
	return b.take(b.vacant(slices.Compact(added)), disk.Open)
}

// vacant leaves out the paths where a disk is open, or hangs.
func (b *booting) vacant(paths []string) []string {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		pl := b.places[catalog.MountPoint(path)]
		return pl != nil && pl.busy
	})
}

// gather finds the disks and the catalog.
func (b *booting) gather() error {
	b.readStale()
	if err := b.find(); err != nil {
		return err
	}
	if err := b.awaitCurrentDisk(); err != nil {
		return err
	}
	b.catalog = catalog.Choose(b.found(), b.clock)
	b.loaded = slices.DeleteFunc(b.loaded, func(m *mount) bool {
		reason := b.whyNot(m)
		if reason != nil {
			b.refusals = errors.Join(b.refusals, b.reject(m, reason))
		}
		return reason != nil
	})
	b.behind = b.chosenIsStale()
	if b.catalog.Sequence == 0 {
		if err := b.checkNew(); err != nil {
			return err
		}
	}
	if b.cluster == (disk.ID{}) {
		b.cluster = disk.NewID()
	}
	if err := b.take(b.neverUsed(), b.format); err != nil {
		return err
	}
	if len(b.loaded) == 0 {
		return errors.Join(errors.New("no directory of log.dirs can be used"), b.refusals)
	}
	return nil
}

func (s *Store) format(path string, options disk.Options) (*disk.Disk, error) {
	return disk.Format(path, s.cluster, options)
}

func (b *booting) found() (found []*catalog.Found) {
	for _, m := range b.loaded {
		found = append(found, m.found)
	}
	return found
}

// take opens directories, and loads those that hold this broker's data.
func (b *booting) take(paths []string, open func(string, disk.Options) (*disk.Disk, error)) error {
	type outcome struct {
		*mount
		err error
	}
	var opened []*mount
	for i, o := range sideBySide(paths, func(path string) outcome {
		pl := b.reserve(path)
		if pl == nil {
			return outcome{err: fmt.Errorf("data directory %s: %w", path, vfs.ErrLocked)}
		}
		m, err := b.occupy(pl, open)
		return outcome{m, err}
	}) {
		switch {
		case o.err == nil:
			opened = append(opened, o.mount)
		case errors.Is(o.err, vfs.ErrLocked):
			return o.err
		case errors.Is(o.err, disk.ErrBlank):
			b.blank = append(b.blank, paths[i])
		default:
			b.refusals = errors.Join(b.refusals, o.err)
		}
	}
	if b.cluster == (disk.ID{}) {
		b.cluster = commonestCluster(opened)
	}
	opened = slices.DeleteFunc(opened, func(m *mount) bool {
		reason := b.whyNot(m)
		if reason != nil {
			b.refusals = errors.Join(b.refusals, b.reject(m, reason))
		} else {
			b.mounts[m.Identity.Disk] = m
		}
		return reason != nil
	})
	for i, err := range sideBySide(opened, (*mount).load) {
		if b.refusals = errors.Join(b.refusals, err); err == nil {
			b.loaded = append(b.loaded, opened[i])
		}
	}
	return nil
}

func commonestCluster(mounts []*mount) (commonest disk.ID) {
	votes := make(map[disk.ID]int)
	for _, m := range mounts {
		if votes[m.Identity.Cluster]++; votes[m.Identity.Cluster] > votes[commonest] {
			commonest = m.Identity.Cluster
		}
	}
	return commonest
}

// checkNew makes sure that a store with no catalog is a new one. Starting afresh beside one that is out of reach would
// hide its records.
func (b *booting) checkNew() error {
	for _, m := range b.loaded {
		if !m.remains.Empty() || len(m.remains.PartitionDirs()) > 0 {
			return fmt.Errorf("%s holds records, but every copy of the catalog is damaged; restore its catalog-* files from a backup", m.Path)
		}
	}
	return errors.Join(b.refusals, b.checkUnseen(b.blank))
}

// neverUsed returns the blank directories, except those where one of the broker's disks was last mounted. Such a one is
// likely a bare mount point on the root file system.
func (b *booting) neverUsed() []string {
	awaited := make(map[string]bool)
	for id, entry := range b.catalog.Disks {
		if m := b.mounts[id]; m == nil || m.Err() != nil {
			awaited[entry.Path] = true
			if !entry.Retired {
				b.logger.Error("a disk is missing; kedge goes on without it, and takes it back when it returns", "id", id, "last_seen_at", entry.Path)
			}
		}
	}
	return slices.DeleteFunc(b.blank, func(path string) bool { return awaited[catalog.MountPoint(path)] })
}
