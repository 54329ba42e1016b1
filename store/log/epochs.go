package log

import (
	"cmp"
	"slices"
	"sort"
)

// epochs lists the leader epochs in which something was appended, oldest first.
type epochs []epochStart

type epochStart struct {
	epoch  int32
	offset int64
}

func (es *epochs) record(epoch int32, offset int64) {
	if len(*es) == 0 || epoch > (*es)[len(*es)-1].epoch {
		*es = append(*es, epochStart{epoch, offset})
	}
}

// beginAt reports whether an offset is the first of one of them.
func (es epochs) beginAt(offset int64) bool {
	_, found := slices.BinarySearchFunc(es, offset, func(e epochStart, offset int64) int { return cmp.Compare(e.offset, offset) })
	return found
}

// within keeps the epochs that have an offset from start up to end.
func (es epochs) within(start, end int64) epochs {
	first := sort.Search(len(es), func(i int) bool { return es[i].offset > start })
	last := sort.Search(len(es), func(i int) bool { return es[i].offset >= end })
	return slices.Clone(es[min(max(first-1, 0), last):last])
}

// EpochAt returns the leader epoch in which an offset was written, if the log holds one that early.
func (l *Log) EpochAt(offset int64) (int32, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	after := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].offset > offset })
	if after == 0 {
		return 0, false
	}
	return l.epochs[after-1].epoch, true
}

// EpochEnd returns the greatest epoch with records that is not above the one asked for, and the offset at which the next
// one starts or else upTo. If there is no such epoch it returns the one asked for.
func (l *Log) EpochEnd(epoch int32, upTo int64) (found int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, end = epoch, upTo
	after := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].epoch > epoch })
	if after > 0 {
		found = l.epochs[after-1].epoch
	}
	if after < len(l.epochs) {
		end = l.epochs[after].offset
	}
	return found, end
}
