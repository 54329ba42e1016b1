package partition

import (
	"errors"
	"fmt"

	"kedge/store/batch"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/log"
)

// ErrMovedOn says that an answer is to a position which the replica has left.
var ErrMovedOn = errors.New("the replica is no longer where it asked from")

// Position is a follower's fetch. It has every record before Offset settled, and the last was of the leader epoch LastEpoch.
type Position struct {
	Epoch, Version int32 // of the partition's entry
	LastEpoch      int32
	Offset         int64
}

// Kind is what a leader has for a follower.
type Kind int8

// The kinds.
const (
	// More has the records that follow the position, if there are any.
	More Kind = iota
	// Restart has the leader's first records, which the follower has fallen behind.
	Restart
	// Diverged says that the follower has records which the leader does not. In the leader's log, Epoch goes up to End.
	Diverged
	// NotNow says to ask again shortly.
	NotNow
)

// Supply is a leader's answer to a Position.
type Supply struct {
	Kind        Kind
	Start, High int64
	Epoch       int32
	End         int64
	Records     []byte
}

// Source returns the box that the partition follows, or control.Nobody, and the disk that it writes to.
func (p *Partition) Source() (leader int32, d *disk.Disk) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.following() {
		return control.Nobody, nil
	}
	return p.replica.role.Leader, p.copies[0].Disk()
}

func (p *Partition) following() bool {
	role := &p.replica.role
	return role.Leader != role.Self && role.Leader != control.Nobody && p.able()
}

// Position reports false unless the partition follows that leader and has settled all that it has.
func (p *Partition) Position(leader int32) (Position, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.replica
	if !p.following() || r.role.Leader != leader || r.taking || p.settled().Offset != p.end {
		return Position{}, false
	}
	last, found := p.copies[0].EpochAt(p.end - 1)
	if !found {
		last = NoEpoch
	}
	return Position{r.role.Epoch, r.role.Version, last, p.end}, true
}

// Take carries out the answer to a position. Unless it returns an error, the waiter is called once, when that is settled. It
// can hang with a disk.
func (p *Partition) Take(at Position, supply Supply, waiter Waiter) (err error) {
	if _, err := p.beginWrite(nil); err != nil {
		return err
	}
	r := p.replica
	p.mu.Lock()
	r.taking = p.following() && at.Epoch == r.role.Epoch && at.Offset == p.end
	taking := r.taking
	p.mu.Unlock()
	if !taking {
		p.writing.unlock()
		return ErrMovedOn
	}

	if supply.Kind == Diverged {
		_, own := p.copies[0].EpochEnd(supply.Epoch, p.end)
		err = p.rework(true, func(l *log.Log) error { return l.Truncate(min(own, supply.End)) })
	} else {
		err = p.takeRecords(at, supply)
	}
	p.update(func() {
		if r.taking = false; err != nil {
			return
		}
		if supply.Kind != Diverged && at.Epoch == r.role.Epoch {
			// Records above these may yet turn out to be another leader's.
			r.known = max(r.known, min(supply.High, p.end))
			p.raiseStart(min(supply.Start, p.high.Offset))
		}
		r.own.push(p.end, waiter)
	})
	p.writing.release(err)
	return err
}

// takeRecords needs the write lock.
func (p *Partition) takeRecords(at Position, supply Supply) error {
	floor := at.Offset
	if supply.Kind == Restart {
		floor = 0
	}
	records, dense := soundPrefix(supply.Records, floor, at.Epoch, p.Settings().SegmentBytes)
	// A horizon is in the running time of the box that gave it, which may be far behind this one's.
	for rest := records; len(rest) > 0; rest = rest[rest.Size():] {
		rest.DropHorizon()
	}
	switch {
	case len(records) == 0 && len(supply.Records) > 0:
		return fmt.Errorf("the leader's batch at offset %d is out of place or %w", at.Offset, disk.ErrDamaged)
	case supply.Kind == Restart:
		return p.rework(true, func(l *log.Log) error { return l.StartOver(supply.Start, records) })
	case !dense:
		return p.rework(false, func(l *log.Log) error { return l.Graft(records) })
	}
	for len(records) > 0 {
		b := records[:records.Size()]
		for i, l := range p.copies {
			if err := p.writing.inside(l.Disk(), func() error { return l.Follow(b) }); i == 0 && err != nil || errors.Is(err, errEvicted) {
				return err
			} else if err != nil {
				p.change(p.remeasure)
				return err
			}
		}
		p.mu.Lock()
		p.end = b.NextOffset()
		p.replica.extend(p.copies[0].Extent().End)
		p.mu.Unlock()
		records = records[len(b):]
	}
	return nil
}

// soundPrefix returns the batches that are intact and in order from an offset on, and whether they can be appended one by
// one, which takes that they skip none.
func soundPrefix(records batch.Batch, next int64, epoch int32, maxSize int64) (_ batch.Batch, dense bool) {
	rest, dense := records, true
	for len(rest) > 0 && rest.Intact() && rest.BaseOffset() >= next && rest.LeaderEpoch() <= epoch {
		dense = dense && rest.BaseOffset() == next && int64(rest.Size()) <= maxSize
		next, rest = rest.NextOffset(), rest[rest.Size():]
	}
	return records[:len(records)-len(rest)], dense
}

// rework changes every copy in a way that is durable when it returns. It needs the write lock.
func (p *Partition) rework(cuts bool, change func(*log.Log) error) (err error) {
	copies := p.copies
	if cuts {
		p.mu.Lock()
		p.replica.cuts++
		p.mu.Unlock()
	}
	for _, l := range copies {
		failure := p.writing.inside(l.Disk(), func() error {
			if err := change(l); err != nil || l == copies[0] {
				return err
			}
			return l.Join(copies[0].Extent().End)
		})
		if errors.Is(failure, errEvicted) {
			return failure
		}
		err = errors.Join(err, failure)
	}
	p.change(p.remeasure)
	return err
}

// remeasure needs both locks.
func (p *Partition) remeasure() {
	start := p.copies[0].Extent().Start
	emptied := start > p.high.Offset || start < p.start && p.copies[0].Extent().End.Offset < p.start
	if emptied {
		p.start = 0
	}
	p.measure()
	p.replica.known = min(p.replica.known, p.end)
	p.reshape(emptied)
}
