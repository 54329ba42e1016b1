// Package log is one copy of a partition on one disk: its segments and their indexes, and what it knows of producers,
// transactions and leader epochs. Every method may be called concurrently, except that Compact, Scrub and Heal belong to
// one goroutine.
//
// Batches come from a client (append.go), from another copy (copying.go) or from a leader (following.go), and leave by
// read.go. The disk's checkpoint keeps what a scan of them would find (state.go), and recover.go goes on from there.
// Damaged bytes stay in their segment as a gap, which needs no space and destroys nothing, until heal.go fills it.
package log

import (
	"errors"
	"log/slog"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"kedge/config"
	"kedge/store/disk"
)

// ErrClosed says that the log was closed, because its topic or this copy was deleted.
var ErrClosed = errors.New("the partition was deleted")

// Options say which log is meant, and how it behaves.
type Options struct {
	Key  disk.Key
	Name string // of its directory
	// Settings are shared with the partition's other copies, and may change at any time.
	Settings *atomic.Pointer[config.Topic]
	// Essential is for the broker's own topics, which may use a full disk's reserve.
	Essential bool
	// OnSettle is called by the disk, with no lock held, when Settled has advanced. It must not block.
	OnSettle func(*disk.Wakes)
}

// Log is a sequence of record batches. A batch is first appended, and is settled once it is as durable as the topic
// asks. How far readers may see is for the caller to say.
type Log struct {
	disk      *disk.Disk
	key       disk.Key
	name      string
	dir       *disk.File
	logger    *slog.Logger
	settings  *atomic.Pointer[config.Topic]
	essential bool
	onSettle  func(*disk.Wakes)
	reached   func(disk.Point, *disk.Wakes) // reach, bound once
	scrub     *scrub                        // belongs to the disk's cleaner

	// cutting is held while a follower removes records, and for reading by those who could be reading them.
	cutting sync.RWMutex
	// reshaping is held by the long tasks that change what is already in the log. It is taken before writing.
	reshaping sync.Mutex
	rewinding bool // a Rewind has begun and not yet succeeded; guarded by reshaping

	// writing orders appends and is held during their I/O. It guards the fields down to mu, and is taken before mu.
	writing   sync.Mutex
	hasDir    bool
	changed   bool         // the next checkpoint knows of this log
	unsynced  []*disk.File // may also hold files that were synced since
	obsolete  []*segment   // to be deleted once a checkpoint no longer lists them
	draft     *disk.File   // the replacement that is being written
	swapped   *disk.File   // the record of a swap, to be deleted once a checkpoint has its outcome
	producers producers
	counted   int // how many of them the disk knows of
	// exposed counts the records that are in the page cache only, with no sync asked for.
	exposed    int64
	flushTimer *time.Timer

	// mu is never held during I/O. Changing the fields below takes both locks, except the last three.
	mu           sync.Mutex
	closed       bool
	segments     []*segment
	epochs       epochs
	transactions transactions
	progress     progress
	start        int64
	end          disk.Point
	held         int64 // the end of the last append that has to be synced; nothing after it settles before it
	// tail is the end of the last segment, which is in the journal but not yet in the file.
	tail    []byte
	settled disk.Point
	durable int64 // an offset that a sync has reached, even if the topic asks for none
	hints   hints
}

// New returns an empty log. It touches the disk only at the first append.
func New(d *disk.Disk, options Options) *Log {
	l := &Log{
		disk:      d,
		key:       options.Key,
		name:      options.Name,
		dir:       d.Dir(options.Name),
		logger:    d.Logger.With("partition", options.Name),
		settings:  options.Settings,
		essential: options.Essential,
		onSettle:  options.OnSettle,
	}
	l.reached = l.reach
	return l
}

// Disk is where the log lives.
func (l *Log) Disk() *disk.Disk { return l.disk }

// Key implements disk.Copy.
func (l *Log) Key() disk.Key { return l.key }

// Extent is how far a log has got.
type Extent struct {
	Start int64
	// Durable is not above Settled, nor Settled above End.
	Durable      int64
	Settled, End disk.Point
}

// Extent never waits for the disk.
func (l *Log) Extent() Extent {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Extent{Start: l.start, Durable: l.durable, Settled: l.settled, End: l.end}
}

// Size is the bytes in the log's segments.
func (l *Log) Size() int64 { return l.SizeFrom(0) }

// SizeFrom is the bytes in the segments that start at or after an offset.
func (l *Log) SizeFrom(offset int64) (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.base >= offset {
			bytes += s.size
		}
	}
	return bytes
}

func (l *Log) reach(point disk.Point, wakes *disk.Wakes) {
	l.mu.Lock()
	l.durable = max(l.durable, point.Offset)
	l.settle(point)
	l.mu.Unlock()
	l.onSettle(wakes)
}

// settle takes a point before which no append is waiting for a sync. It needs mu.
func (l *Log) settle(point disk.Point) {
	if point.Offset >= l.held {
		l.settled = l.end // all that follows is cached
	} else if point.Offset > l.settled.Offset {
		l.settled = point
	}
}

// Close ends the log's use of its files, so that its directory can be deleted. Readers keep what they have open.
func (l *Log) Close() {
	if l.lockWriting() != nil {
		return
	}
	defer l.writing.Unlock()
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	if l.flushTimer != nil {
		l.flushTimer.Stop()
	}
	for _, s := range slices.Concat(l.segments, l.obsolete) {
		s.forget()
		l.disk.Account(-*s.claimed)
	}
	for _, file := range []*disk.File{l.draft, l.swapped} {
		if file != nil {
			file.Forget()
		}
	}
	l.obsolete, l.producers = nil, nil
	l.countProducers()
	l.dir.Forget()
	if l.hasDir {
		l.markChanged()
	}
}

// active is the segment that takes appends, if there is one.
func (l *Log) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// segmentAt returns the index of the segment whose range holds offset, or of the first one if that starts later.
func (l *Log) segmentAt(offset int64) int {
	after := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > offset })
	return max(after-1, 0)
}

// ceilingOf returns the offset at which the i-th segment's range ends.
func (l *Log) ceilingOf(i int) int64 {
	if i+1 < len(l.segments) {
		return l.segments[i+1].base
	}
	return l.end.Offset
}
