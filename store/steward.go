package store

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/group"
	"kedge/store/partition"
)

// stewardRetry is how soon the steward tries again what it could not do.
const stewardRetry = 5 * time.Second

type steward struct {
	asked chan struct{} // holds a token when something has changed
	alarm *time.Timer
	due   time.Time // when the alarm rings; zero if it is off
	// offlineSince has the running time at which each offline partition was first seen to be.
	offlineSince map[*partition.Partition]time.Duration
	departures   []departure
}

func (st *steward) init() {
	st.asked, st.alarm = make(chan struct{}, 1), time.NewTimer(math.MaxInt64)
}

func (st *steward) lookIn(delay time.Duration) {
	if due := time.Now().Add(min(delay, time.Hour)); st.due.IsZero() || due.Before(st.due) {
		st.due = due
		st.alarm.Reset(time.Until(due))
	}
}

func (st *steward) retry() { st.lookIn(stewardRetry) }

func (s *Store) askSteward() { nudge(s.steward.asked) }

func (s *Store) runSteward() {
	defer s.steward.alarm.Stop()
	for {
		select {
		case <-s.running.Done():
			return
		case <-s.steward.asked:
		case <-s.steward.alarm.C:
		}
		s.changing.Lock()
		s.steward.due = time.Time{}
		s.reconcile()
		s.changing.Unlock()
	}
}

// reconcile moves every partition towards where it should be, a committed step at a time, until all that is left is
// copying. It needs changing.
func (s *Store) reconcile() {
	for s.running.Err() == nil {
		s.bury()
		if !s.pass() {
			return
		}
	}
}

// A survey is what one pass knows of the disks.
type survey struct {
	// usage has the disks that are online and take new copies. A pass deducts what it plans to put on them.
	usage        map[disk.ID]*disk.Usage
	offlineSince map[*partition.Partition]time.Duration
	// In a cluster: where new copies go, once one is needed, and the partitions whose disks are retired.
	plan *catalog.Plan
	gone map[*partition.Partition]bool
}

func (s *Store) survey(mounts []*mount) *survey {
	sv := &survey{usage: make(map[disk.ID]*disk.Usage), offlineSince: make(map[*partition.Partition]time.Duration)}
	sv.gone = make(map[*partition.Partition]bool)
	for _, m := range mounts {
		if usage := m.usage(); usage != nil && !s.catalog.Disks[m.Identity.Disk].Draining {
			sv.usage[m.Identity.Disk] = usage
		}
	}
	return sv
}

// onlineMounts is in the order of their paths, so that ties fall the same way each time.
func (s *Store) onlineMounts() []*mount {
	mounts := slices.DeleteFunc(slices.Collect(maps.Values(s.mounts)), func(m *mount) bool { return s.online(m.Identity.Disk) == nil })
	slices.SortFunc(mounts, func(a, b *mount) int { return cmp.Compare(a.Path, b.Path) })
	return mounts
}

// spaces lists the disks that can take new partitions.
func (s *Store) spaces(mounts []*mount) (spaces []catalog.Space) {
	sv := s.survey(mounts)
	for _, m := range mounts {
		if usage := sv.usage[m.Identity.Disk]; usage != nil {
			spaces = append(spaces, catalog.Space{Disk: m.Identity.Disk, FreeBytes: usage.Free})
		}
	}
	return spaces
}

// pass reviews every partition, commits what that decides and puts it into effect. It reports whether anything changed.
func (s *Store) pass() (changed bool) {
	sv := s.survey(s.onlineMounts())
	var reviews []*review
	for _, topic := range s.Topics() {
		for _, p := range topic.Partitions {
			r := s.newReview(sv, p)
			r.decide()
			reviews = append(reviews, r)
		}
	}
	if s.steward.offlineSince = sv.offlineSince; s.member != nil {
		s.member.setGone(sv.gone)
	}
	s.relieve(sv, reviews)
	s.settleFailovers(reviews)

	var change catalog.Change
	for _, r := range reviews {
		if !r.entry.Equal(r.before) {
			change.Place = append(change.Place, catalog.Placement{Topic: r.partition.Topic, Index: r.partition.Index, Partition: r.entry})
		}
	}
	if s.noteAgeLead(&change); change.Place != nil || change.AgeLead != nil || s.catalog.Departed() != nil {
		if err := s.catalog.Commit(change); err != nil {
			if len(s.onlineMounts()) > 0 {
				s.logger.Error("cannot record where partitions belong", "error", err)
				s.steward.retry()
			}
			return false
		}
	}

	s.noteStale()

	orders := make(map[*mount][]*held)
	var returned []group.Offset
	for _, r := range reviews {
		r.carryOut(orders)
		if p := r.partition; r.returned {
			tp := group.TopicPartition{Topic: p.Topic, Partition: p.Index}
			returned = append(returned, group.Offset{TopicPartition: tp, TopicID: p.TopicID, Offset: r.returnedEnd})
		}
	}
	for _, m := range s.mounts {
		m.give(orders[m])
	}
	if c := s.coordinators.Load(); c != nil && returned != nil && s.member == nil {
		// Its log may be waiting for us.
		s.workers.Go(func() { c.groups.PartitionsReturned(returned) })
	}
	return change.Place != nil || returned != nil
}

func (s *Store) terms(topic *catalog.Topic, p *partition.Partition, entry catalog.Partition) partition.Terms {
	terms := partition.Terms{LeaderEpoch: entry.LeaderEpoch, Ceiling: entry.Ceiling, Deleted: entry.Deleted}
	terms.Away.From, terms.Away.To = entry.AwayRange()
	terms.PiecesEnd = entry.PiecesEnd()
	inSync := entry.Count(catalog.InSync)
	terms.KeepTombstones = inSync < len(entry.Copies)
	if needed := min(int(p.Settings().MinInsyncReplicas), int(topic.ReplicationFactor)); inSync < needed && entry.Count(catalog.Away) == 0 {
		// No more is asked than the working disks can hold.
		var disks int
		for id := range s.mounts {
			if s.online(id) != nil && !s.catalog.Disks[id].Draining {
				disks++
			}
		}
		terms.Short = inSync < disks
	}
	return terms
}
