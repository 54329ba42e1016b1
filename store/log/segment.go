package log

import (
	"fmt"
	"math"
	"path/filepath"
	"sort"
	"strconv"
	"strings"
	"time"

	"kedge/store/batch"
	"kedge/store/disk"
)

const (
	segmentSuffix = ".log"
	// Not ".index", which Kafka's tools would take for their own format.
	indexSuffix = ".idx"
	baseDigits  = 20

	noTimestamp = -1
	// maxSegmentSize is what an index entry's position can hold, and the most that segment.bytes allows.
	maxSegmentSize = math.MaxInt32
)

// A mark is a boundary between two batches of a segment.
type mark struct {
	offset   int64 // of the batch that starts here
	position int64
}

// A gap is a damaged range of a segment, and the offsets lost with it. Its bytes stay in the file, and are never served.
// Records that vanished from a segment's end, or were lost before it was rewritten, leave a gap of no bytes.
type gap struct {
	from, to mark
}

// A segment is one file of batches. Its fields change under both of the log's locks, and its slices are only appended
// to or replaced, so a copy of the struct can be read with no lock.
type segment struct {
	base   int64
	file   *disk.File
	size   int64 // the log's tail included
	origin int64 // the Point.Bytes of its first byte
	// claimed is its part of the disk's space, at least size. The write lock alone guards it, so a copy must not read it.
	claimed      *int64
	maxTimestamp int64
	// The running time at its first and last append.
	firstAt, lastAt time.Duration
	scrubbedAt      time.Duration
	stamps          stampSums
	gaps            []gap
	// hollows are the runs of batches that compaction has left no records in. The last one grows in place, which it does
	// only before the segment has readers.
	hollows []gap
	// rewritten says that its bytes are not those that were appended, so a Point's Bytes say nothing about it.
	rewritten bool
	index     index
	rebuilds  int // how often reindex has replaced gaps and index
}

func (l *Log) newSegment(base int64) *segment {
	stem := filepath.Join(l.name, baseName(base))
	now := l.disk.Clock.Now()
	return &segment{
		claimed:      new(int64),
		firstAt:      now,
		lastAt:       now,
		scrubbedAt:   now,
		base:         base,
		file:         l.disk.File(stem + segmentSuffix),
		origin:       l.end.Bytes,
		maxTimestamp: noTimestamp,
		index:        index{file: l.disk.File(stem + indexSuffix)},
	}
}

// baseName is how a file's name spells an offset.
func baseName(offset int64) string { return fmt.Sprintf("%0*d", baseDigits, offset) }

// segmentBase parses the name of a segment's file.
func segmentBase(name string) (int64, bool) {
	stem, ok := strings.CutSuffix(name, segmentSuffix)
	base, err := strconv.ParseUint(stem, 10, 63)
	return int64(base), ok && err == nil && len(stem) == baseDigits
}

// extend accounts for a batch at the segment's end.
func (s *segment) extend(header batch.Batch) {
	s.index.offer(entry{mark{header.BaseOffset(), s.size}, s.maxTimestamp})
	s.stamps.add(s.size, header)
	if header.Count() == 0 {
		hollow := gap{mark{header.BaseOffset(), s.size}, mark{header.NextOffset(), s.size + int64(header.Size())}}
		if last := len(s.hollows) - 1; last >= 0 && s.hollows[last].to.position == s.size {
			s.hollows[last].to = hollow.to
		} else {
			s.hollows = append(s.hollows, hollow)
		}
	}
	s.size += int64(header.Size())
	s.maxTimestamp = max(s.maxTimestamp, header.MaxTimestamp())
}

// skip accounts for damage at the segment's end.
func (s *segment) skip(damage gap) {
	s.gaps = append(s.gaps, damage)
	s.size = damage.to.position
}

// gapAt returns the first gap that ends after position.
func (s *segment) gapAt(position int64) (gap, bool) { return firstAfter(s.gaps, position) }

func firstAfter(gaps []gap, position int64) (gap, bool) {
	if i := sort.Search(len(gaps), func(i int) bool { return gaps[i].to.position > position }); i < len(gaps) {
		return gaps[i], true
	}
	return gap{}, false
}

func (s *segment) forget() {
	s.file.Forget()
	s.index.file.Forget()
}
