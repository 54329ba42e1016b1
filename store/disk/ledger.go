package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"

	"kedge/io/vfs"
)

// minLedgerSize is what each half of a ledger is pre-written to at least.
const minLedgerSize = 64 << 10

// Ledger is a sequence of checksummed records in two pre-written files, NAME.0 and NAME.1, that take turns. One turn
// is a lap. Overwriting needs no free space and no file-system metadata, so it is the cheapest durable write there is
// and works on a full disk. The journal, the checkpoint and the catalog are ledgers.
//
// One goroutine at a time may use the current half (Append, jot, room), and another the idle half (Reserve,
// Release). Turn needs both.
type Ledger struct {
	disk    *Disk
	magic   string
	current *half
	idle    *half

	lap      uint32
	salt     uint64
	sequence uint32
	position int64
	record   []byte
}

type half struct {
	path   string
	file   vfs.File
	size   int64
	live   bool // it may hold records
	reused bool // an earlier process made the file
}

// Contents is what a ledger held when it was opened.
type Contents struct {
	Records [][]byte // oldest first
	Lap     uint32   // of the newest record
	// Damaged says that records are missing, other than by a torn last write.
	Damaged bool
}

// OpenLedger reads a ledger, making its files if they are missing. The first write must follow a Turn or be a Restart.
func (d *Disk) OpenLedger(name, magic string, size int64) (*Ledger, Contents, error) {
	l := &Ledger{disk: d, magic: magic}
	var laps []lapContents
	var contents Contents
	for i := range 2 {
		lap, err := l.openHalf(halfName(name, i), max(size, minLedgerSize))
		if err != nil {
			return nil, contents, d.Check(err)
		}
		laps = append(laps, lap)
	}
	// Writing begins by releasing the older lap, which is safe only if the device has the newer one.
	if laps[0].half.live && laps[1].half.live {
		for i := range laps {
			if err := l.rereadFromDevice(&laps[i]); err != nil {
				return nil, contents, err
			}
		}
	}
	slices.SortStableFunc(laps, func(a, b lapContents) int { return cmp.Compare(a.lap, b.lap) })
	for _, lap := range laps {
		contents.Records = append(contents.Records, lap.records...)
		contents.Damaged = contents.Damaged || lap.damaged
		// A half that looks released may be so in the cache alone, and is released again.
		lap.half.live = lap.half.live || lap.half.reused
	}
	l.idle, l.current, l.lap = laps[0].half, laps[1].half, laps[1].lap
	contents.Lap = l.lap
	return l, contents, nil
}

func halfName(ledger string, half int) string { return fmt.Sprintf("%s.%d", ledger, half) }

func (l *Ledger) openHalf(name string, size int64) (lapContents, error) {
	d := l.disk
	h := &half{path: d.path(name)}
	var err error
	if h.size, err = d.fs.Size(h.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return lapContents{}, err
	}
	h.reused = h.size > 0
	if err := d.Insist(func() (err error) { h.file, err = d.fs.Create(h.path); return err }); err != nil {
		return lapContents{}, err
	}
	d.pinned = append(d.pinned, h.file)
	d.Account(h.size)
	// New or not: it may have been made just before a SIGKILL.
	d.root.Touch()
	lap, err := readLap(h, l.magic)
	if err != nil {
		return lap, err
	}
	lap.damaged = lap.damaged || h.size < minLedgerSize
	if err := l.grow(h, size); err != nil && !IsFull(err) {
		return lap, err
	}
	return lap, nil
}

// rereadFromDevice syncs what a killed process left dirty, and forgets what a failed sync left in the cache as clean.
func (l *Ledger) rereadFromDevice(lap *lapContents) error {
	h := lap.half
	if err := errors.Join(h.file.Sync(), h.file.DropCache(0)); err != nil {
		return l.disk.Fail(err)
	}
	stored, err := readLap(h, l.magic)
	stored.damaged = stored.damaged || lap.damaged
	*lap = stored
	return l.disk.Check(err)
}

// room is how large a record still fits in the pre-written part of the current half.
func (l *Ledger) room() int64 { return l.current.size - l.position - recordHeaderSize }

// Append adds a record durably. A failure takes the disk offline, since the record may or may not be there.
func (l *Ledger) Append(payload []byte) error {
	if err := l.jot(payload); err != nil {
		return err
	}
	if err := l.current.file.Sync(); err != nil {
		return l.disk.Fail(err)
	}
	l.sequence++
	l.position += int64(len(l.record))
	l.current.size = max(l.current.size, l.position)
	return nil
}

// jot writes a record without syncing it, in the place that the next record will take.
func (l *Ledger) jot(payload []byte) error {
	if err := l.disk.Err(); err != nil {
		return err
	}
	l.current.live = true
	l.record = appendRecord(l.record[:0], l.magic, recordHeader{l.salt, l.lap, l.sequence}, payload)
	if err := l.overwrite(l.current, l.record, l.position); err != nil {
		return l.disk.Fail(err)
	}
	return nil
}

// overwrite needs free space too on a copy-on-write file system.
func (l *Ledger) overwrite(h *half, data []byte, position int64) error {
	return l.disk.Insist(func() error {
		_, err := h.file.WriteAt(data, position)
		return err
	})
}

// Turn starts a new lap in the idle half, which must have been released.
func (l *Ledger) Turn() {
	if l.idle.live {
		panic("disk: a ledger turned into a half that was not released")
	}
	l.current, l.idle = l.idle, l.current
	// The salt tells this lap's records from older ones, and from look-alikes inside a payload. Zero means released.
	l.lap, l.salt, l.sequence, l.position = l.lap+1, rand.Uint64()|1, 0, 0
}

// Release durably discards the idle half's records.
func (l *Ledger) Release() error {
	if !l.idle.live {
		return nil
	}
	var zeros [saltSize]byte
	err := l.overwrite(l.idle, zeros[:], preambleSize)
	if err == nil {
		err = l.idle.file.Sync()
	}
	if err != nil {
		return l.disk.Fail(err)
	}
	l.idle.live = false
	return nil
}

// Reserve pre-writes the idle half up to size.
func (l *Ledger) Reserve(size int64) error { return l.disk.Check(l.grow(l.idle, size)) }

func (l *Ledger) grow(h *half, size int64) error {
	if h.size >= size {
		return nil
	}
	// Small writes give small folios, so that a sync writes back little more than the record.
	zeros := make([]byte, 16<<10)
	var err error
	for drained := h.size; h.size < size && err == nil; {
		if h.size-drained >= drainStep {
			if err := h.file.Writeback(drained, h.size-drained); err != nil {
				return l.disk.Fail(err)
			}
			drained = h.size
			l.disk.giveWay()
		}
		var n int
		n, err = h.file.WriteAt(zeros[:min(int64(len(zeros)), size-h.size)], h.size)
		h.size += int64(n)
		l.disk.Account(int64(n))
	}
	if err := h.file.Sync(); err != nil {
		return l.disk.Fail(err)
	}
	return err
}

// Restart replaces all records with one snapshot, atomically. If there is no space for it, nothing changes.
func (l *Ledger) Restart(snapshot []byte) error {
	if err := l.disk.Err(); err != nil {
		return err
	}
	// With room for as much again, the cost of snapshots stays in proportion to the records between them.
	size := int64(len(snapshot)) + recordHeaderSize
	if l.Reserve(2*size) != nil {
		if err := l.disk.Insist(func() error { return l.Reserve(size) }); err != nil {
			return err
		}
	}
	if err := l.Release(); err != nil {
		return err
	}
	l.Turn()
	if err := l.Append(snapshot); err != nil {
		return err
	}
	l.record = nil
	// The next Restart must not depend on free space either.
	if err := l.Reserve(2 * size); err != nil && !IsFull(err) {
		return err
	}
	return l.Release()
}

// Fits reports whether a record fits in the lap. If not, it is time for a Restart.
func (l *Ledger) Fits(payload []byte) bool { return int64(len(payload)) <= l.room() }
