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
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/batch"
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

func awaitEither(a, b context.Context) {
	select {
	case <-a.Done():
	case <-b.Done():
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
	to := sink{targets: make(map[string]*topic)}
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
		func(ctx context.Context, _ chan<- load) error { awaitEither(ctx, local.Context()); return nil },
		p.watchRoute(upstream),
	}
	for broker, led := range group(fetches, func(f *fetch) (int32, *fetch) { return f.from.leader().broker, f }) {
		tasks = append(tasks, func(ctx context.Context, loads chan<- load) error {
			return p.fetchFrom(ctx, upstream, broker, led, newWindow(roundTrip), loads)
		})
	}
	return p.carry(ctx, prepared, newSender(p.flow, to, newWindow(0)), tasks...)
}

func (p *pull) readPositions(ctx context.Context, local peer, at slot) (map[source]position, error) {
	noted := make(map[source]position)
	s := scan{wants: func([]byte) bool { return true }, visit: func(r batch.Record) {
		if h, found, err := parseRecord(r); err == nil && found != nil && h.Direction == Pull && h.Uplink == p.Name {
			noted[h.source] = found.position
		}
	}}
	return noted, s.catchUp(ctx, local, at)
}

// recorder returns the sink's record and committed.
func (p *pull) recorder() (func(map[*lane]position) []batch.Record, func(int64)) {
	written := make(map[*lane]position)
	record := func(reached map[*lane]position) (records []batch.Record) {
		clear(written)
		p.eachLane(func(l *lane) {
			if at, moved := reached[l]; moved {
				written[l] = at
			} else if l.sent != l.noted {
				written[l] = l.sent
			}
		})
		for l, at := range written {
			records = append(records, recordOf(heading{Direction: Pull, Uplink: p.Name, source: l.source}, &page{position: at}))
		}
		return records
	}
	return record, func(int64) {
		p.mu.Lock()
		defer p.mu.Unlock()
		for l, at := range written {
			l.noted = at
		}
	}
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

// resume brings each position into the present leader's epoch, and back to where that leader's log parts from the one that was read.
func (p *pull) resume(ctx context.Context, upstream peer, fetches []*fetch) (ready []*fetch, err error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	unsure := make(map[source]*fetch)
	for _, f := range fetches {
		if epoch := f.from.leader().epoch; f.at.Epoch >= 0 && f.at.Epoch < epoch {
			unsure[source{Topic: f.from.name, Partition: f.from.index}] = f
			request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{
				Topic:      f.from.name,
				Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: f.from.index, CurrentLeaderEpoch: epoch, LeaderEpoch: f.at.Epoch}},
			})
		}
	}
	if len(unsure) > 0 {
		reply, err := request.RequestWith(ctx, upstream)
		if err != nil {
			return nil, err
		}
		for _, t := range reply.Topics {
			for _, each := range t.Partitions {
				key := source{Topic: t.Topic, Partition: each.Partition}
				f := unsure[key]
				if err := errorOf(each.ErrorCode, nil); f != nil && err != nil {
					p.stop(f.lane, everything, fmt.Errorf("cannot read it upstream: %w", err))
					continue
				}
				if delete(unsure, key); f != nil && each.EndOffset >= 0 && each.EndOffset < f.at.Offset {
					p.logger.Warn("the upstream has lost records that were pulled", "partition", f.lane.source, "from", each.EndOffset)
					f.at.Offset = each.EndOffset
				}
			}
		}
	}
	for _, f := range fetches {
		if unsure[source{Topic: f.from.name, Partition: f.from.index}] != nil {
			p.stop(f.lane, everything, errLeftOut)
			continue
		}
		f.at.Epoch = f.from.leader().epoch
		p.moveTo(f.lane, f.at)
		f.cursor = p.cursorOf(f.lane)
		ready = append(ready, f)
	}
	return ready, nil
}

// moveTo sets a lane's position, even backwards.
func (p *pull) moveTo(l *lane, at position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.sent = at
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
