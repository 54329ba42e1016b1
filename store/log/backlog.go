package log

import "time"

// Backlog is the part of a log from some offset on.
type Backlog struct {
	// Bytes takes the records within the first segment to be of one size.
	Bytes int64
	// The first record was appended between these two running times.
	FirstAt, LastAt time.Duration
}

// Backlog does no I/O.
func (l *Log) Backlog(from int64) (b Backlog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := len(l.segments) - 1; i >= 0 && l.ceilingOf(i) > from; i-- {
		s, ceiling := l.segments[i], l.ceilingOf(i)
		if s.size > 0 {
			share := float64(ceiling-max(from, s.base)) / float64(max(ceiling-s.base, 1))
			b = Backlog{b.Bytes + int64(share*float64(s.size)), s.firstAt, s.lastAt}
		}
	}
	return b
}
