package log

import (
	"math"
	"slices"

	"kedge/store/batch"
	"kedge/store/disk"
)

// Donors are a partition's copies that are in sync, and the point that all of them have reached.
type Donors struct {
	Copies []*Log
	UpTo   disk.Point
}

// find returns a copy that has not lost the first of some offsets, or nil, and how far that answer holds.
func (ds Donors) find(wanted Range) (donor *Log, until int64) {
	until = wanted.To
	for _, l := range ds.Copies {
		lost := l.Lost(wanted)
		switch start := l.Extent().Start; {
		case l.disk.Err() != nil:
		case start > wanted.From:
			until = min(until, start)
		case lost == nil:
			return l, wanted.To
		case lost[0].From > wanted.From:
			return l, lost[0].From
		default:
			until = min(until, lost[0].To)
		}
	}
	return nil, until
}

// firstHealable returns the first offset that the log has lost and a donor has not.
func (l *Log) firstHealable(donors Donors) (int64, bool) {
	for _, lost := range l.Lost(Range{0, math.MaxInt64}) {
		for lost.From < lost.To && lost.To <= donors.UpTo.Offset {
			donor, until := donors.find(lost)
			if donor != nil {
				return lost.From, true
			}
			lost.From = until
		}
	}
	return 0, false
}

// NeedTombstones reports whether one of the copies has records that the log's tombstones and markers have yet to deal with,
// or will have once it is healed. Were they to go, a healing or a failover could bring deleted records back.
func (ds Donors) NeedTombstones(of *Log) bool {
	return slices.ContainsFunc(ds.Copies, func(l *Log) bool {
		_, healable := l.firstHealable(ds)
		return healable || l.cleanTo() < of.cleanTo()
	})
}

func (l *Log) cleanTo() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.progress.cleanTo, l.start)
}

// Heal rewrites the first segment that has lost what a donor has, or after the last retraces the log's transactions. It
// reports whether there was anything to do. Only the disk's cleaner may call it.
func (l *Log) Heal(donors Donors, pace Pace) (ran bool, err error) {
	offset, ok := l.firstHealable(donors)
	if !ok {
		l.mu.Lock()
		owed := l.progress.retrace
		l.mu.Unlock()
		if !owed || l.Lost(Range{0, math.MaxInt64}) != nil {
			return false, nil
		}
		return true, unlessOvertaken(l.retraceTransactions(pace))
	}
	if err := l.sealIf(func(s *segment) bool { return s.base <= offset }); err != nil {
		return true, unlessOvertaken(err)
	}
	l.mu.Lock()
	h := healing{Log: l, donors: donors, start: l.start}
	i, rewinds := l.segmentAt(offset), l.progress.rewinds
	if ok = i+1 < len(l.segments); ok {
		h.source = l.viewOf(i, l.end)
	}
	l.mu.Unlock()
	if !ok {
		return true, nil
	}
	if !l.hasRoom(h.source.size) {
		return true, errNoRoom
	}
	if err := l.replace([]view{h.source}, rewinds, pace, h.fill); err != nil {
		return true, unlessOvertaken(err)
	}
	l.logger.Info("healed a segment from another copy", "file", h.source.file.Path(), "first_offset", offset, "batches", h.batches)
	return true, nil
}

// A healing copies a segment, filling its gaps on the way.
type healing struct {
	*Log
	donors Donors
	source view
	start  int64

	batches int
}

func (h *healing) fill(d *draft) error {
	d.healed = true
	gaps := h.source.gaps
	fillBefore := func(offset int64) error {
		for ; len(gaps) > 0 && gaps[0].from.offset < offset; gaps = gaps[1:] {
			if err := h.fillGap(d, gaps[0]); err != nil {
				return err
			}
		}
		return nil
	}
	if err := h.readWhole(&h.source, d.pace, func(b batch.Batch) error {
		if err := fillBefore(b.BaseOffset()); err != nil {
			return err
		}
		return d.add(b)
	}); err != nil {
		return err
	}
	return fillBefore(math.MaxInt64)
}

func (h *healing) fillGap(d *draft, g gap) error {
	for wanted := (Range{max(g.from.offset, h.start), g.to.offset}); wanted.From < wanted.To; {
		donor, until := h.donors.find(wanted)
		if donor == nil || until > h.donors.UpTo.Offset {
			d.lost = append(d.lost, Range{wanted.From, until})
		} else if err := h.borrow(d, donor, Range{wanted.From, until}); err != nil {
			return err
		}
		wanted.From = until
	}
	return nil
}

func (h *healing) borrow(d *draft, donor *Log, wanted Range) error {
	chunk, upTo := new(Chunk), h.donors.UpTo
	for offset := wanted.From; offset < wanted.To; offset = chunk.Next() {
		if err := donor.disk.Await(func() error { return donor.ReadChunk(chunk, offset, upTo) }); err != nil {
			return err
		}
		for b := range chunk.Batches() {
			if b.NextOffset() > wanted.To {
				break
			}
			h.batches, d.retrace = h.batches+1, d.retrace || b.Transactional()
			if err := d.add(b); err != nil {
				return err
			}
		}
	}
	if donor.Lost(wanted) != nil || donor.Extent().Start > wanted.From {
		return errOvertaken // the donor did not have them after all
	}
	return nil
}

// retraceTransactions works the open and aborted transactions out again, since recovery may have found the damage before
// the log knew what was there. While there are other gaps, what it knows may be more than a scan would find.
func (l *Log) retraceTransactions(pace Pace) error {
	var traced transactions
	l.mu.Lock()
	offset, rewinds := l.start, l.progress.rewinds
	l.mu.Unlock()
	for {
		end := l.Extent().End
		if err := l.each(offset, end, func(_ *view, b batch.Batch) error {
			traced.record(b)
			return pace(len(b))
		}); err != nil || l.Lost(Range{0, end.Offset}) != nil {
			return err
		}
		if done, err := l.adoptTransactions(traced, end.Offset, rewinds); done || err != nil {
			return err
		}
		// Only an unthrottled reader is sure to catch up with the producers.
		offset, pace = end.Offset, func(int) error { return nil }
	}
}

// adoptTransactions reports false if the log has grown past the offset that they were traced to.
func (l *Log) adoptTransactions(traced transactions, end int64, rewinds int) (bool, error) {
	if err := l.lockWriting(); err != nil {
		return false, err
	}
	defer l.writing.Unlock()
	if l.progress.rewinds != rewinds {
		return false, errOvertaken
	}
	if l.end.Offset != end {
		return false, nil
	}
	l.markChanged()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.transactions, l.progress.retrace = traced, false
	return true, nil
}
