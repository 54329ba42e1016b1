package uplink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/log"
)

const readCommitted = 1

// A fetch is a cursor in a partition upstream.
type fetch struct {
	*cursor
	from slot
	// unread says that the lane is new, so that what the upstream has deleted was never owed.
	unread bool
}

// errRewound ends a round in good order, since a position has moved back.
var errRewound = errors.New("the position was past the end")

// fetchFrom reads the partitions that one broker leads.
func (p *pull) fetchFrom(ctx context.Context, upstream peer, broker int32, fetches []*fetch, w *window, loads chan<- load) error {
	k := &packer{flow: p.flow}
	// The first reply shows that the link is up, so it is not waited for.
	for wait := time.Duration(0); ; wait = p.Timeout / 2 {
		request, asked := newFetch(w.size(), wait), make(map[source]*fetch)
		request.IsolationLevel = readCommitted
		for _, f := range fetches {
			if f.at.Offset < p.limitOf(f.lane) {
				addFetch(request, f.from, f.at.Offset)
				// A reply names a topic by its name or by its id.
				asked[source{Topic: f.from.name, Partition: f.from.index}], asked[source{TopicID: f.from.id, Partition: f.from.index}] = f, f
			}
		}
		if len(asked) == 0 {
			offer(ctx, loads, load{last: true})
			<-ctx.Done()
			return nil
		}
		began := time.Now()
		reply, err := request.RequestWith(ctx, upstream.Broker(int(broker)))
		if err == nil {
			err = errorOf(reply.ErrorCode, nil)
		}
		if err != nil {
			return err
		}
		took, bytes, served := time.Since(began), 0, make(map[*fetch]bool)
		for _, t := range reply.Topics {
			for _, found := range t.Partitions {
				f := asked[source{t.Topic, t.TopicID, found.Partition}]
				if f == nil {
					continue
				}
				if err := p.take(ctx, upstream, k, f, found); errors.Is(err, errRewound) {
					return nil
				} else if err != nil {
					return err
				}
				bytes, served[f] = bytes+len(found.RecordBatches), len(found.RecordBatches) > 0
			}
		}
		// A reply that is not full may have been waited for, and says nothing of the link.
		if bytes > w.size()/2 {
			w.note(min(bytes, w.size()), took)
		}
		if !offer(ctx, loads, k.finish(true)) {
			return nil
		}
		// A broker fills its reply in the order asked, so those that had their turn go last.
		turns := group(fetches, func(f *fetch) (bool, *fetch) { return served[f], f })
		fetches = slices.Concat(turns[false], turns[true])
	}
}

func (p *pull) take(ctx context.Context, upstream peer, k *packer, f *fetch, found kmsg.FetchResponseTopicPartition) error {
	if err := errorOf(found.ErrorCode, nil); errors.Is(err, kerr.OffsetOutOfRange) {
		return p.regain(ctx, upstream, k, f)
	} else if err != nil {
		p.stop(f.lane, everything, fmt.Errorf("cannot read it upstream: %w", err))
		return nil
	}
	if err := k.settleHops(ctx, upstream, found.RecordBatches); err != nil {
		return err
	}
	var aborted []log.Aborted
	for _, a := range found.AbortedTransactions {
		aborted = append(aborted, log.Aborted{ProducerID: a.ProducerID, FirstOffset: a.FirstOffset, LastOffset: math.MaxInt64})
	}
	from := f.at.Offset
	if f.unread {
		k.seal(f.cursor) // once that is noted, what the upstream deletes counts as lost
		f.unread = false
	}
	if k.pack(f.cursor, found.RecordBatches, aborted, maxParcel); from >= found.LastStableOffset {
		p.caughtUp(f.cursor)
	} else if len(found.RecordBatches) > 0 && f.at.Offset == from {
		// To ask again at once would bring the same bytes, for ever.
		p.stop(f.lane, from, fmt.Errorf("cannot read offset %d: %w", from, errDamaged))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	b := &f.lane.backlog
	if b.end = max(found.LastStableOffset, f.at.Offset); f.at.Offset > from {
		b.offsetBytes, b.oldest = float64(len(found.RecordBatches))/float64(f.at.Offset-from), time.UnixMilli(batch.Batch(found.RecordBatches).MaxTimestamp())
	}
	return nil
}

// regain moves a cursor that is outside the upstream's log back into it.
func (p *pull) regain(ctx context.Context, upstream peer, k *packer, f *fetch) error {
	start, err := upstream.offset(ctx, f.from, earliest)
	if err != nil {
		return err
	}
	if f.at.Offset < start {
		if f.unread {
			f.at.Offset = start
		} else {
			p.lose(f.lane, &f.at, start, start-f.at.Offset)
		}
		k.seal(f.cursor)
		return nil
	}
	end, err := upstream.offset(ctx, f.from, latest)
	if err != nil {
		return err
	} else if f.at.Offset <= end {
		p.stop(f.lane, everything, fmt.Errorf("cannot read it upstream: %w", kerr.OffsetOutOfRange))
		return nil
	}
	// Where topics have no ids, this is the only sign that one was made again.
	if f.from.id == (disk.ID{}) {
		end = start
	}
	p.logger.Warn("the upstream has lost records that were pulled", "partition", f.lane.source, "from", end)
	f.at.Offset = end
	p.moveTo(f.lane, f.at)
	return errRewound
}
