package uplink

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/store/disk"
	"kedge/store/log"
)

const (
	// A parcel that is refused for one of its records is sent again in this many parts.
	narrowing = 16
	// A lane that has stopped is tried again after pauses that double from the first, up to so many times refresh.ms.
	firstHold      = 250 * time.Millisecond
	refreshesInAll = 10
	// passingHold is the longest pause of a fault that is not yet worth a report, such as a leader that has moved.
	passingHold = 2 * time.Second

	// everything is where a hold begins that is not for one record.
	everything = -1
)

var errNoLane = errors.New("the uplink does not carry that partition on this box")

// terms are what refusals have taught about a lane.
type terms struct {
	maxBytes int
	// One of the suspects was refused, so they go in parcels of at most perParcel.
	suspects  log.Range
	perParcel int32
	skipped   log.Range
}

// A hold stops a lane at an offset. It is lifted for a round now and then, and ends once the lane has got past it.
type hold struct {
	at      int64
	reason  error
	pause   time.Duration
	until   time.Time
	lifted  bool
	lasting bool
}

// limit returns the offset at which the lane stops for now. It needs the flow's lock.
func (l *lane) limit() int64 {
	if l.hold == nil || l.hold.lifted {
		return math.MaxInt64
	}
	return l.hold.at
}

func (f *flow) limitOf(l *lane) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return l.limit()
}

// stop holds a lane at an offset.
func (f *flow) stop(l *lane, at int64, reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h, before := &hold{at: at, reason: reason, pause: firstHold}, cmp.Or(l.hold, new(hold))
	if l.limit() <= at {
		return
	}
	if l.hold != nil {
		h.pause = min(2*before.pause, refreshesInAll*f.Refresh)
	}
	if h.lasting = h.pause > passingHold || h.pause == before.pause || !kerr.IsRetriable(reason); h.lasting {
		h.pause = max(h.pause, min(passingHold, refreshesInAll*f.Refresh))
	}
	h.until, l.hold = time.Now().Add(h.pause), h
	if h.lasting && (!before.lasting || before.at != at) {
		f.logger.Error("a partition has stopped; the others go on", "partition", l.source, "reason", reason, "fix", f.fixFor(l))
	}
	nudge(f.held)
}

// fixFor needs the flow's lock.
func (f *flow) fixFor(l *lane) string {
	if l.local != nil && errors.Is(l.hold.reason, disk.ErrOffline) {
		return "bring back the disk that has it, or give its records up with kedge disk retire"
	} else if l.hold.at == everything {
		return "mend that, and it goes on by itself"
	}
	command := "kedge uplink skip"
	if strings.HasPrefix(f.Name, "-") || strings.HasPrefix(l.Topic, "-") {
		command += " --"
	}
	return fmt.Sprintf("have %s accept the record, or give it up: %s %s %s %d %d", l.target, command, f.Name, l.Topic, l.Partition, l.hold.at)
}

// release ends a hold that was lifted, once the lane has shown that it can get past. It needs the flow's lock.
func (f *flow) release(l *lane) {
	if h := l.hold; h != nil && (h.lifted || h.at != everything) && l.sent.Offset > h.at {
		if l.hold = nil; h.lasting {
			f.logger.Info("a partition goes on", "partition", l.source)
		}
	}
}

// refuse takes in that the other end would not have a parcel.
func (f *flow) refuse(p *parcel, err error) {
	tooLarge := errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
	forRecord := errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTimestamp) || errors.Is(err, kerr.CorruptMessage)
	if !tooLarge && !forRecord {
		f.stop(p.lane, everything, fmt.Errorf("%s refuses records: %w", p.target, err))
		return
	}
	f.mu.Lock()
	count := p.batch.Count()
	if tooLarge && count > 1 {
		p.maxBytes = min(p.maxBytes, p.plainBytes/2)
	} else {
		p.suspects, p.perParcel = log.Range{From: p.first, To: p.after.Offset}, (count+narrowing-1)/narrowing
	}
	f.mu.Unlock()
	if count == 1 {
		f.stop(p.lane, p.first, fmt.Errorf("%s refuses the record at offset %d: %w", p.target, p.first, err))
	}
}

func (f *flow) skip(s Skip) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		if l.Topic != s.Topic || l.Partition != s.Partition || !l.here {
			continue
		}
		switch end := l.end(); {
		case l.hold == nil || l.hold.at == everything:
			return fmt.Errorf("%s has not stopped at a record", l.source)
		case l.hold.at != s.Offset:
			return fmt.Errorf("%s has stopped at offset %d, and not at %d", l.source, l.hold.at, s.Offset)
		case s.Through < s.Offset || s.Through >= end:
			return fmt.Errorf("the last offset to skip must be from %d to %d", s.Offset, end-1)
		}
		l.skipped, l.hold = log.Range{From: s.Offset, To: s.Through + 1}, nil
		f.logger.Warn("skipping records, as told", "partition", l.source, "from", s.Offset, "through", s.Through)
		nudge(f.changed)
		return nil
	}
	return errNoLane
}
