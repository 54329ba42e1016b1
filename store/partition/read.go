package partition

import (
	"cmp"
	"errors"
	"fmt"

	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/log"
)

var (
	// ErrOutOfRange says that an offset is before the partition's start or past its end.
	ErrOutOfRange = errors.New("offset out of range")
	// ErrAway says that the records asked for are on a lost disk.
	ErrAway = fmt.Errorf("%w: these offsets are on a lost disk, and are served again when it returns", disk.ErrOffline)
)

// Bounds is what a reader may see of a partition at one moment.
type Bounds struct {
	Start         int64
	HighWatermark disk.Point // its Bytes are comparable within one leader epoch
	// LastStable is the offset before which every transaction is over.
	LastStable  int64
	LeaderEpoch int32
	// Provisional says that a new leader has yet to hear from its followers, and an earlier one may have shown more.
	Provisional bool
}

// A reading is Bounds with the means to read within them.
type reading struct {
	Bounds
	end       int64
	away      log.Range
	copies    []*log.Log
	pieces    []Piece
	piecesEnd int64
}

func (p *Partition) reading() (reading, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.glimpse(), p.err()
}

// glimpse needs mu.
func (p *Partition) glimpse() reading {
	r := reading{Bounds{p.firstOffset(), p.high, p.high.Offset, p.terms.LeaderEpoch, false}, p.end, p.terms.Away, p.copies, p.pieces, p.terms.PiecesEnd}
	if replica := p.replica; replica != nil {
		r.LeaderEpoch, r.Provisional = replica.role.Epoch, p.high.Offset < replica.epochStart && !replica.short()
	}
	r.away.From = max(r.away.From, r.Start)
	r.end = max(r.end, p.high.Offset) // a disk may settle a batch before its appender has moved the end
	for _, l := range p.copies {
		r.LastStable = max(l.Stable(r.LastStable), r.Start)
	}
	return r
}

// firstOffset counts the offsets that are away, until those after them begin to be deleted. It needs mu.
func (p *Partition) firstOffset() int64 {
	first := p.start
	if away := p.terms.Away; first <= away.To {
		first = min(first, away.From)
		if len(p.pieces) > 0 && p.pieces[0].Log != nil && p.pieces[0].End <= away.To {
			// Only the piece knows what had expired, if it was lost before the broker started.
			first = max(first, min(p.pieces[0].Log.Extent().Start, p.pieces[0].End))
		}
	}
	return max(first, min(p.termsNow().Deleted, p.high.Offset))
}

// anyCopy tries the working copies in turn, until one answers.
func (r *reading) anyCopy(try func(*log.Log) error) error {
	err := errNoCopy
	for _, l := range r.copies {
		if working(l) {
			if err = try(l); err == nil {
				break
			}
		}
	}
	return err
}

// Bounds fails if the partition is offline.
func (p *Partition) Bounds() (Bounds, error) {
	r, err := p.reading()
	return r.Bounds, err
}

// OwnBounds is Bounds for the upkeep of the copies, which goes on in a follower.
func (p *Partition) OwnBounds() (Bounds, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.glimpse().Bounds, p.copyErr()
}

// Records is what a read found.
type Records struct {
	log.Records
	Bounds
	// Aborted lists the transactions to skip among them, if only committed records were asked for.
	Aborted []log.Aborted
}

// Read returns batches below the high watermark, or with committed below the last stable offset. It sets the query's limits.
func (p *Partition) Read(q log.Query, committed bool) (Records, error) {
	r, err := p.reading()
	records := Records{Buffer: q.Buffer, Bounds: r.Bounds}
	q.UpTo = r.HighWatermark
	if committed && r.LastStable < q.UpTo.Offset {
		q.Before = r.LastStable
	}
	switch {
	case err != nil:
	case q.Offset < r.Start || q.Offset > r.end:
		err = fmt.Errorf("%w: %d is not from %d to %d", ErrOutOfRange, q.Offset, r.Start, r.HighWatermark.Offset)
	case q.Offset >= r.away.From && q.Offset < r.piecesEnd:
		err = r.readAway(q, committed, &records)
	case committed && r.LastStable < q.UpTo.Offset && q.Offset >= r.LastStable:
	default:
		if q.Offset < r.away.From && r.away.From < r.away.To {
			// A hole must not carry the consumer over them.
			q.Before = min(cmp.Or(q.Before, r.away.From), r.away.From)
		}
		err = r.anyCopy(func(l *log.Log) (err error) {
			if l, records.Records, err = r.readAround(l, q); err == nil {
				err = records.complete(l, q, committed)
			}
			return err
		})
	}
	return records, err
}

// readIntoMemory is Read, with the records always in Buffer.
func (p *Partition) readIntoMemory(q log.Query, committed bool) (Records, error) {
	records, err := p.Read(q, committed)
	if err == nil {
		err = records.load()
	}
	return records, err
}

// complete adds what a consumer needs to get on from the records that a query found in l.
func (records *Records) complete(l *log.Log, q log.Query, committed bool) error {
	if committed && records.Length > 0 {
		records.Aborted = l.AbortedIn(log.Range{From: max(q.Offset, records.First), To: records.Next})
		// Retention may have overtaken the read, and forgotten the aborts among its records.
		if l.Extent().Start > max(q.Offset, records.First) {
			if records.File != nil {
				records.File.Release()
			}
			records.Records, records.Aborted = log.Records{Buffer: q.Buffer}, nil
			return ErrOutOfRange
		}
	}
	limit := cmp.Or(q.Before, q.UpTo.Offset)
	records.Next = min(records.Next, limit) // a jump in l may pass over offsets that are away
	// Offsets that were skipped or lost at the very end would leave it waiting short of that.
	if !q.RecordsOnly && q.Offset < limit && records.First >= limit && (q.AtLeastOne || q.MaxBytes >= batch.HeaderSize) {
		epoch, ok := l.EpochAt(limit - 1)
		if !ok {
			epoch = NoEpoch
		}
		records.Buffer = append(records.Buffer, batch.Placeholder(limit-1, epoch)...)
		records.First, records.Next, records.Length = limit-1, limit, batch.HeaderSize
	}
	return nil
}

// readAround reads from l, unless that would skip damaged records of which another copy has more. It returns the copy
// that it read.
func (r *reading) readAround(l *log.Log, q log.Query) (*log.Log, log.Records, error) {
	best, err := l.Read(q)
	if err != nil || len(r.copies) == 1 || best.First <= q.Offset || l.Lost(log.Range{From: q.Offset, To: best.First}) == nil {
		return l, best, err
	}
	for _, other := range r.copies {
		// Asking for nothing finds where the records start, and leaves the buffer alone.
		if probe, err := other.Read(log.Query{Offset: q.Offset, UpTo: q.UpTo}); err == nil && probe.First < best.First {
			if best.File != nil {
				best.File.Release()
			}
			best, err = other.Read(q)
			return other, best, err
		}
	}
	return l, best, nil
}

// Earliest returns the first offset, with the epoch that it was or will be written in.
func (p *Partition) Earliest() (log.Found, bool, error) {
	r, err := p.reading()
	if err != nil {
		return log.Found{}, false, err
	}
	epoch, ok := r.copies[0].EpochAt(r.Start)
	if !ok && r.Start < r.away.To {
		epoch = NoEpoch
	} else if !ok {
		epoch = r.LeaderEpoch
	}
	return log.Found{Offset: r.Start, Timestamp: -1, LeaderEpoch: epoch}, true, nil
}

// FirstAtOrAfter returns the first record whose timestamp is not before the one given.
func (p *Partition) FirstAtOrAfter(timestamp int64) (log.Found, bool, error) {
	return p.seek(func(l *log.Log, start int64, upTo disk.Point) (log.Found, bool, error) {
		return l.FirstAtOrAfter(timestamp, start, upTo)
	})
}

// Newest returns the first record with the greatest timestamp.
func (p *Partition) Newest() (log.Found, bool, error) { return p.seek((*log.Log).Newest) }

func (p *Partition) seek(search func(*log.Log, int64, disk.Point) (log.Found, bool, error)) (found log.Found, ok bool, err error) {
	r, err := p.reading()
	if err != nil {
		return found, false, err
	}
	if r.away.From < r.away.To {
		return found, false, ErrAway // the answer may be there
	}
	err = r.anyCopy(func(l *log.Log) (err error) {
		found, ok, err = search(l, r.Start, r.HighWatermark)
		return err
	})
	return found, ok, err
}

// EpochEnd returns the greatest epoch not above the one asked for, and the offset at which it ended. For an epoch that
// has not begun, both are -1.
func (p *Partition) EpochEnd(epoch int32) (found int32, end int64, err error) {
	r, err := p.reading()
	if err != nil || epoch == NoEpoch || epoch > r.LeaderEpoch {
		return NoEpoch, -1, err
	}
	upTo := r.HighWatermark.Offset
	if p.replica != nil {
		upTo = r.end // an earlier leader's high watermark may have been higher
	}
	found, end = r.copies[0].EpochEnd(epoch, upTo)
	// The records that are away may be of any earlier epoch.
	if epoch == r.LeaderEpoch || end <= r.away.To {
		found = epoch
	}
	return found, max(end, r.Start), nil
}

// load brings records that are in a file into Buffer.
func (records *Records) load() error {
	file, before := records.File, len(records.Buffer)
	if file == nil {
		return nil
	}
	defer file.Release()
	records.File = nil
	return file.View(records.Position, records.Length, func(data []byte) { records.Buffer = append(records.Buffer[:before], data...) })
}
