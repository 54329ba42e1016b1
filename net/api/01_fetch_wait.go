package api

import (
	"context"
	"time"

	"kedge/store/partition"
)

// hangUpCheck is how often a fetch that waits looks whether its client has gone. Most never wait so long.
const hangUpCheck = 5 * time.Second

// untilHungUp keeps a client that has gone from holding its place, for nothing reads a connection while its fetch waits.
func untilHungUp(ctx context.Context, hungUp func() bool) (_ context.Context, stop func()) {
	ctx, end := context.WithCancel(ctx)
	var check func()
	check = func() {
		if ctx.Err() != nil || hungUp() {
			end()
		} else {
			time.AfterFunc(hangUpCheck, check)
		}
	}
	first := time.AfterFunc(hangUpCheck, check)
	return ctx, func() { first.Stop(); end() }
}

// patience is how long a fetch that has been read should wait for more.
func (s *Session) patience(f *fetch) time.Duration {
	if f.request.MaxWaitMillis <= 0 || f.throttled || f.hasEnough() {
		return 0
	}
	return min(time.Duration(f.request.MaxWaitMillis)*time.Millisecond, s.settings.ConnectionMaxIdle)
}

// hasEnough reports whether what was read holds minBytes or an error. Unlike satisfied, it leaves out what has come since,
// which the reply would not have.
func (f *fetch) hasEnough() bool {
	var available int64
	for i := range f.parts {
		part := &f.parts[i]
		if part.err != nil || part.diverged {
			return true
		}
		if available += part.records.Length; part.records.More {
			available += max(part.maxBytes, part.records.Length, 1) - part.records.Length
		}
	}
	return available >= f.minBytes
}

// A longPoll is what a connection waits with, kept from one fetch to the next.
type longPoll struct {
	wake    chan struct{}
	watcher partition.Watcher
	timer   *time.Timer
}

func (l *longPoll) start(maxWait time.Duration) (expired <-chan time.Time) {
	if l.wake == nil {
		l.wake, l.timer = make(chan struct{}, 1), time.NewTimer(maxWait)
		l.watcher.Changed = func() (again bool) {
			nudge(l.wake)
			return true
		}
	}
	l.timer.Reset(maxWait)
	return l.timer.C
}

// wait is for a full fetch.
func (l *longPoll) wait(ctx context.Context, f *fetch, maxWait time.Duration) {
	expired := l.start(maxWait)
	for i := range f.parts {
		f.parts[i].partition.Watch(&l.watcher)
	}
	// Looking after the watch is set misses no append.
	for waiting := true; waiting && !f.satisfied(); {
		waiting = await(ctx, l.wake, expired)
	}
	for i := range f.parts {
		f.parts[i].partition.Unwatch(&l.watcher)
	}
	l.timer.Stop()
}

// await reports whether it was woken in time.
func await(ctx context.Context, wake <-chan struct{}, expired <-chan time.Time) bool {
	select {
	case <-wake:
		return true
	case <-expired:
	case <-ctx.Done():
	}
	return false
}

// nudge leaves a token in a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
