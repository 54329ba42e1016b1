package cluster_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"kedge/store/batch"
	"kedge/store/control"
	"kedge/store/log"
)

// A kind is a topic, by what may become of its records.
type kind struct {
	compacted bool
	// trimmed says that they expire, or are deleted by offset.
	trimmed bool
	// cached says that a crash can take any, so the replicas need agree only in the end.
	cached bool
}

// A history is all that has been seen of one partition.
type history struct {
	control.Key
	kind
	name    string
	leaders map[int32]*process // by epoch
	epoch   int32              // the greatest of those
	// entry is the latest that any box has had, and high the greatest high watermark.
	entry *control.Partition
	high  int64
	// committed has, by base offset, whatever was acknowledged, was shown, or was below some replica's high watermark.
	committed map[int64]*message

	inFlight  []*attempt
	producers [2]*producer
	position  int64 // the consumer's
}

// noteLeader checks that an epoch has one.
func (w *world) noteLeader(h *history, b *box) {
	bounds, err := b.store.Find(h.Key).Bounds()
	if err != nil {
		return
	}
	if other := h.leaders[bounds.LeaderEpoch]; other != nil && other != b.process {
		w.fatalf("%s: processes of boxes %d and %d have both led in epoch %d", h.name, other.id, b.id, bounds.LeaderEpoch)
	}
	h.leaders[bounds.LeaderEpoch], h.epoch = b.process, max(h.epoch, bounds.LeaderEpoch)
}

// checkEligible checks that whichever replica may be elected has all that is committed, without waiting for the failure that
// would show it has not.
func (w *world) checkEligible(h *history) {
	for _, b := range w.boxes {
		if b.process == nil || b.store.Find(h.Key) == nil {
			continue
		}
		if entry := b.store.View().Partition(h.Key); entry != nil && (h.entry == nil || entry.Version > h.entry.Version) {
			h.entry = entry
		}
		h.high = max(h.high, b.store.Find(h.Key).Standing().HighWatermark)
	}
	for _, b := range w.running() {
		// One that is not in touch may have yet to say what it has lost.
		if h.cached || !b.store.InTouch() || !h.entry.Eligible(b.id) {
			continue
		}
		for _, l := range b.store.Find(h.Key).Standing().Copies {
			if durable := l.Extent().Settled.Offset; durable < h.high && l.Disk().Err() == nil {
				w.fatalf("%s: box %d is eligible in %+v with records up to %d, but %d are committed", h.name, b.id, h.entry, durable, h.high)
			}
		}
	}
}

// commit checks that an offset keeps its message.
func (w *world) commit(h *history, offset int64, m *message, how string, by int32) {
	if earlier := h.committed[offset]; earlier != nil && earlier != m && !h.cached {
		w.fatalf("%s: box %d %s message %d at offset %d, where %d was committed", h.name, by, how, m.id, offset, earlier.id)
	}
	h.committed[offset] = m
}

func (w *world) identify(h *history, b batch.Batch) (m *message) {
	w.must(b.EachRecord(func(record batch.Record) error {
		if record.Value != nil {
			m = w.messages[binary.BigEndian.Uint64(record.Value)]
		}
		return nil
	}))
	if !b.Intact() || !h.compacted && !bytes.Equal(b[checksummedFrom:], m.bytes[checksummedFrom:]) {
		w.fatalf("%s: the batch at offset %d is not message %d as it was sent", h.name, b.BaseOffset(), m.id)
	}
	return m
}

// audit checks that below its high watermark a replica has all that is committed, and nothing else. It returns that part.
func (w *world) audit(h *history, b *box) (held map[int64]*message, within log.Range) {
	p := b.store.Find(h.Key)
	if p == nil {
		return nil, within
	}
	bounds, err := p.OwnBounds()
	if err != nil {
		return nil, within
	}
	held, within = make(map[int64]*message), log.Range{From: bounds.Start, To: bounds.HighWatermark.Offset}
	var chunk log.Chunk
	for offset := within.From; offset < within.To; offset = chunk.Next() {
		if p.Standing().Copies[0].ReadChunk(&chunk, offset, bounds.HighWatermark) != nil {
			return nil, log.Range{} // its disk has just been lost
		}
		for found := range chunk.Batches() {
			if found.Count() > 0 {
				held[found.BaseOffset()] = w.identify(h, found)
				w.commit(h, found.BaseOffset(), held[found.BaseOffset()], "holds", b.id)
			}
		}
	}
	if h.cached {
		return held, within
	}
	if within.From > 0 && !h.trimmed {
		w.fatalf("%s: box %d has nothing before offset %d", h.name, b.id, within.From)
	}
	w.checkOrder(h, b, held, within)
	return held, within
}

// checkOrder goes back through what is committed, to find what a replica lacks or has twice.
func (w *world) checkOrder(h *history, b *box, held map[int64]*message, within log.Range) {
	var superseded bool
	sequences := make(map[int64]int32)
	limit := int64(-1)
	for _, offset := range slices.Backward(slices.Sorted(maps.Keys(h.committed))) {
		m := h.committed[offset]
		end := offset + int64(m.bytes.Count())
		if limit >= 0 && end > limit {
			w.fatalf("%s: message %d at offset %d overlaps the one at %d", h.name, m.id, offset, limit)
		}
		// Until the end, what superseded a record may not have been seen.
		excused := m.key == sharedKey && (superseded || !w.settled)
		if held[offset] == nil && offset >= within.From && offset < within.To && !excused {
			w.fatalf("%s: box %d lacks message %d, which was committed at offset %d", h.name, b.id, m.id, offset)
		}
		// A replica that starts over has not heard of a batch that has expired, and takes it again.
		if next, seen := sequences[m.bytes.ProducerID()]; seen && m.bytes.BaseSequence() >= next && next >= 0 && !h.trimmed {
			w.fatalf("%s: message %d at offset %d is repeated, or out of its producer's order", h.name, m.id, offset)
		}
		superseded, sequences[m.bytes.ProducerID()], limit = superseded || m.key == sharedKey, m.bytes.BaseSequence(), offset
	}
}

// auditAll is for when every replica has caught up.
func (w *world) auditAll(h *history) {
	var first map[int64]*message
	for _, id := range w.boxes[0].store.View().Partition(h.Key).Replicas {
		held, within := w.audit(h, w.boxes[id-1])
		if last := slices.Max(slices.Collect(maps.Keys(h.committed))); held == nil || within.To <= last && !h.cached {
			w.fatalf("%s: box %d ends at offset %d, though %d was committed", h.name, id, within.To, last)
		}
		if first == nil {
			first = held
		} else if h.cached && !maps.Equal(first, held) {
			w.fatalf("%s: box %d differs from the first replica", h.name, id)
		}
	}
}
