package log

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"kedge/store/batch"
	"kedge/store/disk"
)

// A copy that is behind is rewound to what it is known to share with the partition, absorbs chunks of a copy that is in
// sync, and joins. Until then nobody reads it or appends to it, and a crash leaves it to be rewound again.

// chunkSize is about how much is copied at a time.
const chunkSize = 1 << 20

// Chunk is a run of batches from one segment, with what a copy needs to age them alike.
type Chunk struct {
	data            []byte
	segment         int64
	firstAt, lastAt time.Duration
	damaged         bool // its segment has gaps
	next            int64
}

// Size is the bytes of the chunk's batches.
func (c *Chunk) Size() int { return len(c.data) }

// Next is the offset to read on from.
func (c *Chunk) Next() int64 { return c.next }

// First is the offset of the first batch, or Next if there is none.
func (c *Chunk) First() int64 {
	if len(c.data) == 0 {
		return c.next
	}
	return batch.Batch(c.data).BaseOffset()
}

// Batches yields the chunk's batches.
func (c *Chunk) Batches() iter.Seq[batch.Batch] {
	return func(yield func(batch.Batch) bool) {
		for rest := c.data; len(rest) > 0; {
			b := batch.Batch(rest[:batch.Batch(rest).Size()])
			if rest = rest[len(b):]; !yield(b) {
				return
			}
		}
	}
}

// ReadChunk fills a chunk from an offset on, reusing its memory. A chunk stops short of damage, which another copy may not
// have.
func (l *Log) ReadChunk(c *Chunk, offset int64, upTo disk.Point) error {
	*c = Chunk{data: c.data[:0], next: upTo.Offset}
	err := l.each(offset, upTo, func(v *view, b batch.Batch) error {
		if len(c.data) >= chunkSize || len(c.data) > 0 && (v.base != c.segment || v.gaps != nil && b.BaseOffset() != c.next) {
			return errEnough
		}
		c.damaged = v.gaps != nil
		c.data, c.segment, c.firstAt, c.lastAt, c.next = append(c.data, b...), v.base, v.firstAt, v.lastAt, b.NextOffset()
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// Absorb appends a chunk that was read from the log's end on, starting a segment where its source did.
func (l *Log) Absorb(c *Chunk) error {
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	return l.absorb(c)
}

func (l *Log) absorb(c *Chunk) error {
	if len(c.data) == 0 {
		return l.skipTo(c.next)
	}
	if first := c.First(); first < l.end.Offset {
		return fmt.Errorf("%s ends at offset %d and cannot take a batch at %d", l.dir.Path(), l.end.Offset, first)
	}
	// Reads stop at damage, so that a consumer is not left waiting for a lost marker. Here a new segment has them do so.
	afterLoss := c.damaged && c.First() > l.end.Offset && l.active() != nil && l.active().base < l.end.Offset
	if s := l.active(); s == nil || afterLoss || c.segment >= l.end.Offset && c.segment > s.base || s.size+int64(len(c.data)) > maxSegmentSize {
		if err := l.rollAt(max(c.segment, l.end.Offset)); err != nil {
			return err
		}
	}
	if err := l.claim(int64(len(c.data)), maxSegmentSize, l.essential); err != nil {
		return err
	}
	l.markChanged()
	l.disk.Appended(len(c.data), false)
	if err := l.write(c.data); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.active()
	fresh, lastAt := s.size == 0, s.lastAt
	for b := range c.Batches() {
		l.record(b, c.lastAt)
	}
	if fresh {
		s.firstAt = c.firstAt
	} else {
		s.lastAt = max(lastAt, c.lastAt)
	}
	return nil
}

// AbortOpen is for a log whose next records, up to an offset, are gone for good. Any of them may have ended an open
// transaction, which would hold consumers back for ever or share the fate of its producer's next. So all are aborted.
func (l *Log) AbortOpen(goneTo int64) error {
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if goneTo <= l.end.Offset || len(l.transactions.open) == 0 {
		return nil
	}
	epoch, _ := l.EpochAt(l.end.Offset)
	now := l.disk.Clock.Now()
	for _, id := range slices.Sorted(maps.Keys(l.transactions.open)) {
		producer := batch.Producer{ID: id}
		if p := l.producers[id]; p != nil {
			producer.Epoch = p.epoch
		}
		marker := batch.Marker(producer, false, time.Now().UnixMilli())
		marker.Stamp(min(l.end.Offset, goneTo-1), epoch)
		if l.end.Offset < goneTo {
			if err := l.absorb(&Chunk{data: marker, firstAt: now, lastAt: now}); err != nil {
				return err
			}
			continue
		}
		// No offset is left for it. A read ends with its segment, so a consumer does not wait for the marker.
		if err := l.roll(); err != nil {
			return err
		}
		l.mu.Lock()
		l.transactions.record(marker)
		l.mu.Unlock()
	}
	return nil
}

// SkipTo makes offset the next one, if the log ends before it. The caller checkpoints the disk before relying on that.
func (l *Log) SkipTo(offset int64) error {
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if offset > l.end.Offset {
		// Its producers have moved on since.
		l.producers = nil
	}
	return l.disk.Insist(func() error { return l.skipTo(offset) })
}

func (l *Log) skipTo(offset int64) error {
	if offset <= l.end.Offset {
		return nil
	}
	return l.rollAt(offset)
}

// Join readies the log to be appended to in step with copies that end at the same offset, and count their bytes to
// there as given. It is settled once all that it absorbed is synced.
func (l *Log) Join(end disk.Point) error {
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if end.Offset != l.end.Offset {
		return fmt.Errorf("%s ends at offset %d and cannot join at %d", l.dir.Path(), l.end.Offset, end.Offset)
	}
	l.mu.Lock()
	l.rebase(end.Bytes)
	l.held = l.end.Offset
	l.mu.Unlock()
	return l.submitSync()
}

// Resume is Join for a log that is durable to its end and has no commit under way: one that was just recovered, or was
// checkpointed after SkipTo. It counts its bytes to there as none.
func (l *Log) Resume() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rebase(0)
	l.settled, l.durable = l.end, l.end.Offset
}

func (l *Log) rebase(endBytes int64) {
	shift := endBytes - l.end.Bytes
	for _, s := range l.segments {
		s.origin += shift
	}
	l.end.Bytes += shift
	l.settled.Bytes += shift
	l.hints = hints{}
}

// Rewind durably removes the batches from an offset on.
func (l *Log) Rewind(offset int64) error { return l.rewind(offset, false) }

// rewind leaves a log that has no records left with no segment and at offset zero, unless it is to stay.
func (l *Log) rewind(offset int64, stay bool) error {
	if err := l.disk.AwaitCommits(); err != nil {
		return err
	}
	l.reshaping.Lock()
	defer l.reshaping.Unlock()
	end := l.Extent().End.Offset
	if end <= offset && !l.rewinding {
		return nil
	}
	l.rewinding = true
	// The first checkpoint empties the journal of writes that would bring the batches back. The second stops vouching for
	// them, and only then may they go.
	if err := l.disk.Checkpoint(); err != nil {
		return err
	}
	if err := l.forgetFrom(min(offset, end), stay); err != nil {
		return err
	}
	if err := l.disk.Checkpoint(); err != nil {
		return err
	}
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if len(l.obsolete) > 0 {
		return fmt.Errorf("%s still has segments to delete", l.dir.Path())
	}
	if s := l.active(); s != nil {
		if err := l.truncate(s); err != nil {
			return err
		}
	}
	// New segments may take the old ones' names.
	err := l.disk.Sync(l.dirtyFiles()...)
	l.rewinding = err != nil
	return err
}

func (l *Log) forgetFrom(offset int64, stay bool) error {
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if l.swapped != nil {
		return errSwapping
	}
	kept := len(l.segments)
	for kept > 0 && (l.segments[kept-1].base > offset || !stay && (l.segments[kept-1].base == offset || offset <= l.start)) {
		kept--
	}
	var end disk.Point
	var last *segment
	if kept > 0 {
		last = l.segments[kept-1]
		shortened := last.blank()
		scan := &scanner{file: last.file, at: mark{last.base, 0}, ceiling: l.ceilingOf(kept - 1), known: last.gaps}
		if err := shortened.survey(scan, last.size, offset); err != nil {
			return err
		}
		l.mu.Lock()
		last.adoptSurvey(shortened)
		last.rewritten = false // Join makes its bytes count again
		l.mu.Unlock()
		end = disk.Point{Offset: min(offset, scan.ceiling), Bytes: last.origin + last.size}
	}
	l.markChanged()
	l.producers.rewind(end.Offset)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.obsolete = append(l.obsolete, l.segments[kept:]...)
	l.segments, l.hints = slices.Clone(l.segments[:kept]), hints{}
	l.start = min(l.start, end.Offset)
	l.transactions.rewind(end.Offset)
	l.progress.cleanTo, l.progress.goal = min(l.progress.cleanTo, end.Offset), 0
	l.progress.rewinds++
	l.end, l.settled, l.durable, l.held = end, end, end.Offset, 0
	l.epochs = l.epochs.within(l.start, end.Offset)
	return nil
}
