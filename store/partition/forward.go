package partition

import (
	"slices"

	"kedge/store/disk"
	"kedge/store/log"
)

// Forwarded is the offset before which every uplink has sent the records. It is zero until they have said.
func (p *Partition) Forwarded() int64 { return p.forwarded.Load() }

// SetForwarded lets the records before an offset expire.
func (p *Partition) SetForwarded(offset int64) { p.forwarded.Store(offset) }

// Surviving returns how much is left of the log that a leader had up to an offset. It is less than that offset if records
// were lost and later leaders have used their offsets again. It works on a box that does not lead.
func (p *Partition) Surviving(leaderEpoch int32, offset int64) int64 {
	standing := p.Standing()
	if len(standing.Copies) == 0 {
		return 0
	}
	// The end, since a new leader's high watermark may be behind what the last one served.
	_, end := standing.Copies[0].EpochEnd(leaderEpoch, standing.End)
	return min(offset, max(end, standing.Start))
}

// Backlog returns what there is from an offset on, and one disk that has it, which is nil if none works. It does no I/O.
func (p *Partition) Backlog(from int64) (log.Backlog, *disk.Disk) {
	copies := p.Standing().Copies
	if i := slices.IndexFunc(copies, working); i >= 0 {
		return copies[i].Backlog(from), copies[i].Disk()
	}
	return log.Backlog{}, nil
}

// ReadCommitted is Read of at least one batch into the buffer's memory, for a caller that must not hang with a disk. The
// batches are not all checked. Damaged is how many offsets before the first were lost to damage. After an error the
// buffer must not be used again.
func (p *Partition) ReadCommitted(offset, maxBytes int64, buffer []byte) (_ Records, damaged int64, _ error) {
	copies := p.Standing().Copies
	i := slices.IndexFunc(copies, working)
	if i < 0 {
		return Records{}, 0, errNoCopy
	}
	records, err := copies[i].Disk().AwaitValue(func() (Records, error) {
		return p.readIntoMemory(log.Query{Offset: offset, MaxBytes: maxBytes, AtLeastOne: true, Buffer: buffer[:0]}, true)
	})
	if err != nil {
		return Records{}, 0, err
	}
	// The last offset of a placeholder is as lost as those before it.
	for _, lost := range copies[i].Lost(log.Range{From: offset, To: records.First + 1}) {
		damaged += lost.To - lost.From
	}
	return records, damaged, nil
}
