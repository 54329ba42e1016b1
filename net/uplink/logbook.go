package uplink

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/store"
	"kedge/store/batch"
	"kedge/store/disk"
)

const (
	// logbookPatience bounds one visit, which may wait for a disk or another box.
	logbookPatience = 30 * time.Second
	logbookCopies   = 2
	logbookReplicas = 3
	// keyOfPush begins the key of every page of a push.
	keyOfPush = `{"direction":"push"`
)

// compacted has the settings of a topic of positions. Small segments keep short the part that is not yet compacted.
func compacted() map[string]string {
	return map[string]string{"cleanup.policy": "compact", "segment.bytes": "1048576", "delete.retention.ms": "60000"}
}

// A logbook is the box's own topic of positions. It is reached as any client would, so in a cluster every box has the same.
type logbook struct {
	Options

	mu      sync.Mutex // guards all below, and is held during a visit
	local   peer
	topicID disk.ID
	scan    scan
	pushes  map[heading]pages // by headings with no node
}

// connect returns a client of the box's own cluster. That fails once a box is found dead, and does not wait for its answer.
func (b *logbook) connect(ctx context.Context) (peer, error) {
	ctx, cancel := context.WithCancel(ctx)
	view := b.Store.View()
	local, err := newPeer(ctx, b.Version, append(slices.Clip(b.Local), kgo.RequestTimeoutOverhead(logbookPatience))...)
	if err != nil {
		cancel()
		return local, err
	}
	go func() { // ends with the client
		defer cancel()
		for view != nil && sleep(local.Context().Done(), lookInterval/4) {
			before := view
			view = b.Store.View()
			for node, box := range before.Boxes {
				if box.Live && !view.Boxes[node].Live {
					return
				}
			}
		}
		<-local.Context().Done()
	}()
	return local, nil
}

// find makes the topic if it is missing.
func (b *logbook) find(ctx context.Context, local peer) (slot, error) {
	t, err := local.ensure(ctx, store.UplinkTopic, func() design {
		// Like the broker's own topics, it outlives any one disk or box. A box with one disk gets the second copy with another.
		d := design{1, logbookCopies, compacted()}
		d.settings["durability"] = "sync"
		if view := b.Store.View(); view != nil {
			d.replicas = int16(min(view.MaxReplicas(), logbookReplicas))
		}
		return d
	})
	if err == nil {
		err = t.err
	}
	if err != nil {
		return slot{}, fmt.Errorf("cannot use this box's %s: %w", store.UplinkTopic, err)
	}
	return slot{t, 0}, nil
}

// current returns the topic as the store has it, or nil.
func (b *logbook) current() *store.Topic { return b.Store.Topic(store.UplinkTopic) }

// A revision returns this box's next page for a lane, or nil for none. Own is nil if it has none.
type revision func(l *lane, own *page, all page) *page

// revise brings the logbook up to date, and writes this box's pages for some lanes of a push, where revise changes them. With
// a nil revision it only reads. What all boxes say after that is returned, and shown to learn before any later visit.
func (b *logbook) revise(ctx context.Context, uplink string, lanes []*lane, revise revision, learn func(map[*lane]page)) (map[*lane]page, error) {
	ctx, cancel := context.WithTimeout(ctx, logbookPatience)
	defer cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	at, err := b.open(ctx)
	if err == nil && revise != nil {
		err = b.write(ctx, at, b.changes(uplink, lanes, revise))
	}
	if err != nil {
		b.close()
		return nil, err
	}
	all := make(map[*lane]page, len(lanes))
	for _, l := range lanes {
		all[l] = b.pushes[heading{Direction: Push, Uplink: uplink, source: l.source}].merged()
	}
	learn(all)
	return all, nil
}

func (b *logbook) open(ctx context.Context) (at slot, err error) {
	if b.local.Client == nil || b.local.Context().Err() != nil {
		b.close()
		if b.local, err = b.connect(context.WithoutCancel(ctx)); err != nil {
			return at, err
		}
	}
	if at, err = b.find(ctx, b.local); err != nil {
		return at, err
	}
	if at.id != b.topicID || b.pushes == nil {
		b.topicID, b.pushes = at.id, make(map[heading]pages)
		b.scan = scan{wants: func(key []byte) bool { return bytes.HasPrefix(key, []byte(keyOfPush)) }, visit: b.apply}
	}
	return at, b.scan.catchUp(ctx, b.local, at)
}

func (b *logbook) shut() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.close()
}

// close needs mu.
func (b *logbook) close() {
	if b.local.Client != nil {
		b.local.Close()
		b.local = peer{}
	}
}

func (b *logbook) apply(r batch.Record) {
	h, p, err := parseRecord(r)
	if err != nil {
		b.Logger.Warn("ignoring a record that no uplink wrote", "topic", store.UplinkTopic, "offset", r.Offset)
		return
	}
	node := h.Node
	if h.Node = 0; b.pushes[h] == nil {
		b.pushes[h] = make(pages)
	}
	if p != nil {
		b.pushes[h][node] = *p
	} else if delete(b.pushes[h], node); len(b.pushes[h]) == 0 {
		delete(b.pushes, h)
	}
}

func (b *logbook) changes(uplink string, lanes []*lane, revise revision) []batch.Record {
	node := b.Store.Settings().NodeID
	// Something is always written, since only a write shows that the box has heard of all the writes before it.
	records := []batch.Record{recordOf(heading{Direction: Push, Uplink: uplink, Node: node}, nil)}
	for _, l := range lanes {
		h := heading{Direction: Push, Uplink: uplink, source: l.source}
		var own *page
		if p, ok := b.pushes[h][node]; ok {
			own = &p
		}
		before := marshal(own)
		if next := revise(l, own, b.pushes[h].merged()); !bytes.Equal(marshal(next), before) {
			h.Node = node
			records = append(records, recordOf(h, next))
		}
	}
	return records
}

func (b *logbook) write(ctx context.Context, at slot, records []batch.Record) error {
	p := &producer{peer: b.local, Producer: nobody}
	for _, each := range packRecords(records) {
		if _, err := p.produce(ctx, at.leader().broker, map[slot]batch.Batch{at: each}).await(at); err != nil {
			return err
		}
	}
	return b.scan.catchUp(ctx, b.local, at)
}
