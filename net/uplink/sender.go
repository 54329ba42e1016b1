package uplink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/store/batch"
)

const (
	// A transaction takes records for a span that doubles with each commit, so that a link which keeps failing still gets some
	// through. A commit costs about three round trips, and the last span is so many of them, within these bounds.
	firstSpan       = 250 * time.Millisecond
	roundTripsApart = 40
	leastLastSpan   = time.Second
	greatestSpan    = 10 * time.Second
	// While there is a backlog, up to this many partitions join a transaction at once, which saves a round trip for each.
	maxAhead = 1000
)

// errRefused ends a round, and blames a lane and not the link.
var errRefused = errors.New("a parcel was refused")

// A sink is the end of a flow that is written to.
type sink struct {
	*producer
	// targets has the topics that were looked at in this round. plan says how to make one that is missing.
	targets map[string]*topic
	plan    func(*lane) design
	// unmarked says that the cluster has no use for a batch's journey.
	unmarked func(*topic) bool

	// positions is where a transaction notes how far it takes the lanes, in the records that record returns. Those are
	// committed, at an offset, when committed is called.
	positions slot
	record    func(reached map[*lane]position) []batch.Record
	committed func(offset int64)
}

// A sender writes one round's parcels, with many requests on their way at once. One goroutine has it.
type sender struct {
	*flow
	sink
	window *window

	flights  []*flight
	inFlight int
	behind   bool // more loads are ready

	// These are of the open transaction.
	began    time.Time
	span     time.Duration
	enrolled map[slot]bool
	reached  map[*lane]position
	records  int64
}

// A flight is a request whose outcome has not been taken in.
type flight struct {
	*receipt
	parcels map[slot]*parcel
	bytes   int
}

func newSender(f *flow, to sink, w *window) *sender {
	return &sender{flow: f, sink: to, window: w, span: firstSpan, enrolled: make(map[slot]bool), reached: make(map[*lane]position)}
}

// run sends loads until there are no more, and commits them.
func (s *sender) run(ctx context.Context, loads <-chan load) (err error) {
	for err == nil {
		var landed <-chan struct{}
		var due <-chan time.Time
		if len(s.flights) > 0 {
			landed = s.flights[0].done
		}
		if !s.began.IsZero() {
			due = time.After(time.Until(s.began.Add(s.span)))
		}
		select {
		case l, more := <-loads:
			if !more {
				return s.commit(ctx)
			}
			s.behind = !l.last
			if err = s.ship(ctx, l.parcels); err == nil && l.last {
				err = s.commit(ctx)
			}
		case <-landed:
			err = s.land()
		case <-due:
			err = s.commit(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// ship sends parcels in waves, since a request has room for one batch to a partition.
func (s *sender) ship(ctx context.Context, parcels []*parcel) error {
	for len(parcels) > 0 {
		if !s.began.IsZero() && time.Since(s.began) > s.span {
			if err := s.commit(ctx); err != nil {
				return err
			}
		}
		wave, behind := make(map[slot]*parcel), make(map[*lane]bool)
		var later []*parcel
		for _, p := range parcels {
			to, err := s.route(ctx, p)
			switch {
			case err != nil:
				return err
			case to.topic != nil && to.err != nil: // the lane has stopped, and nothing of it may follow
				continue
			case behind[p.lane], p.batch != nil && wave[to] != nil:
				later = append(later, p)
			case p.batch != nil:
				wave[to] = p
			default:
				s.begin()
				s.reached[p.lane] = p.after
				continue
			}
			behind[p.lane] = true
		}
		if err := s.launch(ctx, wave); err != nil {
			return err
		}
		parcels = later
	}
	return nil
}

// route finds where a parcel goes. A topic is made only for a record, or two boxes could make empty ones without end.
func (s *sender) route(ctx context.Context, p *parcel) (slot, error) {
	t := s.targets[p.target]
	if t == nil && p.batch != nil {
		var err error
		if t, err = s.ensure(ctx, p.target, func() design { return s.plan(p.lane) }); err != nil {
			return slot{}, err
		}
		s.targets[p.target] = t
	}
	if t == nil {
		return slot{}, nil
	}
	to := s.slotOf(p.lane)
	if t.err == nil && to.leader().broker < 0 {
		to.topic = &topic{err: kerr.LeaderNotAvailable}
	}
	if to.err != nil {
		s.stop(p.lane, everything, fmt.Errorf("cannot write to %s: %w", p.target, to.err))
	}
	return to, nil
}

func (s *sender) slotOf(l *lane) slot {
	t := s.targets[l.target]
	return slot{t, l.Partition % int32(max(len(t.partitions), 1))}
}

func (s *sender) begin() {
	if s.began.IsZero() {
		s.began = time.Now()
	}
}

func (s *sender) launch(ctx context.Context, wave map[slot]*parcel) error {
	if len(wave) == 0 {
		return nil
	}
	s.begin()
	slots := slices.Collect(maps.Keys(wave))
	if err := s.enrolAll(ctx, slots); err != nil {
		return err
	}
	var careful bool
	for broker, led := range group(slots, func(to slot) (int32, slot) { return to.leader().broker, to }) {
		f, all := &flight{parcels: make(map[slot]*parcel)}, make(map[slot]batch.Batch)
		for _, to := range led {
			p := wave[to]
			if s.unmarked(to.topic) {
				p.journey = batch.Journey{}
			}
			// With no transaction to abort, a batch that got in behind one that did not would stay there, out of order.
			unguarded := s.stamp(p.batch, to, p.journey)
			careful = careful || p.suspect || unguarded && s.transactionalID == nil
			f.parcels[to], all[to], f.bytes = p, p.batch, f.bytes+len(p.batch)
			s.reached[p.lane], s.records = p.after, s.records+int64(p.batch.Count())
		}
		for len(s.flights) > 1 && s.inFlight+f.bytes > s.window.size() {
			if err := s.land(); err != nil {
				return err
			}
		}
		f.receipt = s.produce(ctx, broker, all)
		s.flights, s.inFlight = append(s.flights, f), s.inFlight+f.bytes
	}
	if careful {
		return s.landAll()
	}
	return nil
}

// enrolAll adds partitions to the transaction, unless they are in it.
func (s *sender) enrolAll(ctx context.Context, slots []slot) error {
	if s.transactionalID == nil {
		return nil
	}
	var fresh []slot
	add := func(to slot) {
		if !s.enrolled[to] {
			fresh, s.enrolled[to] = append(fresh, to), true
		}
	}
	for _, to := range slots {
		add(to)
	}
	if add(s.positions); fresh == nil {
		return nil
	}
	routed := s.lanesWhere(func(l *lane) bool { return l.carried && s.targets[l.target] != nil && s.targets[l.target].err == nil })
	for _, l := range routed {
		if s.behind && len(fresh) < maxAhead && s.hasBacklog(l) {
			add(s.slotOf(l))
		}
	}
	var blamed bool
	err := s.enrol(ctx, fresh, func(topic string, index int32, err error) {
		for _, l := range routed {
			if l.target == topic && s.slotOf(l).index == index {
				s.stop(l, everything, fmt.Errorf("cannot write to %s: %w", topic, err))
				blamed = true
			}
		}
	})
	if blamed {
		return errRefused
	}
	return err
}

// land waits for the oldest request.
func (s *sender) land() error {
	f := s.flights[0]
	if <-f.done; f.err != nil {
		return f.err
	}
	s.flights[0] = nil
	s.flights, s.inFlight = s.flights[1:], s.inFlight-f.bytes
	s.window.note(f.bytes, f.took)
	var failure error
	taken, records := make(map[*lane]position), int64(0)
	for to, p := range f.parcels {
		switch _, err := f.of(to); {
		case err == nil:
			taken[p.lane], records = p.after, records+int64(p.batch.Count())
		case isOfProducer(err):
			failure = err
		default:
			if s.refuse(p, err); failure == nil {
				failure = errRefused
			}
		}
	}
	if s.transactionalID == nil && records > 0 {
		s.confirm(taken, records)
		s.records -= records
	}
	return failure
}

func isOfProducer(err error) bool {
	return slices.ContainsFunc([]error{
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.InvalidTxnState, kerr.TransactionAbortable,
		kerr.TransactionalIDAuthorizationFailed, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

func (s *sender) landAll() error {
	for len(s.flights) > 0 {
		if err := s.land(); err != nil {
			return err
		}
	}
	return nil
}

// commit ends the transaction, if there is one.
func (s *sender) commit(ctx context.Context) error {
	if s.transactionalID == nil || len(s.reached) == 0 {
		if err := s.landAll(); err != nil {
			return err
		}
	} else if err := s.commitWithPositions(ctx); err != nil {
		return err
	}
	s.confirm(s.reached, s.records)
	if len(s.reached) > 0 {
		s.span = min(2*s.span, max(roundTripsApart*s.window.roundTrip, leastLastSpan), greatestSpan)
	}
	s.began, s.records = time.Time{}, 0
	clear(s.enrolled)
	clear(s.reached)
	return nil
}

func (s *sender) commitWithPositions(ctx context.Context) error {
	if err := s.enrolAll(ctx, nil); err != nil {
		return err
	}
	var receipts []*receipt
	for _, b := range packRecords(s.record(s.reached)) {
		s.stamp(b, s.positions, batch.Journey{})
		receipts = append(receipts, s.produce(ctx, s.positions.leader().broker, map[slot]batch.Batch{s.positions: b}))
	}
	err := s.landAll()
	var offset int64
	for _, r := range receipts {
		if err == nil {
			offset, err = r.await(s.positions)
		}
	}
	if err == nil {
		err = s.producer.commit(ctx)
	}
	if err == nil {
		s.committed(offset)
	}
	return err
}
