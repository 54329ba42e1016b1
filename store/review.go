package store

import (
	"slices"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// A review decides a partition's next step, by changing a clone of its entry.
type review struct {
	*Store
	survey    *survey
	topic     *catalog.Topic
	partition *partition.Partition
	standing  partition.Standing

	// live has the copies whose disks were online when the review began.
	live map[disk.ID]*held

	before, entry catalog.Partition
	// rearrange says that the copies which take appends change.
	rearrange bool
	// building is the copy to catch up, and standIn the one that a failover has prepared.
	building, standIn *held
	// returned says that the partition comes online, with records up to returnedEnd.
	returned    bool
	returnedEnd int64
}

func (s *Store) newReview(sv *survey, p *partition.Partition) *review {
	topic := s.catalog.Topics[p.Topic]
	before := topic.Partitions[p.Index]
	r := &review{Store: s, survey: sv, topic: topic, partition: p, standing: p.Standing(), before: before, entry: before.Clone()}
	r.live = make(map[disk.ID]*held, len(before.Copies))
	for _, c := range before.Copies {
		if h := s.copyOf(p, c); h != nil {
			r.live[c.Disk] = h
		}
	}
	return r
}

func (r *review) inSyncLogs() (logs []*log.Log) {
	for _, c := range r.entry.Copies {
		if h := r.live[c.Disk]; h != nil && c.Role == catalog.InSync {
			logs = append(logs, h.Log)
		}
	}
	return logs
}

func (r *review) decide() {
	if r.member != nil && r.considerHosting() {
		return
	}
	r.entry.Drop(func(c catalog.Copy) bool {
		h := r.live[c.Disk]
		// A copy that ran apart is set aside if it took records there. One that is Away is needed, and gives up only those.
		return c.Role != catalog.InSync && r.catalog.Disks[c.Disk].Retired || c.Forked && c.Role == catalog.Behind && h != nil && h.Extent().End.Offset > c.End
	})
	for i, c := range r.entry.Copies {
		r.entry.Copies[i].Forked = c.Forked && (r.live[c.Disk] == nil || c.Role == catalog.Away)
	}

	live := r.inSyncLogs()
	taking := slices.DeleteFunc(slices.Clone(live), func(l *log.Log) bool { return !slices.Contains(r.standing.Copies, l) })
	switch {
	case len(live) == 0:
		if len(r.standing.Copies) > 0 {
			// Once it has let go of its copies, its high watermark is final.
			r.partition.SetCopies(nil, r.partition.Terms())
			r.standing = r.partition.Standing()
		}
		if r.member == nil {
			r.considerFailover()
		}
	case len(taking) == 0:
		r.returned, r.returnedEnd = true, r.keepLongest(live)
		if r.coordinators.Load() != nil { // at the start, every epoch has just been raised
			r.entry.LeaderEpoch++
		}
	case r.standing.Stalled || len(taking) < r.entry.Count(catalog.InSync):
		r.partition.Quiesce()
		r.keepLongest(taking)
	default:
		r.considerCopies()
	}
	if r.member == nil && r.standing.Served && r.entry.Ceiling-r.standing.End < partition.LeaseStep*3/4 {
		r.entry.Ceiling = r.standing.End + partition.LeaseStep*3/2
	}
}

// keepLongest leaves in sync only the longest of the given copies, and returns their end. All of a partition's copies that
// were in sync hold every acknowledged record, and each is a beginning of the longest.
func (r *review) keepLongest(logs []*log.Log) (end int64) {
	r.rearrange = true
	for _, l := range logs {
		end = max(end, l.Extent().End.Offset)
	}
	kept := make(map[disk.ID]bool)
	// What the others share with these is certain only as far as these can never lose it.
	shared := end
	for _, l := range logs {
		if extent := l.Extent(); extent.End.Offset == end {
			kept[l.Disk().Identity.Disk], shared = true, min(shared, extent.Durable)
		}
	}
	for i, c := range r.entry.Copies {
		if c.Role == catalog.InSync && !kept[c.Disk] {
			r.entry.Copies[i].Role, r.entry.Copies[i].End = catalog.Behind, shared
		}
	}
	return end
}

// considerCopies looks after a partition that is being served: one copy at a time is added, caught up and admitted.
func (r *review) considerCopies() {
	// A piece is of no more use once the records after it have begun to expire.
	r.entry.Drop(func(c catalog.Copy) bool { return c.Role == catalog.Away && c.Reach() < r.standing.Start })
	_, awayTo := r.entry.AwayRange()
	// One that fell behind before a failover waits, since the copies in sync lack what it missed.
	behind := func(c catalog.Copy) bool { return c.Role == catalog.Behind && (c.End == 0 || c.End >= awayTo) }
	draining := func(c catalog.Copy) bool { return r.catalog.Disks[c.Disk].Draining }
	var good int
	for _, c := range r.entry.Copies {
		if c.Role == catalog.InSync && !draining(c) {
			good++
		}
	}
	factor := r.copiesWanted(r.topic)
	short := good < min(factor, len(r.survey.usage))
	r.entry.Drop(func(c catalog.Copy) bool {
		if c.Role == catalog.InSync {
			return draining(c) && good > 0 && !short
		}
		moving := c.Replaces != disk.ID{} && r.live[c.Disk] != nil
		// One whose disk is away is kept while it may be needed, since it has little to catch up.
		return behind(c) && (draining(c) || good >= factor && !moving)
	})
	r.rearrange = r.entry.Count(catalog.InSync) < r.before.Count(catalog.InSync) ||
		slices.ContainsFunc(r.standing.Copies, func(l *log.Log) bool { return r.entry.On(l.Disk().Identity.Disk) == nil })
	if r.rearrange {
		return
	}
	// The latest piece joins first, by taking in all that came after it.
	rejoining := func(c catalog.Copy) bool {
		return c.Role == catalog.Away && c.Piece == r.entry.LastPiece() && (r.fits(c) || slices.Contains(r.standing.Copies, r.live[c.Disk].Log))
	}
	if next := r.pick(func(c catalog.Copy) bool { return behind(c) || rejoining(c) }); next != nil {
		r.buildOrAbandon(*next)
	} else if short {
		if target, ok := r.roomiest(r.size()); ok {
			r.entry.Add(target, disk.ID{})
		} else {
			r.steward.retry()
		}
	}
}

// pick returns, of the copies that are online and suit, the one that has joined, or else the one that holds the most.
func (r *review) pick(suits func(catalog.Copy) bool) (best *catalog.Copy) {
	for i, c := range r.entry.Copies {
		if h := r.live[c.Disk]; h == nil || !suits(c) {
			continue
		} else if slices.Contains(r.standing.Copies, h.Log) {
			return &r.entry.Copies[i]
		}
		if best == nil || c.End > best.End {
			best = &r.entry.Copies[i]
		}
	}
	return best
}

// fits reports whether a copy's disk has room for what it lacks.
func (r *review) fits(c catalog.Copy) bool {
	usage := r.survey.usage[c.Disk]
	return usage == nil || r.live[c.Disk].lacks(c, r.size()) <= usage.Free
}

// buildOrAbandon gives up a copy that its disk has no room for, if it is only a move or another disk has.
func (r *review) buildOrAbandon(c catalog.Copy) {
	if !r.fits(c) && !slices.Contains(r.standing.Copies, r.live[c.Disk].Log) {
		if _, elsewhere := r.roomiest(r.size()); elsewhere || c.Replaces != (disk.ID{}) {
			r.entry.Drop(func(other catalog.Copy) bool { return other == c })
			return
		}
	}
	r.build(c)
}

func (r *review) build(c catalog.Copy) {
	h := r.live[c.Disk]
	switch {
	case !slices.Contains(r.standing.Copies, h.Log):
		r.building = h
	case h.caughtUp.Load():
		h.Disk().Logger.Info("a copy has caught up", "partition", r.partition.Dir())
		r.entry.Admit(c.Disk)
		r.rearrange = true
	}
}

func (r *review) size() int64 {
	if len(r.standing.Copies) == 0 {
		return 0
	}
	return r.standing.Copies[0].Size()
}

// roomiest chooses a disk for a new copy, and deducts its size there.
func (r *review) roomiest(size int64) (disk.ID, bool) {
	var best *disk.Usage
	var target disk.ID
	for id, usage := range r.survey.usage {
		if r.entry.On(id) == nil && r.before.On(id) == nil && !r.catalog.Haunted(id, r.partition.Topic) &&
			usage.Free > size && (best == nil || usage.Free > best.Free) {
			best, target = usage, id
		}
	}
	if best != nil {
		// Empty partitions are spread too.
		best.Free -= max(size, best.Free/1000)
	}
	return target, best != nil
}

// carryOut puts a committed review into effect, and adds its copy to be caught up to the orders.
func (r *review) carryOut(orders map[*mount][]*held) {
	p, terms := r.partition, r.terms(r.topic, r.partition, r.entry)
	for _, c := range r.entry.Copies {
		h := r.live[c.Disk]
		if h != nil && h == r.building {
			h.order.Store(&order{Copy: c, epoch: p.Lineage(terms.LeaderEpoch), size: r.size()})
			orders[r.mounts[c.Disk]] = append(orders[r.mounts[c.Disk]], h)
		} else if h != nil {
			h.order.Store(nil)
		}
	}
	p.SetPieces(r.pieces())
	if r.rearrange {
		// A copy whose disk has failed since the review stays among them, and stalls appends until its removal is committed.
		p.SetCopies(r.inSyncLogs(), terms)
	} else {
		p.SetTerms(terms)
	}
	r.closeDropped(p, r.before, r.entry)
}
