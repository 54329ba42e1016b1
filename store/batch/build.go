package batch

import "encoding/binary"

// Build encodes records as an uncompressed batch with no producer, reusing
// dst's memory. It ignores their offsets and numbers them from 0. A log needs
// at least one record in a batch.
func Build(dst []byte, records []Record) Batch {
	baseTimestamp, maxTimestamp := int64(none), int64(none)
	if len(records) > 0 {
		baseTimestamp = records[0].Timestamp
	}
	var header [HeaderSize]byte
	b := Batch(append(dst[:0], header[:]...))
	for i, r := range records {
		b = appendRecord(b, r.Timestamp-baseTimestamp, int64(i), r.Key, r.Value)
		maxTimestamp = max(maxTimestamp, r.Timestamp)
	}

	b.Stamp(0, none)
	b.setInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b[magicAt] = magic
	b.setInt32(lastOffsetDeltaAt, int32(len(records)-1))
	b.setInt64(baseTimestampAt, baseTimestamp)
	b.setInt64(maxTimestampAt, maxTimestamp)
	b.setInt64(producerIDAt, none)
	b.setInt16(producerEpochAt, none)
	b.setInt32(baseSequenceAt, none)
	b.setInt32(countAt, int32(len(records)))
	b.seal()
	return b
}

// Placeholder builds a batch that has no records and covers one offset. It moves a consumer past that offset.
func Placeholder(offset int64, leaderEpoch int32) Batch {
	b := Build(nil, nil)
	b.setInt32(lastOffsetDeltaAt, 0)
	b.Stamp(offset, leaderEpoch)
	b.seal()
	return b
}

func appendRecord(dst []byte, timestampDelta, offsetDelta int64, key, value []byte) []byte {
	const attributes, headerCount = 0, 0 // a byte each
	size := 2 + varintSize(timestampDelta) + varintSize(offsetDelta) +
		varintSize(nullableLength(key)) + len(key) + varintSize(nullableLength(value)) + len(value)

	dst = append(binary.AppendVarint(dst, int64(size)), attributes)
	dst = binary.AppendVarint(dst, timestampDelta)
	dst = binary.AppendVarint(dst, offsetDelta)
	dst = append(binary.AppendVarint(dst, nullableLength(key)), key...)
	dst = append(binary.AppendVarint(dst, nullableLength(value)), value...)
	return append(dst, headerCount)
}

func nullableLength(field []byte) int64 {
	if field == nil {
		return none
	}
	return int64(len(field))
}

func varintSize(v int64) int {
	var scratch [binary.MaxVarintLen64]byte
	return binary.PutVarint(scratch[:], v)
}
