package uplink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A pull brings topics down. Its transactions and its positions are on this box, so a clone's are its own. In a cluster the
// box that leads the logbook does all of it, under a transactional id that they share.
type pull struct {
	*flow
	book *logbook
}

func (p *pull) run(running context.Context) {
	var watching sync.WaitGroup
	watching.Go(func() {
		for sleep(p.stopping, lookInterval) {
			p.sample()
		}
	})
	p.rounds(running, p.round)
	watching.Wait()
}

func (p *pull) leads() bool {
	t := p.book.current()
	return t != nil && t.Partitions[0].Err() == nil
}

// awaitLead returns once this box leads the logbook, or no longer does.
func (p *pull) awaitLead(done <-chan struct{}, wanted bool) {
	for p.leads() != wanted {
		if !sleep(done, lookInterval) {
			return
		}
	}
}

func (p *pull) round(ctx context.Context, upstream peer) error {
	prepared := time.Now()
	p.prepare()
	local, err := p.book.connect(ctx)
	if err != nil {
		return err
	}
	defer local.Close()
	to := sink{unmarked: func(*topic) bool { return false }, targets: make(map[string]*topic)}
	if to.positions, err = p.book.find(ctx, local); err != nil {
		return err
	}
	if !p.leads() && to.positions.leader().broker >= 0 && to.positions.leader().broker != p.Store.Settings().NodeID {
		p.enter(Standby, nil)
		p.eachLane(func(l *lane) { l.here = false })
		p.awaitLead(p.stopping, true)
		return nil
	}
	if to.producer, err = local.takeOver(ctx, transactionalPrefix+"pull."+p.Name, p.transactionTimeout); err != nil {
		return fmt.Errorf("on this box: %w", err)
	}
	noted, err := p.readPositions(ctx, local, to.positions)
	if err != nil {
		return err
	}
	roundTrip, err := timeRoundTrip(ctx, upstream)
	if err != nil {
		return err
	}
	topics, err := p.wanted(ctx, upstream)
	if err != nil {
		return err
	}
	fetches, err := p.resume(ctx, upstream, p.findLanes(topics, noted))
	defer p.eachLane(func(l *lane) { l.carried = false })
	if err != nil {
		return err
	}

	to.plan = func(l *lane) design { return planLike(ctx, upstream, topics[l.Topic]) }
	to.record, to.committed = p.recorder()
	// Consumers can subscribe before the first record comes.
	for name, t := range topics {
		if t.err == nil && p.Store.Topic(name) == nil {
			if _, err := local.ensure(ctx, name, func() design { return planLike(ctx, upstream, t) }); err != nil {
				return err
			}
		}
	}
	tasks := []task{
		func(ctx context.Context, loads chan<- load) error {
			if len(fetches) == 0 {
				offer(ctx, loads, load{last: true})
			}
			return p.awaitNewTopics(ctx, upstream, topics)
		},
		func(ctx context.Context, _ chan<- load) error { p.awaitLead(ctx.Done(), false); return nil },
		func(ctx context.Context, _ chan<- load) error {
			select {
			case <-ctx.Done():
			case <-local.Context().Done():
			}
			return nil
		},
		p.watchRoute(upstream),
	}
	for broker, led := range group(fetches, func(f *fetch) (int32, *fetch) { return f.from.leader().broker, f }) {
		tasks = append(tasks, func(ctx context.Context, loads chan<- load) error {
			return p.fetchFrom(ctx, upstream, broker, led, newWindow(roundTrip), loads)
		})
	}
	return p.carry(ctx, prepared, newSender(p.flow, to, newWindow(0)), tasks...)
}

// wanted returns the upstream's topics that are to be pulled.
func (p *pull) wanted(ctx context.Context, upstream peer) (map[string]*topic, error) {
	topics, err := upstream.look(ctx, p.PulledNames())
	maps.DeleteFunc(topics, func(name string, t *topic) bool {
		return !p.Pulls(name) || errors.Is(t.err, kerr.UnknownTopicOrPartition)
	})
	return topics, err
}

func (p *pull) awaitNewTopics(ctx context.Context, upstream peer, known map[string]*topic) error {
	for sleep(ctx.Done(), p.Refresh) {
		topics, err := p.wanted(ctx, upstream)
		if err != nil || !maps.EqualFunc(known, topics, func(a, b *topic) bool { return a.id == b.id && len(a.partitions) == len(b.partitions) }) {
			return err
		}
	}
	return nil
}

// findLanes returns a fetch, with no cursor yet, for each lane that can be read.
func (p *pull) findLanes(topics map[string]*topic, noted map[source]position) (fetches []*fetch) {
	faults := make(map[*lane]error)
	p.mu.Lock()
	before := p.lanes
	p.lanes = make(map[source]*lane)
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := topics[name]
		// One that cannot be described has a lane all the same, to say why.
		for index := range int32(max(len(t.partitions), 1)) {
			from := source{name, t.id, index}
			l := before[from]
			if l == nil {
				l = newLane(from, name)
			}
			if at, ok := noted[from]; !ok {
				l.noted = nowhere
			} else if at != l.noted {
				l.sent, l.noted = at, at
			}
			p.lanes[from], l.here = l, true
			switch {
			case t.err != nil:
				faults[l] = t.err
			case t.partitions[index].broker < 0:
				faults[l] = kerr.LeaderNotAvailable
			default:
				fetches = append(fetches, &fetch{cursor: &cursor{lane: l, at: l.sent}, from: slot{t, index}, unread: l.noted == nowhere && l.sent.Offset == 0})
			}
		}
	}
	p.mu.Unlock()
	for l, err := range faults {
		p.stop(l, everything, fmt.Errorf("cannot read it upstream: %w", err))
	}
	return fetches
}

// planLike leaves replication and retention to this box.
func planLike(ctx context.Context, upstream peer, t *topic) design {
	d := design{int32(len(t.partitions)), byDefault, upstream.settings(ctx, t.name, "cleanup.policy", "max.message.bytes")}
	if size, _ := strconv.Atoi(d.settings["max.message.bytes"]); size <= usualMessageBytes {
		delete(d.settings, "max.message.bytes")
	}
	maps.DeleteFunc(d.settings, func(name, _ string) bool { return name != "cleanup.policy" && name != "max.message.bytes" })
	return d
}
