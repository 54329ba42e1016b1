package uplink

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/batch"
)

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
