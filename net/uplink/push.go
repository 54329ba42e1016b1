package uplink

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"kedge/store/partition"
)

// A push sends the partitions that this box leads.
type push struct {
	*flow
	book *logbook
	all  *Uplinks
	watch

	// own is this run's writer, once there is one. The flow's lock guards it.
	own writer
	// inDoubt says that a round has failed, and may have left a transaction open or committed. The rounds' goroutine has it.
	inDoubt bool
}

func (p *push) run(running context.Context) {
	p.look(running)
	var watching sync.WaitGroup
	watching.Go(func() {
		for sleep(p.stopping, lookInterval) {
			p.look(running)
		}
	})
	p.rounds(running, p.round)
	watching.Wait()
	p.leave(running)
}

func (p *push) round(ctx context.Context, upstream peer) error {
	prepared := time.Now()
	p.prepare()
	roundTrip, err := timeRoundTrip(ctx, upstream)
	if err != nil {
		return err
	}
	if _, _, err := p.scout(ctx, upstream); err != nil {
		return err
	}
	to := sink{plan: p.plan, unmarked: p.unlessKedge(ctx, upstream), record: p.record, committed: p.committed}
	if p.AtLeastOnce {
		to.producer = upstream.plainProducer(ctx)
	} else if to.positions, to.producer, err = p.enlist(ctx, upstream); err != nil {
		return err
	}
	cursors, err := p.claim(ctx, to)
	defer p.eachLane(func(l *lane) { l.carried = false })
	if err != nil {
		return err
	}
	if to.targets, err = existing(ctx, upstream, cursors); err != nil {
		return err
	}
	w := newWindow(roundTrip)
	err = p.carry(ctx, prepared, newSender(p.flow, to, w),
		func(ctx context.Context, loads chan<- load) error {
			p.read(ctx, upstream, cursors, w, loads)
			return nil
		},
		p.watchRoute(upstream))
	p.inDoubt = err != nil
	return err
}

// existing looks at all the lanes' targets in one request.
func existing(ctx context.Context, at peer, cursors []*cursor) (map[string]*topic, error) {
	names := []string{}
	for name := range group(cursors, func(c *cursor) (string, bool) { return c.lane.target, true }) {
		names = append(names, name)
	}
	topics, err := at.look(ctx, names)
	for name, t := range topics {
		if t.err != nil {
			delete(topics, name)
		}
	}
	return topics, err
}

// unlessKedge spares a cluster that is known to be of another make the marks that only kedge reads. That it tells no routes
// is not enough: an older kedge tells none, and would send unmarked records back for ever.
func (p *push) unlessKedge(ctx context.Context, upstream peer) func(*topic) bool {
	var once sync.Once
	var other bool
	return func(t *topic) bool {
		once.Do(func() {
			if !p.reachesKedge() {
				settings := upstream.settings(ctx, t.name, "cleanup.policy", "durability")
				other = len(settings) > 0 && settings["durability"] == ""
			}
		})
		return other
	}
}

// plan leaves replication and retention to the upstream.
func (p *push) plan(l *lane) design {
	d := design{l.Partition + 1, byDefault, make(map[string]string)}
	if t := p.Store.TopicByID(l.TopicID); t != nil {
		d.partitions = int32(len(t.Partitions))
	}
	settings := l.local.Settings()
	if settings.Compact && settings.Delete {
		d.settings["cleanup.policy"] = "compact,delete"
	} else if settings.Compact {
		d.settings["cleanup.policy"] = "compact"
	}
	if settings.MaxMessageBytes > usualMessageBytes {
		d.settings["max.message.bytes"] = strconv.Itoa(int(settings.MaxMessageBytes))
	}
	return d
}

// A reader is a cursor that joins a queue when its partition changes.
type reader struct {
	*cursor
	watcher partition.Watcher
	queued  atomic.Bool
}

// read takes turns among the lanes that have records. It returns if a partition is no longer as it was claimed.
func (p *push) read(ctx context.Context, upstream peer, cursors []*cursor, w *window, loads chan<- load) {
	queue := make(chan *reader, len(cursors))
	enqueue := func(r *reader) {
		if !r.queued.Swap(true) {
			queue <- r
		}
	}
	for _, c := range cursors {
		r := &reader{cursor: c}
		r.watcher.Changed = func() bool { enqueue(r); return false }
		defer c.lane.local.Unwatch(&r.watcher)
		enqueue(r)
	}
	k := &packer{flow: p.flow}
	var buffer []byte
	for {
		size, behind := min(2*w.size(), maxParcel), false
		turns := len(queue)
		for ; turns > 0 && k.plainBytes < size/2; turns-- {
			r := <-queue
			r.queued.Store(false)
			r.lane.local.Watch(&r.watcher)
			more, err := p.take(ctx, upstream, k, r.cursor, size, &buffer)
			if err != nil {
				return
			}
			if behind = behind || more; more {
				enqueue(r)
			}
		}
		last := turns == 0 && !behind
		if !offer(ctx, loads, k.finish(last)) {
			return
		}
		if !last {
			continue
		}
		buffer = nil
		select {
		case r := <-queue:
			queue <- r
			sleep(ctx.Done(), p.Linger)
		case <-ctx.Done():
			return
		}
	}
}

// take packs a lane's next records, and reports whether there are more. It fails if the partition has changed hands, or the link fails.
func (p *push) take(ctx context.Context, upstream peer, k *packer, c *cursor, size int, buffer *[]byte) (more bool, _ error) {
	local, from := c.lane.local, c.at.Offset
	if from >= p.limitOf(c.lane) {
		return false, nil
	}
	// A little is kept back, so that what is read makes one parcel.
	records, damaged, err := local.ReadCommitted(from, int64(size-size/16), *buffer)
	if changed := local.Check(c.at.Epoch); changed != nil {
		return false, changed
	}
	*buffer = records.Buffer
	if start := local.Standing().Start; errors.Is(err, partition.ErrOutOfRange) && from < start {
		p.lose(c.lane, &c.at, start, start-from)
		k.seal(c)
		return true, nil
	} else if err != nil {
		p.stop(c.lane, everything, fmt.Errorf("cannot read it: %w", err))
		return false, nil
	}
	if records.Length == 0 {
		p.caughtUp(c)
		return false, nil
	}
	if err := k.settleHops(ctx, upstream, records.Buffer); err != nil {
		return false, err
	}
	if damaged > 0 {
		p.lose(c.lane, &c.at, records.First, damaged)
	}
	k.pack(c, records.Buffer, records.Aborted, size)
	return c.at.Offset < records.LastStable && c.at.Offset > from, nil
}
