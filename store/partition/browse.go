package partition

import (
	"errors"
	"fmt"
	"slices"

	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/log"
)

// browseStep is how much Browse reads at a time, unless one batch is larger.
const browseStep = 256 << 10

// Fate is what a consumer that reads only committed records makes of one.
type Fate string

// The fates. The last two are of the control records that end a transaction.
const (
	Delivered    Fate = ""
	Aborted      Fate = "aborted"
	Pending      Fate = "pending" // in or behind a transaction that is still open
	CommitMarker Fate = "commit marker"
	AbortMarker  Fate = "abort marker"
)

// Browsed is a record as a person is shown it. Its bytes are valid only during its visit.
type Browsed struct {
	batch.Record
	Headers batch.Headers
	Fate    Fate
}

var errBrowsedEnough = errors.New("enough")

// Browse visits the records from an offset to the high watermark, until visit returns false. Like Read, it can hang with a
// disk.
func (p *Partition) Browse(from int64, visit func(Browsed) bool) error {
	for {
		r, err := p.reading()
		if from = max(from, r.Start); err != nil || from >= r.HighWatermark.Offset {
			return err
		}
		stable := from < r.LastStable
		records, err := p.readIntoMemory(log.Query{Offset: from, MaxBytes: browseStep, AtLeastOne: true}, stable)
		if err != nil || records.Length == 0 {
			return err
		}
		for rest := batch.Batch(records.Buffer); len(rest) > 0; rest = rest[rest.Size():] {
			if !rest.Intact() {
				return fmt.Errorf("a batch between offsets %d and %d: %w", records.First, records.Next, disk.ErrDamaged)
			}
			b := rest[:rest.Size()]
			fate := fateOf(b, stable, records.Aborted)
			err := r.copies[0].Decompressed(b).EachRecordWithHeaders(func(record batch.Record, headers batch.Headers) error {
				if record.Offset >= from && !visit(Browsed{record, headers, fate}) {
					return errBrowsedEnough
				}
				return nil
			})
			if errors.Is(err, errBrowsedEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
		from = records.Next
	}
}

func fateOf(b batch.Batch, stable bool, aborted []log.Aborted) Fate {
	switch {
	case b.Commits():
		return CommitMarker
	case b.Control():
		return AbortMarker
	case !stable:
		return Pending
	case b.Transactional() && slices.ContainsFunc(aborted, func(a log.Aborted) bool {
		return a.ProducerID == b.ProducerID() && a.FirstOffset <= b.BaseOffset() && b.BaseOffset() < a.LastOffset
	}):
		return Aborted
	}
	return Delivered
}
