package uplink

import (
	"errors"
	"fmt"
	"slices"

	"kedge/store/batch"
	"kedge/store/log"
)

// levels favour speed, since the box has other work.
var levels = batch.Levels{Gzip: 4, LZ4: 9, Zstd: 1}

// A parcel takes a lane to a position. It has no batch if there was nothing on the way to send.
type parcel struct {
	*lane
	after position

	batch      batch.Batch
	journey    batch.Journey
	first      int64 // the offset that its first record came from
	plainBytes int
	suspect    bool
}

// A load is parcels in order.
type load struct {
	parcels []*parcel
	// last says that no more are ready.
	last bool
}

// A cursor is where one round has got to in a lane. One goroutine has it.
type cursor struct {
	lane *lane
	at   position
	terms
}

// A packer turns what was read into parcels. One goroutine has it.
type packer struct {
	*flow
	batch.Packer
	scratch []byte
	open    parcel
	load    load
	// maxHops is max.hops, or else what the route allows.
	maxHops int32
	// plainBytes is the size of the load before compression.
	plainBytes int
}

var errHeld = errors.New("the lane has stopped")

// pack adds to the load the committed records of some batches, from the cursor on, in parcels of about size bytes.
func (k *packer) pack(c *cursor, data []byte, aborted []log.Aborted, size int) {
	limit, undone, began := k.limitOf(c.lane), newAborts(aborted), c.at
	for b := range batches(data) {
		if c.at.Offset >= limit {
			break
		}
		if err := k.packBatch(c, b, undone, limit, min(size, c.maxBytes)); err != nil {
			if !errors.Is(err, errHeld) {
				k.stop(c.lane, c.at.Offset, fmt.Errorf("cannot read offsets %d to %d: %w", c.at.Offset, b.LastOffset(), err))
			}
			break
		}
		c.at.Offset = max(c.at.Offset, b.NextOffset())
	}
	if k.Count() > 0 || c.at != began {
		k.seal(c)
	}
}

func (k *packer) packBatch(c *cursor, b batch.Batch, undone aborts, limit int64, size int) error {
	unread := min(int64(b.Count()), b.NextOffset()-c.at.Offset)
	switch {
	case !b.Plausible() || !b.Intact():
		if b.Plausible() && unread > 0 && c.skipped.From <= c.at.Offset && b.NextOffset() <= c.skipped.To {
			c.at.Skipped += unread
			return nil
		}
		return errDamaged
	case undone.covers(b), b.Control(), unread <= 0:
		return nil
	}
	journey, allowed := k.onward(b.Journey())
	if !allowed {
		c.at.Withheld += unread
		return nil
	}
	// What is pulled keeps its codec, which is the one that its consumers are known to read.
	codec := b.Codec()
	if k.direction == Push {
		codec, _ = batch.CodecNamed(k.Compression)
	}
	if k.Count() > 0 && (journey != k.open.journey || codec != k.Codec) {
		k.seal(c)
	}
	k.Codec, k.Levels = codec, levels
	return b.EachCarried(func(r batch.Carried) error {
		suspect := within(c.suspects, r.Offset)
		switch {
		case r.Offset < c.at.Offset:
			return nil
		case r.Offset >= limit:
			return errHeld
		case within(c.skipped, r.Offset):
			c.at.Skipped++
		default:
			if k.Count() > 0 && (k.Size()+r.Size() > size || suspect != k.open.suspect || suspect && k.Count() >= c.perParcel) {
				k.seal(c)
			}
			if k.Count() == 0 {
				k.open = parcel{journey: journey, first: r.Offset, suspect: suspect}
			}
			k.Add(r)
		}
		c.at.Offset = r.Offset + 1
		return nil
	})
}

func within(r log.Range, offset int64) bool { return r.From <= offset && offset < r.To }

// seal ends the open parcel at the cursor.
func (k *packer) seal(c *cursor) {
	p := new(parcel)
	if k.Count() > 0 {
		*p = k.open
		p.plainBytes = k.Size()
		packed := mustPack(&k.Packer, k.scratch)
		p.batch, k.scratch, k.plainBytes = slices.Clone(packed), packed, k.plainBytes+p.plainBytes
	}
	p.lane, p.after = c.lane, c.at
	k.load.parcels = append(k.load.parcels, p)
}

func mustPack(k *batch.Packer, dst []byte) batch.Batch {
	packed, err := k.Pack(dst)
	if err != nil {
		panic(err) // the codecs write to memory, at levels that they take
	}
	return packed
}

// finish returns the load, and begins another.
func (k *packer) finish(last bool) load {
	l := load{k.load.parcels, last}
	k.load, k.plainBytes = load{}, 0
	if last {
		k.Packer, k.scratch = batch.Packer{}, nil // an idle uplink keeps no buffers
	}
	return l
}
