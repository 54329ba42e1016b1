package log

import (
	"sort"

	"kedge/store/batch"
)

// A sieve decides what one pass of compaction keeps. It does no I/O, and must see the log's batches in order.
//
// A tombstone goes in two steps, and so does a marker whose transaction has no records left: the pass that removes what
// came before it gives its batch a horizon, and a pass after the horizon removes it. The horizon is in the batch, so it
// outlives the checkpoint and goes with it to the box's other disks.
type sieve struct {
	keys *keyMap
	// mappedTo is where the keys end. Nothing from there on is touched.
	mappedTo int64
	aborted  map[int64][]Aborted // by producer, in order
	latest   map[int64]producer  // the producers that the log remembers
	epochs   epochs

	now, horizon int64 // running time in milliseconds; the horizon is the one to give
	// Nothing expires from expireTo on: only below it is every copy known to have been compacted.
	expireTo int64
	// skipped says that an earlier segment was left as it was, so a tombstone may still have something to delete.
	skipped bool

	// surviving holds the producers whose current transaction has records that stay.
	surviving map[int64]bool
	due       int64 // the earliest horizon of what stays, or zero
}

// A verdict is what becomes of a batch.
type verdict struct {
	kept    int32
	wanted  func(batch.Record) bool
	horizon int64 // a new one, or batch.NoHorizon
}

func (v verdict) alters(b batch.Batch) bool {
	return v.kept < b.Count() || v.horizon != batch.NoHorizon
}

func (s *sieve) judge(b batch.Batch) (verdict, error) {
	v := verdict{kept: b.Count(), horizon: batch.NoHorizon}
	if b.BaseOffset() >= s.mappedTo {
		return v, nil
	}
	horizon, given := b.Horizon()
	given = given && horizon <= s.horizon // or else delete.retention.ms has been lowered
	// ripe says that all that the batch's tombstones delete is gone by the time it is rewritten.
	ripe := b.NextOffset() <= s.mappedTo && !s.skipped
	expired := ripe && given && horizon <= s.now && b.NextOffset() <= s.expireTo

	var waits bool // it keeps something that is to expire
	switch id := b.ProducerID(); {
	case b.Control():
		orphaned := !s.surviving[id] && b.Count() > 0
		delete(s.surviving, id)
		if waits = orphaned && !expired; orphaned && expired {
			v.kept = 0
		}
		v.wanted = func(batch.Record) bool { return true }
	case s.isAborted(b):
		v.kept = 0
	default:
		v.kept = 0
		v.wanted = func(r batch.Record) bool {
			return r.Offset >= s.mappedTo || r.Key != nil && (r.Value != nil || !expired) && !s.keys.superseded(r.Key, r.Offset)
		}
		if err := b.EachRecord(func(r batch.Record) error {
			if v.wanted(r) {
				v.kept, waits = v.kept+1, waits || r.Value == nil
			}
			return nil
		}); err != nil {
			return v, err
		}
		if v.kept > 0 && b.Transactional() {
			s.surviving[id] = true
		}
	}

	if waits && ripe {
		if !given {
			horizon, v.horizon = s.horizon, s.horizon
		}
		if s.due == 0 || horizon < s.due {
			s.due = max(horizon, 1)
		}
	}
	return v, nil
}

func (s *sieve) isAborted(b batch.Batch) bool {
	if !b.Transactional() {
		return false
	}
	aborted := s.aborted[b.ProducerID()]
	i := sort.Search(len(aborted), func(i int) bool { return aborted[i].LastOffset > b.BaseOffset() })
	return i < len(aborted) && aborted[i].FirstOffset <= b.BaseOffset()
}

// needsHeader reports whether a batch is the one from which a new copy, or a scan, learns where a leader epoch began, or a
// live producer's epoch and next sequence number.
func (s *sieve) needsHeader(b batch.Batch) bool {
	if s.epochs.beginAt(b.BaseOffset()) {
		return true
	}
	p, live := s.latest[b.ProducerID()]
	if live && p.count == 0 {
		return b.Control() && b.ProducerEpoch() == p.epoch
	}
	return live && p.batches[0].baseOffset == b.BaseOffset()
}
