package log

import (
	"errors"
	"maps"
	"slices"
	"time"

	"kedge/config"
	"kedge/store/batch"
)

const (
	// maxMerged bounds the segments that one swap replaces, since appends wait while their names are removed.
	maxMerged = 64
	// Merged records expire together, so their ages may differ by only this share of retention.ms.
	mergeAgeShare = 4
	// A pass that is run only for expired tombstones waits this share of delete.retention.ms after the last.
	expiryShare = 8
)

// Compaction says how a log may be compacted now.
type Compaction struct {
	// Below is an offset before which every record is acknowledged and every transaction over.
	Below int64
	// KeepTombstones says that some copy may still have to learn of tombstones and markers.
	KeepTombstones bool
	BufferBytes    int64
	Pace           Pace
}

// Levels are those at which the broker compresses a topic's batches.
func Levels(settings *config.Topic) batch.Levels {
	return batch.Levels{Gzip: settings.GzipLevel, LZ4: settings.LZ4Level, Zstd: settings.ZstdLevel}
}

// Pace is told of bytes read or written, and may sleep. Its error ends the work.
type Pace func(bytes int) error

// progress is how far compaction has got. It changes under both of the log's locks.
type progress struct {
	// No record below cleanTo supersedes an earlier one.
	cleanTo int64
	due     int64 // the running time in milliseconds at which a tombstone or marker can go, or zero
	goal    int64 // what cleanTo would be, if the last pass had had room for all the keys
	retrace bool  // healing has restored batches that the transactions were worked out without
	rewinds int   // a pass that a Rewind has overtaken may rely on records that are gone
}

// A pass compacts the oldest segments of a log, by as many of their new keys as fit in memory.
type pass struct {
	*Log
	Compaction
	sieve  sieve
	filter batch.Filter
	began  progress
	views  []view
}

// Compact runs one pass if the topic's settings call for it, and reports whether they did. Only the disk's cleaner may
// call it.
func (l *Log) Compact(c Compaction) (ran bool, err error) {
	settings, now := l.settings.Load(), l.disk.Clock.Now()
	if !settings.Compact {
		return false, nil
	}
	if err := l.sealIf(func(s *segment) bool { return s.size > 0 && now-s.firstAt > settings.MaxCompactionLag }); err != nil {
		return false, unlessOvertaken(err)
	}
	p := l.nextPass(c, now)
	if p == nil {
		return false, nil
	}
	return true, unlessOvertaken(p.run())
}

// SealedPast reports whether compaction can reach any record from an offset on.
func (l *Log) SealedPast(offset int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active() != nil && l.active().base > offset
}

func (l *Log) nextPass(c Compaction, now time.Duration) *pass {
	settings := l.settings.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	var count int
	var total, dirty int64
	var overdue bool
	for ; count+1 < len(l.segments) && l.ceilingOf(count) <= c.Below; count++ {
		s := l.segments[count]
		if now-s.lastAt < settings.MinCompactionLag {
			break
		}
		if total += s.size; l.ceilingOf(count) > l.progress.cleanTo {
			dirty, overdue = dirty+s.size, overdue || now-s.firstAt > settings.MaxCompactionLag
		}
	}
	wanted := dirty > 0 && (overdue || l.progress.cleanTo < l.progress.goal || float64(dirty) >= settings.MinDirtyRatio*float64(total)) ||
		l.progress.due != 0 && l.progress.due <= now.Milliseconds() && !c.KeepTombstones
	if !wanted || l.closed || count == 0 || l.ceilingOf(count-1) < l.progress.cleanTo {
		return nil
	}
	p := &pass{Log: l, Compaction: c, began: l.progress, filter: batch.Filter{Levels: Levels(settings)}}
	p.sieve = sieve{now: now.Milliseconds(), horizon: now.Milliseconds() + settings.TombstoneRetention.Milliseconds()}
	if !c.KeepTombstones {
		p.sieve.expireTo = l.progress.cleanTo
	}
	for i := range count {
		p.views = append(p.views, l.viewOf(i, l.end))
	}
	return p
}

func (p *pass) run() error {
	end := p.views[len(p.views)-1].ceiling
	if err := p.recall(end); err != nil {
		return err
	}
	if err := p.mapKeys(end); err != nil {
		return err
	}
	var pending run
	for i := 0; i < len(p.views) && p.views[i].base < p.sieve.mappedTo; i++ {
		next, err := p.measure(i)
		if err != nil {
			return err
		}
		if p.merges(pending, next) {
			pending.to, pending.size, pending.altered = next.to, pending.size+next.size, true
			continue
		}
		if err := p.rewrite(pending); err != nil {
			return err
		}
		pending = next
	}
	if err := p.rewrite(pending); err != nil {
		return err
	}
	if p.sieve.skipped {
		return errNoRoom
	}
	return p.finish(end)
}

// recall tells the sieve of the log's producers, leader epochs and aborted transactions.
func (p *pass) recall(end int64) error {
	s := &p.sieve
	s.aborted, s.latest, s.surviving = make(map[int64][]Aborted), make(map[int64]producer), make(map[int64]bool)
	for _, a := range p.AbortedIn(Range{p.views[0].base, end}) {
		s.aborted[a.ProducerID] = append(s.aborted[a.ProducerID], a)
	}
	if err := p.lockWriting(); err != nil {
		return err
	}
	defer p.writing.Unlock()
	s.epochs = slices.Clone(p.epochs)
	for id, producer := range p.producers {
		s.latest[id] = *producer
	}
	return nil
}

// mapKeys reads the keys that are new since the last pass, as far as they fit.
func (p *pass) mapKeys(end int64) error {
	s, from := &p.sieve, max(p.began.cleanTo, p.Extent().Start)
	s.keys, s.mappedTo = newKeyMap(min(max(end-from, 1), p.BufferBytes/bytesPerKey), from), end
	for i := range p.views {
		if p.views[i].ceiling <= from {
			continue
		}
		err := p.readWhole(&p.views[i], p.Pace, func(b batch.Batch) error {
			if b.NextOffset() <= from || b.Control() || s.isAborted(b) {
				return nil
			}
			return b.EachRecord(func(r batch.Record) error {
				if r.Offset >= from && r.Key != nil && !s.keys.put(r.Key, r.Offset) {
					s.mappedTo = r.Offset
					return errEnough
				}
				return nil
			})
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// A run is some neighbours among a pass's segments, which are to become one.
type run struct {
	from, to  int
	size      int64 // about what will be left of them
	altered   bool
	surviving map[int64]bool // the sieve's, before the first
}

// measure finds what would be left of a segment. Reading it twice is cheaper than writing one that has not changed, and
// tells beforehand whether there is room.
func (p *pass) measure(i int) (run, error) {
	r := run{from: i, to: i + 1, surviving: maps.Clone(p.sieve.surviving)}
	var spare bool // the last batch was a header that only the end of a segment needs
	err := p.readWhole(&p.views[i], p.Pace, func(b batch.Batch) error {
		v, err := p.sieve.judge(b)
		r.altered = r.altered || spare || v.alters(b)
		spare = b.Count() == 0 && !p.sieve.needsHeader(b)
		if v.kept > 0 {
			r.size += batch.HeaderSize + int64(len(b)-batch.HeaderSize)*int64(v.kept)/int64(b.Count())
		}
		return err
	})
	return r, err
}

func (p *pass) merges(first, second run) bool {
	if first.from == first.to || second.to-first.from > maxMerged {
		return false
	}
	settings := p.settings.Load()
	span := p.views[second.from].lastAt - p.views[first.from].firstAt
	if settings.Delete && settings.Retention >= 0 && span > min(settings.SegmentAge, settings.Retention/mergeAgeShare) {
		return false
	}
	size := first.size + second.size
	return size <= min(settings.SegmentBytes, p.disk.Capacity()/segmentShare) && p.hasRoom(size)
}

// rewrite replaces a run with what is left of it. Runs are replaced oldest first, so no crash can leave a record whose
// tombstone has gone.
func (p *pass) rewrite(r run) error {
	if !r.altered {
		return nil
	}
	if !p.hasRoom(r.size) {
		p.sieve.skipped = true // a later run may fit, and make room for this one
		return nil
	}
	sieve, sources := p.sieve, p.views[r.from:r.to]
	sieve.surviving = r.surviving
	return p.replace(sources, p.began.rewinds, p.Pace, func(d *draft) error {
		// The last header stays whatever happens, so that a scan finds no offsets missing before the next segment.
		var last batch.Batch
		for i := range sources {
			d.lose(sources[i].gaps)
			if err := p.readWhole(&sources[i], p.Pace, func(b batch.Batch) error {
				v, err := sieve.judge(b)
				switch last = last[:0]; {
				case err != nil:
				case v.kept == 0 && !sieve.needsHeader(b):
					last = append(last, b[:batch.HeaderSize]...)
					return nil
				case v.kept == 0:
					b = p.filter.Empty(b)
				case v.alters(b):
					b, err = p.filter.Keep(b, v.wanted, v.horizon)
				}
				if err != nil {
					return err
				}
				return d.add(b)
			}); err != nil {
				return err
			}
		}
		if len(last) > 0 {
			return d.add(p.filter.Empty(last))
		}
		return nil
	})
}

func (p *pass) finish(end int64) error {
	if err := p.lockWriting(); err != nil {
		return err
	}
	defer p.writing.Unlock()
	if p.progress.rewinds != p.began.rewinds {
		return errOvertaken
	}
	s := &p.sieve
	if s.due != 0 {
		s.due = max(s.due, s.now+(s.horizon-s.now)/expiryShare)
	}
	p.markChanged()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.cleanTo, p.progress.due, p.progress.goal = s.mappedTo, s.due, end
	return nil
}
