package uplink

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"
)

const (
	// A link that is down is tried again after pauses that double from the first, up to half of timeout.ms.
	firstPause = 100 * time.Millisecond
	// transactionSlack and timeout.ms together are how long the other end lets a transaction stay open.
	transactionSlack = 30 * time.Second
)

// A flow is one direction of an uplink.
type flow struct {
	*link
	direction Direction
	logger    *slog.Logger
	stopping  <-chan struct{}
	// changed has a token when the round should give way to another, and held when a lane has stopped.
	changed, held chan struct{}
	// outdated has a token when a box has asked for the route that is younger than it.
	outdated chan struct{}
	began    time.Time
	// transactionTimeout grows if a record takes longer than that to cross. The rounds' goroutine has it.
	transactionTimeout time.Duration

	mu      sync.Mutex // guards all below, and the lanes; never held during I/O; taken before a partition's
	lanes   map[source]*lane
	state   State // Connecting, Down, Standby or Sending
	since   time.Time
	problem error
	records int64 // that were committed since the start
	trend   trend
	scouting
}

func newFlow(direction Direction, l *link, stopping <-chan struct{}) *flow {
	return &flow{
		link: l, direction: direction, logger: l.Logger.With("uplink", l.Name, "direction", string(direction)), stopping: stopping,
		changed: make(chan struct{}, 1), held: make(chan struct{}, 1), transactionTimeout: l.Timeout + transactionSlack,
		outdated: make(chan struct{}, 1), began: time.Now(),
		lanes: make(map[source]*lane), state: Connecting, since: time.Now(),
	}
}

// rounds runs one after another, until the broker stops.
func (f *flow) rounds(running context.Context, round func(ctx context.Context, upstream peer) error) {
	for wait, pause := time.Duration(0), firstPause; sleep(f.stopping, wait) && !f.isStopping(); {
		ctx, end := context.WithCancelCause(running)
		upstream, err := f.connect(ctx, end)
		if err == nil {
			err = round(ctx, upstream)
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			end(err)
			upstream.Close()
		}
		end(err)
		if wait = 0; err == nil || errors.Is(err, errRefused) || f.isStopping() {
			continue
		}
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			f.transactionTimeout = f.Timeout + transactionSlack
		}
		if f.enter(Down, err) {
			pause = firstPause
		}
		// A fleet that lost its upstream at one moment should not come back at one.
		wait, pause = pause/2+rand.N(pause/2), min(2*pause, f.Timeout/2)
	}
}

func (f *flow) isStopping() bool {
	select {
	case <-f.stopping:
		return true
	default:
		return false
	}
}

// enter reports whether the state is new.
func (f *flow) enter(state State, problem error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.state
	if problem != nil && before != Down {
		f.logger.Warn("the uplink is down; records wait in the log", "error", problem)
	} else if state == Sending && before != Sending {
		f.logger.Info("the uplink is up")
	}
	if f.state, f.problem = state, problem; state != before {
		f.since, f.trend = time.Now(), trend{}
	}
	return state != before
}

// confirm takes in what the other end has committed.
func (f *flow) confirm(reached map[*lane]position, records int64) {
	f.enter(Sending, nil)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records += records
	for l, at := range reached {
		if l.sent.Withheld == 0 && at.Withheld > 0 {
			f.logger.Warn("records are not sent on, since they were pulled, have gone round a ring or have reached max.hops", "partition", l.source)
		}
		f.advance(l, at)
	}
}

// caughtUp takes in that a lane has nothing to send.
func (f *flow) caughtUp(c *cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.at == c.lane.sent {
		f.release(c.lane)
	}
}

// eachLane holds the flow's lock.
func (f *flow) eachLane(visit func(*lane)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		visit(l)
	}
}

func (f *flow) lanesWhere(wanted func(*lane) bool) (lanes []*lane) {
	f.eachLane(func(l *lane) {
		if wanted(l) {
			lanes = append(lanes, l)
		}
	})
	return lanes
}

func (f *flow) hasBacklog(l *lane) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return l.hold == nil && l.backlog.bytes > 0
}

// prepare is the first step of a round. Whatever changes after it ends the round.
func (f *flow) prepare() {
	select {
	case <-f.changed:
	default:
	}
	f.eachLane(func(l *lane) {
		// Those that are nearly due go along, so that many holds do not make many rounds.
		if h := l.hold; h != nil && time.Until(h.until) < h.pause/2 {
			h.lifted = true
		}
	})
}

// cursorOf begins to carry a lane.
func (f *flow) cursorOf(l *lane) *cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.carried = true
	return &cursor{l, l.sent, l.terms}
}

// A task is a part of a round. When any returns, the others are told to. The round goes on to commit unless that was for an error.
type task func(ctx context.Context, loads chan<- load) error

// carry is the rest of a round that was prepared at some time.
func (f *flow) carry(round context.Context, prepared time.Time, s *sender, tasks ...task) error {
	all, ctx := errgroup.WithContext(round)
	reading, end := context.WithCancel(ctx)
	defer end()
	loads := make(chan load)
	var readers sync.WaitGroup
	// However often things change, the link spends most of its time on records.
	least := 2 * time.Since(prepared)
	for _, t := range append(tasks, func(ctx context.Context, _ chan<- load) error { f.awaitChange(ctx, least); return nil }) {
		readers.Add(1)
		all.Go(func() error {
			defer readers.Done()
			defer end()
			if err := t(reading, loads); reading.Err() == nil {
				return err
			}
			return nil
		})
	}
	all.Go(func() error { readers.Wait(); close(loads); return nil })
	all.Go(func() error { return s.run(ctx, loads) })
	err := all.Wait()
	if open := time.Since(s.began); !s.began.IsZero() && open > f.transactionTimeout {
		f.transactionTimeout = min(2*open, longestTransaction)
	}
	return err
}

func (f *flow) awaitChange(ctx context.Context, least time.Duration) {
	notBefore, changed := time.Now().Add(least), false
	for {
		var next time.Time
		if changed {
			next = notBefore
		}
		f.eachLane(func(l *lane) {
			if h := l.hold; h != nil && !h.lifted && l.here && (next.IsZero() || h.until.Before(next)) {
				next = h.until
			}
		})
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(max(time.Until(next), time.Until(notBefore)))
		}
		select {
		case <-f.changed:
			changed = true
		case <-f.held:
		case <-due:
			return
		case <-f.stopping:
			return
		case <-ctx.Done():
			return
		}
	}
}

// offer reports whether the load was taken before the round ended.
func offer(ctx context.Context, loads chan<- load, l load) bool {
	select {
	case loads <- l:
		return true
	case <-ctx.Done():
		return false
	}
}

// timeRoundTrip asks twice, since the first time may have to connect.
func timeRoundTrip(ctx context.Context, p peer) (time.Duration, error) {
	least := time.Duration(0)
	for range 2 {
		began := time.Now()
		if _, err := p.look(ctx, []string{}); err != nil {
			return 0, err
		}
		if took := time.Since(began); least == 0 || took < least {
			least = took
		}
	}
	return least, nil
}
