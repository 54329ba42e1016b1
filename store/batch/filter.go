package batch

import "encoding/binary"

// Horizon returns the time after which compaction may remove the batch's tombstones or marker, if it has set one. It is
// kept where Kafka keeps it, in place of the base timestamp.
func (b Batch) Horizon() (int64, bool) { return b.baseTimestamp(), b.attributes()&horizonBit != 0 }

// DropHorizon leaves a whole batch for compaction to give a horizon again. Its records' timestamps stay as they are.
func (b Batch) DropHorizon() {
	if _, given := b.Horizon(); given {
		b.setInt16(attributesAt, int16(b.attributes()&^horizonBit))
		b.seal()
	}
}

// NoHorizon leaves a filtered batch's horizon as it is.
const NoHorizon = -1

// A Filter rewrites batches with fewer records. What it returns is valid until it is used again.
type Filter struct {
	Levels       Levels
	records, out []byte
}

// Keep returns a whole batch with only the records that wanted accepts, and with a new horizon. Its range of offsets and
// sequence numbers and its codec stay, and so do each record's offset, timestamp and headers.
func (f *Filter) Keep(b Batch, wanted func(Record) bool, horizon int64) (Batch, error) {
	base, bits := b.baseTimestamp(), uint16(0)
	if horizon != NoHorizon {
		base, bits = horizon, horizonBit
	}
	count, maxTimestamp := int32(0), int64(none)
	f.records = f.records[:0]
	if err := b.eachEncoded(func(r Record, encoded []byte) error {
		if wanted(r) {
			f.records = appendShifted(f.records, encoded, b.baseTimestamp()-base)
			count, maxTimestamp = count+1, max(maxTimestamp, r.Timestamp)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if count == 0 {
		return f.Empty(b), nil
	}
	out, err := b.repack(f.out, f.records, b.Codec(), f.Levels)
	if err != nil {
		return nil, err
	}
	f.out = out
	out.summarise(out.attributes()|bits, count, base, maxTimestamp)
	return out, nil
}

// Empty returns a batch's header with no records, which still tells of its offsets and its producer.
func (f *Filter) Empty(b Batch) Batch {
	f.out = append(f.out[:0], b[:HeaderSize]...)
	out := Batch(f.out)
	out.setInt32(lengthAt, HeaderSize-leaderEpochAt)
	out.summarise(b.attributes()&^(codecBits|horizonBit), 0, none, none)
	return out
}

func (b Batch) summarise(attributes uint16, count int32, baseTimestamp, maxTimestamp int64) {
	b.setInt16(attributesAt, int16(attributes))
	b.setInt32(countAt, count)
	b.setInt64(baseTimestampAt, baseTimestamp)
	b.setInt64(maxTimestampAt, maxTimestamp)
	b.seal()
}

// appendShifted appends a well-formed record, with shift added to its timestamp delta.
func appendShifted(dst, record []byte, shift int64) []byte {
	_, attributes := varint(record, 0, binary.MaxVarintLen32)
	delta, rest := varint(record, attributes+1, binary.MaxVarintLen64)
	delta += shift
	dst = binary.AppendVarint(dst, int64(1+varintSize(delta)+len(record)-rest))
	dst = binary.AppendVarint(append(dst, record[attributes]), delta)
	return append(dst, record[rest:]...)
}
