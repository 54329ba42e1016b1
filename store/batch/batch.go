// Package batch reads, checks and builds Kafka's v2 record batch, which is
// the unit both on the wire and in a segment.
//
// Every function may be called from any goroutine. Those that read a batch do
// so only on the calling goroutine, so it may lie in a mapping under a fault
// guard. Validate, and the methods that set a field, change it in place.
package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// Where each header field starts. All are big-endian.
const (
	baseOffsetAt      = 0  // int64
	lengthAt          = 8  // int32, counting the bytes after itself
	leaderEpochAt     = 12 // int32
	magicAt           = 16 // int8
	crcAt             = 17 // uint32, CRC-32C of the bytes after itself
	attributesAt      = 21 // int16
	lastOffsetDeltaAt = 23 // int32
	baseTimestampAt   = 27 // int64
	maxTimestampAt    = 35 // int64
	producerIDAt      = 43 // int64
	producerEpochAt   = 51 // int16
	baseSequenceAt    = 53 // int32
	countAt           = 57 // int32

	// HeaderSize is the number of bytes before the first record.
	HeaderSize = 61
)

// The bits of the attributes field.
const (
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	horizonBit       = 0x40
)

const (
	magic = 2

	// none is Kafka's value for an absent timestamp, producer, epoch or sequence.
	none = -1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is the bytes of one record batch. Unless a method says that it needs
// the whole batch, the first HeaderSize bytes are enough.
type Batch []byte

// BaseOffset is the first offset that the batch covers.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// LastOffsetDelta is LastOffset less BaseOffset.
func (b Batch) LastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }

// LastOffset is the last offset that the batch covers, even if compaction has
// removed that record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.LastOffsetDelta()) }

// NextOffset is the offset that follows the batch.
func (b Batch) NextOffset() int64 { return b.LastOffset() + 1 }

// Size is the length of the whole batch, according to its header.
func (b Batch) Size() int { return leaderEpochAt + int(b.int32At(lengthAt)) }

// LeaderEpoch is the epoch in which the batch was appended.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// Magic is the version of the format.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecBits) }

// Count is the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// MaxTimestamp is the greatest timestamp of any record, in milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch is the epoch of ProducerID.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence is the producer's sequence number for BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence is the producer's sequence number for LastOffset, or -1.
// Sequence numbers wrap from the greatest int32 to 0.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() == none {
		return none
	}
	return (b.BaseSequence() + b.LastOffsetDelta()) & math.MaxInt32
}

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b.attributes()&transactionalBit != 0 }

// Control reports whether the batch holds a transaction marker.
func (b Batch) Control() bool { return b.attributes()&controlBit != 0 }

// Plausible reports whether b starts with what could be a stored batch's
// header. It is a cheap filter for scanning a damaged file, and Intact is the
// proof. Compaction can leave fewer records than offsets, or none.
func (b Batch) Plausible() bool {
	if len(b) < HeaderSize || b.Magic() != magic {
		return false
	}
	offsets := int64(b.LastOffsetDelta()) + 1
	return b.Size() >= HeaderSize && b.Codec() <= Zstd &&
		offsets > 0 && b.Count() >= 0 && int64(b.Count()) <= offsets &&
		b.BaseOffset() >= 0 && b.BaseOffset() <= math.MaxInt64-offsets
}

// Intact reports whether b starts with a whole batch whose checksum holds.
// The checksum does not cover the base offset, leader epoch or magic.
func (b Batch) Intact() bool {
	return b.whole() && b.checksum() == binary.BigEndian.Uint32(b[crcAt:])
}

// Stamp gives the batch its place in a log. The checksum still holds afterwards.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	b.setInt64(baseOffsetAt, baseOffset)
	b.setInt32(leaderEpochAt, leaderEpoch)
}

func (b Batch) whole() bool {
	return len(b) >= HeaderSize && b.Size() >= HeaderSize && b.Size() <= len(b)
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:b.Size()], castagnoli) }

// seal makes the checksum hold again after a change.
func (b Batch) seal() { binary.BigEndian.PutUint32(b[crcAt:], b.checksum()) }

func (b Batch) attributes() uint16   { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b Batch) baseTimestamp() int64 { return b.int64At(baseTimestampAt) }

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) setInt16(at int, v int16) { binary.BigEndian.PutUint16(b[at:], uint16(v)) }
func (b Batch) setInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) setInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
