package store

import (
	"cmp"
	"slices"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/partition"
)

// considerFailover looks after a partition with no copy in sync on a working disk. Once it has waited long enough, a copy
// on another disk is made to go on above every offset given out. What only the lost copies have is then Away.
func (r *review) considerFailover() {
	p, now := r.partition, r.clock.Now()
	since, known := r.steward.offlineSince[p]
	if !known {
		since = now
	}
	r.survey.offlineSince[p] = since
	givenUp := r.givenUp()
	if wait := r.settings.Disks.FailoverDelay - (now - since); !givenUp && wait > 0 {
		r.steward.lookIn(wait)
		return
	}
	// The broker's own topics are of no use with a part missing.
	if IsInternal(p.Topic) && !givenUp {
		return
	}
	// A copy that is itself Away has records that the lost one lacks, and would be dropped when that returned.
	// So would any but the last piece, when the last did.
	c := r.pick(func(c catalog.Copy) bool {
		return c.Role == catalog.Behind || givenUp && c.Role == catalog.Away && c.Piece == r.entry.LastPiece()
	})
	if c == nil {
		if target, ok := r.roomiest(-1); ok {
			r.entry.Add(target, disk.ID{})
		}
		return
	}
	r.prepareStandIn(*c)
}

// givenUp reports whether every copy that is in sync is on a retired disk.
func (r *review) givenUp() bool {
	return !slices.ContainsFunc(r.entry.Copies, func(c catalog.Copy) bool { return c.Role == catalog.InSync && !r.catalog.Disks[c.Disk].Retired })
}

func (r *review) prepareStandIn(c catalog.Copy) {
	h := r.live[c.Disk]
	// If the copier has it, it will ask for us when it finds its source gone.
	if h.order.Store(nil); !h.task.TryLock() {
		return
	}
	defer h.task.Unlock()

	from, end := r.entry.Deleted, r.entry.Ceiling
	if r.standing.Served {
		// What lies past the high watermark was never acknowledged or seen, so consumers that are up to date go straight on.
		from, end = r.standing.Start, r.standing.HighWatermark
	}
	epoch := r.entry.LeaderEpoch
	if err := h.Disk().Await(func() error { return h.trimToStandIn(c, epoch, from, end) }); err != nil {
		r.steward.retry()
		return
	}
	kept := h.Extent().End.Offset
	if c.Role == catalog.Behind && kept < c.End {
		// Were the failover cut short after the skip, the offsets between would be taken for ones that it holds.
		r.entry.On(c.Disk).End = kept
		return
	}
	from, end = max(from, kept), max(end, kept)
	// The offsets that it skips to are not the partition's until that is committed.
	h.rewoundIn = partition.NoEpoch
	if err := h.Disk().Await(func() error { return h.SkipTo(end) }); err != nil {
		r.steward.retry()
		return
	}
	r.entry.FailOver(c.Disk, from, end)
	r.entry.Ceiling = max(r.entry.Ceiling, end+partition.LeaseStep)
	r.standIn, r.rearrange = h, true
}

// trimToStandIn leaves a copy with the records that it can vouch for, of a partition from start to end.
func (h *held) trimToStandIn(c catalog.Copy, epoch int32, start, end int64) error {
	if err := h.rewind(c, epoch); err != nil {
		return err
	}
	if c.Role == catalog.Away { // nothing else has its records, and those after them are given up
		if err := h.AbortOpen(end); err != nil {
			return err
		}
	}
	// If records are missing after its own, so is the outcome of any transaction that is open in it.
	if h.Extent().End.Offset < end {
		if err := h.rewindToStable(); err != nil {
			return err
		}
	}
	if h.Extent().End.Offset <= start {
		return h.Rewind(0)
	}
	_, err := h.Trim(start)
	return err
}

// settleFailovers makes the stand-ins' new ends durable, and calls off those for which that fails.
func (s *Store) settleFailovers(reviews []*review) {
	outcomes := make(map[*disk.Disk]error)
	counts := make(map[*disk.Disk]int)
	for _, r := range reviews {
		if r.standIn == nil {
			continue
		}
		d := r.standIn.Disk()
		if _, done := outcomes[d]; !done {
			outcomes[d] = d.Await(d.Checkpoint)
		}
		if outcomes[d] != nil {
			r.entry, r.rearrange = r.before, false
			s.steward.retry()
		} else {
			counts[d]++
		}
	}
	for d, count := range counts {
		d.Logger.Warn("partitions of a lost disk go on here; their older records wait for it to return or be retired", "partitions", count)
	}
}

// pieces lists the copies that are Away, for the partition to read from those that are back.
func (r *review) pieces() (pieces []partition.Piece) {
	away := slices.DeleteFunc(slices.Clone(r.entry.Copies), func(c catalog.Copy) bool { return c.Role != catalog.Away })
	slices.SortFunc(away, func(a, b catalog.Copy) int { return cmp.Compare(a.Piece, b.Piece) })
	for i, c := range away {
		if i == 0 || c.Piece != away[i-1].Piece {
			pieces = append(pieces, partition.Piece{End: c.End})
		}
		if h := r.live[c.Disk]; h != nil && (pieces[len(pieces)-1].Log == nil || h == r.building) {
			pieces[len(pieces)-1].Log = h.Log
		}
	}
	return pieces
}
