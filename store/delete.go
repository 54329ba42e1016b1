package store

import (
	"cmp"
	"maps"
	"slices"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// DeleteTopics deletes topics and their records in one durable step. It returns an error, or nil, for each.
func (s *Store) DeleteTopics(topics []*Topic) []error {
	results := make([]error, len(topics))
	err := s.amend(func() *control.Edit {
		doomed := make(map[string]bool)
		for i, topic := range topics {
			switch results[i] = nil; {
			case IsInternal(topic.Name):
				results[i] = ErrInternalTopic
			case s.TopicByID(topic.ID) == nil:
				results[i] = ErrUnknownTopic
			default:
				doomed[topic.Name] = true
			}
		}
		if len(doomed) == 0 {
			return nil
		}
		return &control.Edit{Change: catalog.Change{Delete: slices.Sorted(maps.Keys(doomed))}}
	})
	for i := range results {
		results[i] = cmp.Or(results[i], err)
	}
	return results
}

// withdraw closes topics whose deletion is committed, given the entries that their partitions had.
func (s *Store) withdraw(doomed map[*Topic][]catalog.Partition) {
	for topic, entries := range doomed {
		s.mu.Lock()
		delete(s.byName, topic.Name)
		delete(s.byID, topic.ID)
		s.mu.Unlock()
		for i, p := range topic.Partitions {
			p.Close()
			s.closeDropped(p, entries[i], catalog.Partition{})
		}
		s.logger.Info("deleted topic", "topic", topic.Name)
	}
	if len(doomed) > 0 {
		s.bury()
	}
}

// closeDropped closes the copies that a partition's entry no longer has.
func (s *Store) closeDropped(p *partition.Partition, before, after catalog.Partition) {
	for _, c := range before.Copies {
		if m := s.online(c.Disk); m != nil && after.On(c.Disk) == nil {
			m.drop(p.LogOptions(c.Generation).Key)
		}
	}
}

// bury removes the tombstones' directories from the disks that are online. A tombstone stays until that is durable, so
// whatever fails here is done again later.
func (s *Store) bury() {
	byDisk := make(map[disk.ID][]catalog.Tombstone)
	for _, tombstone := range s.catalog.Tombstones {
		tombstone.Partitions = slices.Clone(tombstone.Partitions)
		byDisk[tombstone.Disk] = append(byDisk[tombstone.Disk], tombstone)
	}
	var change catalog.Change
	for id, tombstones := range byDisk {
		m := s.online(id)
		if m == nil {
			continue
		}
		if err := m.Await(func() error { return discard(m.Disk, tombstones) }); err != nil {
			m.Logger.Warn("cannot remove deleted directories", "error", err)
			s.steward.retry()
		} else {
			change.Buried = append(change.Buried, id)
		}
	}
	if len(change.Buried) > 0 {
		if err := s.catalog.Commit(change); err != nil {
			s.logger.Warn("cannot record that deleted directories are gone", "error", err)
			s.steward.retry()
		}
	}
}

func discard(d *disk.Disk, tombstones []catalog.Tombstone) (err error) {
	for _, tombstone := range tombstones {
		for _, index := range tombstone.Partitions {
			if name := log.DirName(tombstone.Name, index); tombstone.Forked {
				err = log.SetAside(d, name, "it was written while the disk ran apart from the others")
			} else {
				err = log.Discard(d, name, tombstone.ID)
			}
			if err != nil {
				return err
			}
		}
	}
	return d.Sync(d.Root())
}
