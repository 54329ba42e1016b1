package store

import (
	"cmp"
	"errors"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/partition"
)

// Deletion asks that a partition's records before an offset be deleted, or with -1 all of them.
type Deletion struct {
	Partition *partition.Partition
	Before    int64

	// The outcome.
	Start int64
	Err   error

	epoch int32 // the leader's, no later than when Start was chosen
}

// DeleteRecords carries out deletions durably, and fills in their outcomes.
func (s *Store) DeleteRecords(deletions []Deletion) {
	touched := make(map[*disk.Disk][]*Deletion)
	for i := range deletions {
		deletion := &deletions[i]
		deletion.epoch = deletion.Partition.Terms().LeaderEpoch
		start, copies, err := deletion.Partition.DeleteBefore(deletion.Before)
		for _, l := range copies {
			touched[l.Disk()] = append(touched[l.Disk()], deletion)
			err = errors.Join(err, l.Disk().Await(func() error {
				_, err := l.Trim(start)
				return err
			}))
		}
		deletion.Start, deletion.Err = start, err
	}
	for d, waiting := range touched {
		err := d.Await(d.Checkpoint)
		for _, deletion := range waiting {
			deletion.Err = cmp.Or(deletion.Err, err)
		}
	}
	if s.member != nil {
		s.spreadDeletions(deletions)
	} else {
		s.recordDeletions(deletions)
	}
}

// spreadDeletions tells the cluster, so that no later leader brings the records back.
func (s *Store) spreadDeletions(deletions []Deletion) {
	var orders []control.Order
	var ordered []*Deletion
	for i := range deletions {
		if deletion, p := &deletions[i], deletions[i].Partition; deletion.Err == nil {
			orders = append(orders, control.Order{Key: p.Key(), Action: control.DeleteRecords, Before: deletion.Start, Epoch: deletion.epoch})
			ordered = append(ordered, deletion)
		}
	}
	for i, err := range s.Steer(orders) {
		if assigned := s.View().Partition(orders[i].Key); assigned == nil || assigned.Deleted < orders[i].Before {
			if ordered[i].Err = partition.ErrNotLeader; errors.Is(err, ErrNoMajority) {
				ordered[i].Err = err
			}
		}
	}
}

// recordDeletions tells the catalog, for the sake of the copies that are behind, away or just joining.
func (s *Store) recordDeletions(deletions []Deletion) {
	s.changing.Lock()
	defer s.changing.Unlock()
	var change catalog.Change
	var recorded []*Deletion
	for i := range deletions {
		deletion, p := &deletions[i], deletions[i].Partition
		if deletion.Err != nil || s.TopicByID(p.TopicID) == nil {
			continue
		}
		if entry := s.catalog.Topics[p.Topic].Partitions[p.Index]; deletion.Start > entry.Deleted {
			entry.Deleted, recorded = deletion.Start, append(recorded, deletion)
			change.Place = append(change.Place, catalog.Placement{Topic: p.Topic, Index: p.Index, Partition: entry})
		}
	}
	if recorded == nil {
		return
	}
	err := s.catalog.Commit(change)
	for _, deletion := range recorded {
		deletion.Err = err
	}
	s.askSteward()
}
