package log

import (
	"errors"

	"kedge/store/batch"
	"kedge/store/disk"
)

// Found is a record that a search by time found.
type Found struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// errEnough ends a visit early.
var errEnough = errors.New("enough")

// FirstAtOrAfter returns the first record, from start on, whose timestamp is not before the one given.
func (l *Log) FirstAtOrAfter(timestamp, start int64, upTo disk.Point) (found Found, ok bool, err error) {
	err = l.search(start, upTo, func(v *view) (bool, error) {
		if v.maxTimestamp < timestamp {
			return false, nil
		}
		floor, err := v.floor(func(e entry) bool { return e.timestampBefore < timestamp || e.offset <= start })
		if err != nil {
			return false, err
		}
		reaches := func(b batch.Batch) bool { return b.MaxTimestamp() >= timestamp && b.LastOffset() >= start }
		// The batch is nearly always within an index interval, where its header can be found without reading the others.
		expected, plain := floor.offset, false
		first, err := v.walk(floor.mark, func(position int64, b batch.Batch) bool {
			plain, expected = reaches(b) && b.Codec() == batch.None && b.BaseOffset() == expected, b.NextOffset()
			return reaches(b) || position >= floor.position+indexInterval
		})
		if err != nil {
			return false, err
		}
		look := func(b batch.Batch) error {
			if !reaches(b) {
				return nil
			}
			return l.Decompressed(b).EachRecord(func(record batch.Record) error {
				if record.Timestamp < timestamp || record.Offset < start {
					return nil
				}
				found, ok = Found{record.Offset, record.Timestamp, b.LeaderEpoch()}, true
				return errEnough
			})
		}
		// Such a batch can be read where it lies. The scan deals with any other, and with whatever is wrong with this one.
		if plain {
			err = v.file.View(first.position, first.size, func(data []byte) {
				if b := batch.Batch(data); b.Intact() {
					_ = look(b)
				}
			})
		}
		if err == nil && !ok {
			err = v.scan(first.mark, look)
		}
		if ok {
			return true, nil
		}
		return false, err
	})
	return found, ok, err
}

// Newest returns the first record, from start on, with the greatest timestamp.
func (l *Log) Newest(start int64, upTo disk.Point) (Found, bool, error) {
	newest := int64(noTimestamp)
	err := l.search(start, upTo, func(v *view) (bool, error) {
		if v.base >= start && v.end.position == v.size && v.gaps == nil {
			newest = max(newest, v.maxTimestamp)
			return false, nil
		}
		// The segment's own figure counts records that are deleted, lost or not yet to be seen.
		whole := v.base >= start && v.gaps == nil
		floor, err := v.floor(func(e entry) bool { return whole || e.offset <= start })
		if err != nil {
			return false, err
		}
		if whole {
			newest = max(newest, floor.timestampBefore)
		}
		return false, v.scan(floor.mark, func(b batch.Batch) error {
			if b.BaseOffset() >= start {
				newest = max(newest, b.MaxTimestamp())
				return nil
			}
			return l.Decompressed(b).EachRecord(func(record batch.Record) error {
				if record.Offset >= start {
					newest = max(newest, record.Timestamp)
				}
				return nil
			})
		})
	})
	if err != nil || newest == noTimestamp {
		return Found{}, false, err
	}
	return l.FirstAtOrAfter(newest, start, upTo)
}

// Decompressed goes by way of the disk's cache, since seeks and a person's pages come back to the same few batches. It
// returns b itself if that is too large to keep, or at fault, which reading it will then report.
func (l *Log) Decompressed(b batch.Batch) batch.Batch {
	if b.Codec() != batch.None {
		if plain, _ := l.disk.Derived(b, func(limit int) ([]byte, error) { return b.Decompressed(limit) }); plain != nil {
			return plain
		}
	}
	return b
}
