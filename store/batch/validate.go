package batch

import (
	"cmp"
	"encoding/binary"
	"fmt"
)

// Rules is what the topic and the request's version ask of a produced batch.
type Rules struct {
	MaxBytes      int32 // max.message.bytes, which limits the batch as sent
	RequireKeys   bool  // the topic is compacted
	AllowZstd     bool  // the request is Produce v7 or later
	AppendTime    int64 // in milliseconds; used when LogAppendTime
	LogAppendTime bool  // the broker's time replaces the producer's

	// If Timely, a record that has a timestamp must have one from Earliest to Latest.
	Timely           bool
	Earliest, Latest int64

	// MaxDecoded, unless it is zero, lowers MaxDecodedBytes.
	MaxDecoded int
	// MaxRecordBytes, unless it is zero, bounds each record of a compressed batch.
	MaxRecordBytes int32

	// If Recompress, a batch in another codec is rewritten in Codec, and must then be within MaxBytes too.
	Recompress bool
	Codec      Codec
	Levels     Levels
}

// Validate checks one partition's records field of a Produce request, and
// returns the batch in it, which shares its memory unless it is recompressed.
//
// The checks are Kafka's, in Kafka's order, since the first fault decides the
// error code. Beyond those it refuses whatever some client could not decode,
// because one such batch stops that client's consumers for good.
//
// It mends the greatest timestamp and the timestamp type in place, and changes
// no other byte but the checksum.
func Validate(records []byte, rules Rules) (Batch, error) {
	b, err := onlyBatch(records, rules)
	if err != nil {
		return nil, err
	}
	if err := checkHeader(b, rules); err != nil {
		return nil, err
	}
	var maxTimestamp int64
	recompress := rules.Recompress && rules.Codec != b.Codec()
	err = validating.openWithin(cmp.Or(rules.MaxDecoded, MaxDecodedBytes), b, func(data []byte) (err error) {
		if maxTimestamp, err = checkRecords(b, data, rules.RequireKeys); err == nil && rules.Timely {
			err = checkTimestamps(b, data, rules)
		}
		if err == nil && rules.MaxRecordBytes > 0 && b.Codec() != None {
			err = checkRecordSizes(data, rules.MaxRecordBytes)
		}
		if err == nil && recompress {
			b, err = recompressed(b, data, rules)
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	attributes := b.attributes() &^ logAppendTimeBit
	if rules.LogAppendTime {
		attributes, maxTimestamp = attributes|logAppendTimeBit, rules.AppendTime
	}
	if recompress || attributes != b.attributes() || maxTimestamp != b.MaxTimestamp() {
		b.setInt16(attributesAt, int16(attributes))
		b.setInt64(maxTimestampAt, maxTimestamp)
		b.seal()
	}
	return b, nil
}

// onlyBatch returns the one batch that records must hold. Like Kafka, it drops
// a remainder that falls short of being a second batch.
func onlyBatch(records []byte, rules Rules) (Batch, error) {
	b, err := firstBatch(records)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, fmt.Errorf("%w: %d bytes are not a whole batch", ErrInvalid, len(records))
	case b.Magic() != magic:
		return nil, fmt.Errorf("%w: message format v%d is no longer supported", ErrInvalid, b.Magic())
	case b.Codec() == Zstd && !rules.AllowZstd:
		return nil, fmt.Errorf("%w: zstd needs Produce v7 or later", ErrCodec)
	}
	second, err := firstBatch(records[len(b):])
	switch {
	case err != nil:
		return nil, err
	case second != nil:
		return nil, fmt.Errorf("%w: a request may hold only one batch for each partition", ErrInvalid)
	}
	return b, nil
}

// minMessageSize is the size of an empty message in format v0, whose length
// and magic lie where a batch has them.
const minMessageSize = 26

// firstBatch returns the batch or old-format message that data starts with, or
// nil if data ends before it does.
func firstBatch(data Batch) (Batch, error) {
	switch {
	case len(data) < leaderEpochAt:
		return nil, nil
	case data.Size() < minMessageSize:
		return nil, fmt.Errorf("%w: its length field is %d", ErrCorrupt, data.int32At(lengthAt))
	case len(data) > magicAt && data[magicAt] > magic:
		return nil, fmt.Errorf("%w: its magic byte is %d", ErrCorrupt, data.Magic())
	case len(data) < data.Size():
		return nil, nil
	}
	return data[:data.Size()], nil
}

func checkHeader(b Batch, rules Rules) error {
	switch {
	case b.BaseOffset() != 0:
		return fmt.Errorf("%w: its base offset is %d, and must be 0", ErrInvalid, b.BaseOffset())
	case len(b) > int(rules.MaxBytes):
		return fmt.Errorf("%w: it has %d bytes, and max.message.bytes is %d", ErrTooLarge, len(b), rules.MaxBytes)
	case !b.Intact():
		return fmt.Errorf("%w: its checksum does not match its contents", ErrCorrupt)
	case b.Count() <= 0:
		return fmt.Errorf("%w: its record count is %d", ErrInvalid, b.Count())
	case b.LastOffsetDelta() != b.Count()-1:
		return fmt.Errorf("%w: it has %d records for offsets 0 to %d", ErrInvalid, b.Count(), b.LastOffsetDelta())
	case b.Control():
		return fmt.Errorf("%w: only the broker may write control batches", ErrInvalid)
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return fmt.Errorf("%w: producer %d sent sequence number %d", ErrInvalid, b.ProducerID(), b.BaseSequence())
	}
	return nil
}

// checkRecords walks data, which is b's records once decompressed, and returns
// their greatest timestamp.
func checkRecords(b Batch, data []byte, requireKeys bool) (int64, error) {
	baseTimestamp, maxTimestamp := b.baseTimestamp(), int64(none)
	var f fields
	for i := range b.Count() {
		switch fault := f.parse(data); {
		case fault != "":
			return 0, &RecordError{i, fault}
		case f.offsetDelta != int64(i):
			return 0, &RecordError{i, fmt.Sprintf("its offset delta is %d", f.offsetDelta)}
		case requireKeys && f.key.length == none:
			return 0, &RecordError{i, "it has no key, and the topic is compacted"}
		}
		maxTimestamp = max(maxTimestamp, baseTimestamp+f.timestampDelta)
		data = data[f.size:]
	}
	return maxTimestamp, checkEnd(b, data)
}

// checkTimestamps walks records that checkRecords has passed.
func checkTimestamps(b Batch, data []byte, rules Rules) error {
	var f fields
	for i := range b.Count() {
		f.parse(data)
		if t := b.baseTimestamp() + f.timestampDelta; t != none && (t < rules.Earliest || t > rules.Latest) {
			reason := fmt.Sprintf("its timestamp is %d, and the topic takes %d to %d", t, rules.Earliest, rules.Latest)
			return fmt.Errorf("%w: %w", ErrTimestamp, &RecordError{i, reason})
		}
		data = data[f.size:]
	}
	return nil
}

// checkRecordSizes holds each of a batch's decompressed records, which must be well formed, to a limit.
func checkRecordSizes(data []byte, limit int32) error {
	for i := int32(0); len(data) > int(limit); i++ {
		size, prefix := binary.Varint(data)
		if size > int64(limit) {
			return fmt.Errorf("%w: record %d decompresses to %d bytes, and max.decompressed.message.bytes is %d", ErrInvalid, i, size, limit)
		}
		data = data[prefix+int(size):]
	}
	return nil
}

func recompressed(b Batch, records []byte, rules Rules) (_ Batch, err error) {
	// Plain records that are too large are refused before they are copied.
	size := HeaderSize + len(records)
	if rules.Codec != None || size <= int(rules.MaxBytes) {
		if b, err = b.repack(nil, records, rules.Codec, rules.Levels); err != nil {
			return nil, err
		}
		size = len(b)
	}
	if size > int(rules.MaxBytes) {
		return nil, fmt.Errorf("%w: it has %d bytes with the topic's compression.type, and max.message.bytes is %d", ErrTooLarge, size, rules.MaxBytes)
	}
	return b, nil
}
