package log

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"kedge/store/disk"
)

// Open recovers a log on a disk that is loaded but not yet started. What it finds is synced by the disk's Start, and must
// not be served before. A copy that is behind will be rewound to the offset shared, which for any other is math.MaxInt64. No
// damage is reported from there on, since what such a copy absorbed after its last checkpoint may skip offsets.
func Open(d *disk.Disk, options Options, from *disk.Recovery, shared int64) (*Log, error) {
	l := New(d, options)
	remains := from.Of(l.key)
	if from.Has(l.name) {
		if err := l.claimDir(); err != nil {
			return nil, err
		}
	}
	if !l.hasDir && remains.State == nil && remains.Redo == nil && remains.Durable == 0 {
		return l, nil
	}
	r := recovery{Log: l, durable: remains.Durable, complete: from.Complete, shared: shared, found: make(map[int64]*segment)}
	if err := r.run(remains, d.Clock.Now()-from.Age); err != nil {
		return nil, fmt.Errorf("recovering %s: %w", l.dir.Path(), err)
	}
	for _, s := range l.segments {
		l.account(s, s.size)
	}
	l.settled, l.durable = l.end, l.end.Offset
	l.countProducers()
	l.markChanged()
	return l, nil
}

// A recovery brings a log from its last checkpoint up to date.
type recovery struct {
	*Log
	durable  int64 // records below this offset are known to have been synced
	complete bool  // and no others were, except those that the journal redoes
	shared   int64 // records from this offset on are going to be dropped
	// found holds the segments from the checkpoint's last one on.
	found map[int64]*segment
}

func (r *recovery) run(remains disk.Remains, shift time.Duration) error {
	if remains.State != nil {
		if err := r.restoreState(remains.State, shift); err != nil {
			return fmt.Errorf("checkpoint: %w", err)
		}
	}
	var start int64
	if !r.complete && r.settings.Load().Compact {
		start = r.distrustState()
	}
	if err := r.disk.Insist(r.makeDir); err != nil {
		return err
	}
	if err := r.listSegments(); err != nil {
		return err
	}
	if err := r.redo(remains.Redo); err != nil {
		return err
	}
	if err := r.scan(); err != nil {
		return err
	}
	// A process that was killed may have cut the last segment, or deleted later ones, in the cache alone. What it removed
	// must not come back after a power cut, among the records that are appended from now on.
	r.dirChanged()
	if s := r.active(); s != nil {
		s.file.Touch()
		r.needsSync(s.file)
	}
	if s := r.active(); s != nil && r.disk.Capped() {
		// What was preallocated is no longer known, and so could not be counted.
		if err := r.truncate(s); err != nil {
			return err
		}
	}
	r.start = max(r.start, min(start, r.end.Offset))
	if r.end.Offset < r.durable {
		// Offsets that were acknowledged are never given out again.
		if err := r.loseUpTo(r.durable); err != nil {
			return err
		}
		return r.disk.Insist(r.roll)
	}
	return nil
}

// listSegments compares the checkpoint's segments with the directory.
func (r *recovery) listSegments() error {
	names, err := r.disk.List(r.name)
	if err != nil {
		return err
	}
	if found, err := r.settleRewrites(names); err != nil {
		return err
	} else if found {
		if names, err = r.disk.List(r.name); err != nil {
			return err
		}
	}
	present := make(map[int64]bool, len(names))
	for _, name := range names {
		if base, ok := segmentBase(name); ok {
			present[base] = true
		}
	}
	for i, s := range r.segments {
		if !present[s.base] {
			// Perhaps it expired, and the checkpoint that said so is lost.
			r.complete = false
			if err := r.recreate(s, r.ceilingOf(i)); err != nil {
				return err
			}
		}
		delete(present, s.base)
	}
	last := r.active()
	if last != nil {
		r.found[last.base] = last
	}
	for base := range present {
		switch s := r.newSegment(base); {
		case last == nil || base > last.base:
			r.found[base] = s
		case base < r.segments[0].base && base < r.start:
			// Its deletion was recorded, and not carried out.
			r.obsolete = append(r.obsolete, s)
		}
	}
	for _, s := range r.found {
		if size, err := s.file.Size(); err != nil {
			return err
		} else if size > s.size {
			if err := s.file.DropCache(s.size); err != nil {
				return err
			}
		}
	}
	return nil
}

// recreate stands an empty file in for a segment that is gone, so that another copy can fill it.
func (r *recovery) recreate(s *segment, ceiling int64) error {
	if s.size > 0 {
		s.gaps, s.index = []gap{{mark{s.base, 0}, mark{ceiling, s.size}}}, index{file: s.index.file}
		s.stamps, s.hollows = stampSums{}, nil
		r.reportGap(s, s.gaps[0])
	}
	return r.disk.Insist(func() error { return r.create(s.file) })
}

// loseUpTo moves the end past records that were durable and are gone.
func (r *recovery) loseUpTo(offset int64) error {
	if r.active() == nil {
		if err := r.disk.Insist(r.roll); err != nil {
			return err
		}
	}
	s := r.active()
	lost := gap{mark{r.end.Offset, s.size}, mark{offset, s.size}}
	r.reportGap(s, lost)
	s.skip(lost)
	r.end.Offset = offset
	return nil
}

// redo repeats the journal's writes that lie past the checkpoint, joining neighbours into one.
func (r *recovery) redo(writes []disk.Redo) error {
	last := r.active()
	var run []byte
	for i, write := range writes {
		if last != nil && (write.Segment < last.base || write.Segment == last.base && write.Position < last.size) {
			continue
		}
		run = append(run, write.Data...)
		end := write.Position + int64(len(write.Data))
		if i+1 < len(writes) && writes[i+1].Segment == write.Segment && writes[i+1].Position == end {
			continue
		}
		s := r.found[write.Segment]
		if s == nil {
			s = r.newSegment(write.Segment)
			r.found[s.base] = s
			if err := r.disk.Insist(func() error { return r.create(s.file) }); err != nil {
				return err
			}
		}
		if err := r.writeSegment(s, run, end-int64(len(run))); err != nil {
			return err
		}
		run = run[:0]
	}
	return nil
}

// scan takes in the batches past the checkpoint, and cuts the log where a torn tail begins.
func (r *recovery) scan() error {
	bases := slices.Sorted(maps.Keys(r.found))
	for i, base := range bases {
		s := r.found[base]
		if s != r.active() {
			if base > r.end.Offset && r.tornHere() {
				return r.removeAll(bases[i:])
			}
			if err := r.adopt(s); err != nil {
				return err
			}
		}
		ceiling := int64(math.MaxInt64)
		if i+1 < len(bases) {
			ceiling = bases[i+1]
		}
		if err := r.scanSegment(s, ceiling); err != nil {
			return err
		}
	}
	return nil
}

// tornHere reports whether nothing from the log's end on was acknowledged as synced.
func (r *recovery) tornHere() bool { return r.complete && r.end.Offset >= r.durable }

func (r *recovery) adopt(s *segment) error {
	if len(r.segments) == 0 && !r.complete {
		r.start = s.base
	} else if s.base > r.end.Offset {
		if err := r.loseUpTo(s.base); err != nil {
			return err
		}
	}
	s.origin, r.end.Offset = r.end.Bytes, s.base
	r.segments = append(r.segments, s)
	return nil
}

func (r *recovery) scanSegment(s *segment, ceiling int64) error {
	size, err := s.file.Size()
	if err != nil || size <= s.size {
		return err
	}
	s.file.Touch()
	r.needsSync(s.file)
	now := r.disk.Clock.Now()
	scan := scanner{file: s.file, at: mark{r.end.Offset, s.size}, end: size, ceiling: ceiling, dense: r.complete}
	for !scan.done() {
		b, err := scan.next()
		if err != nil {
			return err
		}
		if b != nil {
			r.record(b, now)
			continue
		}
		if r.tornHere() || r.end.Offset == ceiling {
			return r.cut(s, size)
		}
		damage, err := scan.skipDamage()
		if err != nil {
			return err
		}
		if scan.done() && r.end.Offset >= r.durable && ceiling == math.MaxInt64 {
			return r.cut(s, size)
		}
		if scan.done() {
			// It took with it all that is known to have been there.
			if damage.to.offset = ceiling; ceiling == math.MaxInt64 {
				damage.to.offset = r.durable
			}
		}
		r.reportGap(s, damage)
		s.skip(damage)
		r.end = disk.Point{Offset: damage.to.offset, Bytes: s.origin + s.size}
	}
	return nil
}

func (r *recovery) cut(s *segment, fileSize int64) error {
	r.logger.Info("cutting off a write that was never acknowledged as durable",
		"file", s.file.Path(), "offset", r.end.Offset, "bytes", fileSize-s.size)
	return r.truncate(s)
}

func (r *recovery) removeAll(bases []int64) error {
	for _, base := range bases {
		if err := r.remove(r.found[base]); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) reportGap(s *segment, damage gap) {
	if damage.from.offset < r.shared {
		r.Log.reportGap(s, damage)
	}
}

func (l *Log) reportGap(s *segment, damage gap) {
	l.logger.Error("records are damaged or missing; unless another copy has them, consumers will skip them",
		"file", s.file.Path(), "from_byte", damage.from.position, "to_byte", damage.to.position,
		"first_offset", damage.from.offset, "last_offset", damage.to.offset-1)
}
