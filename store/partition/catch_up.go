package partition

import (
	"errors"
	"slices"

	"kedge/store/disk"
	"kedge/store/log"
)

const (
	// Appends wait while a copy takes its last records and syncs them, so it first gets within this many bytes, or as near
	// as it can in this many passes.
	nearBytes = 1 << 20
	maxPasses = 16
)

var errEpochChanged = errors.New("the partition changed while it was copied")

// CatchUp fills a copy that held the partition up to shared, as of a Lineage, and adds it to those that take
// appends. It calls pace after each piece of what was there before it began.
func (p *Partition) CatchUp(target *log.Log, epoch int32, shared int64, pace func(bytes int) error) error {
	for pass := range maxPasses {
		r, err := p.readingAt(epoch)
		if err != nil {
			return err
		}
		var copied int
		err = copyRecords(&r, target, r.HighWatermark, func(_ *disk.Disk, work func() error) error { return work() }, func(bytes int) error {
			if copied += bytes; pass > 0 {
				return nil
			}
			return pace(bytes)
		})
		if err != nil {
			return err
		}
		if copied <= nearBytes {
			break
		}
		if err := target.Disk().Checkpoint(); err != nil {
			return err
		}
	}
	if _, err := p.beginWrite(nil); err != nil {
		return err
	}
	err := p.join(target, epoch, shared)
	p.writing.release(err)
	return err
}

func (p *Partition) readingAt(epoch int32) (reading, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := p.glimpse(), p.copyErr()
	if err == nil && p.lineage(p.terms.LeaderEpoch) != epoch {
		err = errEpochChanged
	}
	return r, err
}

// join needs the write lock.
func (p *Partition) join(target *log.Log, epoch int32, shared int64) error {
	r, err := p.readingAt(epoch)
	if err != nil {
		return err
	}
	end := r.copies[0].Extent().End
	if err := copyRecords(&r, target, end, p.writing.inside, func(int) error { return nil }); err != nil {
		return err
	}
	var handover log.Handover
	if err := p.writing.inside(r.copies[0].Disk(), func() (err error) {
		handover, err = r.copies[0].Handover(shared)
		return err
	}); err != nil {
		return err
	}
	if err := p.writing.inside(target.Disk(), func() error {
		if _, err := target.Trim(r.Start); err != nil {
			return err
		}
		// A piece that was away knows of producers and transactions that its stand-in does not.
		if !r.isPiece(target) {
			if err := target.TakeOver(handover); err != nil {
				return err
			}
		}
		return target.Join(end)
	}); err != nil {
		return err
	}
	p.change(func() { p.copies = append(slices.Clone(p.copies), target) })
	if failed(target) {
		p.askStore()
	}
	return nil
}

// copyRecords brings a copy up to a point, writing to it by way of enter.
func copyRecords(r *reading, target *log.Log, upTo disk.Point, enter func(*disk.Disk, func() error) error, done func(int) error) error {
	var chunk log.Chunk
	for offset := target.Extent().End.Offset; offset < upTo.Offset; offset = chunk.Next() {
		var err error
		if chunk, err = r.readChunk(chunk, offset, upTo); err != nil {
			return err
		}
		if err := enter(target.Disk(), func() error {
			if err := r.beforeJump(target, chunk.First()); err != nil {
				return err
			}
			return target.Absorb(&chunk)
		}); err != nil {
			return err
		}
		if err := done(chunk.Size()); err != nil {
			return err
		}
	}
	return nil
}
