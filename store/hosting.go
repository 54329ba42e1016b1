package store

import (
	"slices"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// considerHosting gives a box in a cluster one copy of each partition that it is a replica of. A copy that is lost is made
// again from the leader, so nothing fails over between disks. It reports whether that is all for this review.
func (r *review) considerHosting() (decided bool) {
	self, view := r.settings.NodeID, r.View()
	assigned := view.Partition(r.partition.Key())
	retired := len(r.entry.Copies) > 0 && r.givenUp() // or dropped by a history that ran apart
	if retired {
		r.survey.gone[r.partition] = true
	}
	switch {
	case assigned == nil || !r.registered(view):
	case len(r.entry.Copies) == 0:
		if assigned.Hosts(self) {
			r.beginCopy()
		}
		return true
	case !assigned.Hosts(self), r.spent(assigned, retired):
		r.entry.Copies, r.rearrange = nil, true
		return true
	case len(assigned.ISR) > 1 && len(r.standing.Copies) > 1 && r.entry.Count(catalog.InSync) == len(r.standing.Copies) && !r.standing.Stalled:
		// A mirror from when the box ran alone.
		last := r.standing.Copies[len(r.standing.Copies)-1].Disk().Identity.Disk
		r.entry.Drop(func(c catalog.Copy) bool { return c.Disk == last })
	}
	return len(r.entry.Copies) == 0
}

// spent reports whether a copy is of no use, and may go: the cluster has on record that it is not to be counted on, and
// somebody has the records to make another from.
func (r *review) spent(assigned *control.Partition, retired bool) bool {
	self := r.settings.NodeID
	if !slices.Contains(assigned.Offline, self) || assigned.Eligible(self) {
		return false
	}
	logs := r.inSyncLogs()
	return retired || assigned.Leader != control.Nobody && (len(logs) == 0 && len(r.survey.usage) > 0 || damaged(logs))
}

// damaged reports whether the only copy lacks records. With two, the cleaner heals one from the other.
func damaged(logs []*log.Log) bool {
	return len(logs) == 1 && logs[0].Lost(log.Range{To: logs[0].Extent().End.Offset}) != nil
}

func (r *review) beginCopy() {
	if r.survey.plan == nil {
		r.survey.plan = r.catalog.Plan(r.spaces(r.onlineMounts()))
	}
	id, ok := r.survey.plan.Choose(r.partition.Topic)
	if !ok {
		r.steward.retry()
		return
	}
	r.entry.Add(id, disk.ID{})
	r.entry.Admit(id)
	if h := r.copyOf(r.partition, *r.entry.On(id)); h != nil {
		r.live[id], r.rearrange = h, true
	}
}

// copiesWanted is how many of the box's disks should hold a partition.
func (s *Store) copiesWanted(topic *catalog.Topic) int {
	if s.member != nil {
		return 1
	}
	return int(topic.ReplicationFactor)
}

func (m *member) setGone(gone map[*partition.Partition]bool) {
	m.casting.Lock()
	defer m.casting.Unlock()
	m.gone = gone
}
