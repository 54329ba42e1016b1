package log

import (
	"errors"
	"fmt"

	"kedge/store/batch"
	"kedge/store/disk"
)

const (
	// draftBuffer is how much of a draft is gathered for one write.
	draftBuffer = 256 << 10
	// A draft may take this much more than clients could, since compaction is how a full disk gets room again.
	maxOverdraft   = 8 << 20
	overdraftShare = 128
)

var (
	errNoRoom = errors.New("the disk has no room for a rewritten segment beside the old one")
	// errOvertaken ends work on segments that have changed since it began.
	errOvertaken = errors.New("the log changed meanwhile")
)

// unlessOvertaken drops the errors that only say to look at the log again.
func unlessOvertaken(err error) error {
	if errors.Is(err, errOvertaken) || errors.Is(err, ErrClosed) || errors.Is(err, disk.ErrForgotten) {
		return nil
	}
	return err
}

// A successor is a segment that takes the place of one or more, with what the log has to know of it besides.
type successor struct {
	*segment
	ceiling int64
	lost    []Range // offsets that are still missing, and not yet among the gaps
	aborts  []int64 // the offsets of its abort markers
}

// lose carries gaps over, without their bytes.
func (s *successor) lose(gaps []gap) {
	for _, g := range gaps {
		if g.from.offset < g.to.offset {
			s.lost = append(s.lost, Range{g.from.offset, g.to.offset})
		}
	}
}

// meet is told of each batch before the segment is extended by it.
func (s *successor) meet(b batch.Batch) {
	s.placeLost(b.BaseOffset())
	for len(s.lost) > 0 && s.lost[0].From < b.NextOffset() {
		s.lost = s.lost[1:] // it has been filled
	}
	if b.Aborts() {
		s.aborts = append(s.aborts, b.BaseOffset())
	}
}

func (s *successor) placeLost(before int64) {
	for ; len(s.lost) > 0 && s.lost[0].To <= before; s.lost = s.lost[1:] {
		s.skip(gap{mark{s.lost[0].From, s.size}, mark{s.lost[0].To, s.size}})
	}
}

// A draft is a successor that is being written, under a name of its own.
type draft struct {
	successor
	log     *Log
	pace    Pace
	out     *disk.File
	buffer  []byte
	healed  bool // it has records that its source lacked
	retrace bool // some of those are part of a transaction
}

func (d *draft) add(b batch.Batch) error {
	if d.size+int64(len(b)) > maxSegmentSize {
		return fmt.Errorf("%s would be larger than a segment can be", d.out.Path())
	}
	d.meet(b)
	d.extend(b)
	if d.buffer = append(d.buffer, b...); len(d.buffer) < draftBuffer {
		return nil
	}
	return d.flush()
}

func (d *draft) flush() error {
	data := d.buffer
	d.buffer = d.buffer[:0]
	d.log.account(d.segment, d.size)
	if err := d.log.insistIfEssential(func() error { return d.out.WriteAt(data, d.size-int64(len(data))) }); err != nil {
		return err
	}
	return d.pace(len(data))
}

func (l *Log) insistIfEssential(work func() error) error {
	if l.essential {
		return l.disk.Insist(work)
	}
	return work()
}

// hasRoom reports whether a draft of this size may be begun.
func (l *Log) hasRoom(size int64) bool {
	if l.essential {
		return true
	}
	usage, err := l.disk.Usage()
	return err == nil && size <= usage.Free+min(maxOverdraft, usage.Capacity/overdraftShare)
}

// readWhole visits all of a sealed segment. New damage becomes a gap and ends the work, so that it can be healed first.
func (l *Log) readWhole(v *view, pace Pace, visit func(batch.Batch) error) error {
	at, sums := mark{v.base, 0}, stampSums{}
	err := v.resume(&at, func(b batch.Batch) error {
		sums.add(at.position-int64(len(b)), b)
		if err := pace(len(b)); err != nil {
			return err
		}
		return visit(b)
	})
	if errors.Is(err, disk.ErrDamaged) || err == nil && sums != v.stamps {
		if err = l.reindex(v); err == nil {
			return errOvertaken
		}
	}
	return err
}

// sealIf rolls the active segment if it meets a condition, which is called under a lock.
func (l *Log) sealIf(condition func(*segment) bool) error {
	met := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.active() != nil && condition(l.active())
	}
	if !met() {
		return nil
	}
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if !met() {
		return nil
	}
	return l.insistIfEssential(l.roll)
}
