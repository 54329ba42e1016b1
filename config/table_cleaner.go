package config

import (
	"math"
	"time"
)

// Rewriting holds a topic's settings for what the broker checks and changes in its batches.
type Rewriting struct {
	TombstoneRetention time.Duration
	MinCompactionLag   time.Duration
	MaxCompactionLag   time.Duration
	MinDirtyRatio      float64

	Compression                    string
	GzipLevel, LZ4Level, ZstdLevel int32

	// In milliseconds, since a timestamp can be further off than a time.Duration reaches.
	TimestampBeforeMax, TimestampAfterMax int64
}

func (r *Rewriting) rows() []setting {
	return []setting{
		{
			name: "log.cleaner.delete.retention.ms", topic: "delete.retention.ms", initial: "86400000",
			value: duration(&r.TombstoneRetention, time.Millisecond, 0, math.MaxInt64),
			help:  "How long a tombstone outlives the records that it deletes, and so how long a consumer may take to read a compacted topic.",
		}, {
			name: "log.cleaner.min.compaction.lag.ms", topic: "min.compaction.lag.ms", initial: "0",
			value: duration(&r.MinCompactionLag, time.Millisecond, 0, math.MaxInt64),
			help:  "How long a record is safe from compaction.",
		}, {
			name: "log.cleaner.max.compaction.lag.ms", topic: "max.compaction.lag.ms", initial: unbounded,
			value: duration(&r.MaxCompactionLag, time.Millisecond, 1, math.MaxInt64),
			help:  "The longest that a record waits for compaction, however quiet its partition is.",
		}, {
			name: "log.cleaner.min.cleanable.ratio", topic: "min.cleanable.dirty.ratio", initial: "0.5", value: ratio(&r.MinDirtyRatio),
			help: "The share of a partition's sealed bytes that must be new before it is compacted again.",
		}, {
			name: "compression.type", topic: "compression.type", initial: "producer",
			value: oneOf(&r.Compression, "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
			help:  "The codec that batches are stored and served in. With `producer` they stay as they were sent.",
		}, {
			name: "compression.gzip.level", topic: "compression.gzip.level", initial: "-1", value: gzipLevel(&r.GzipLevel),
			help: "The level at which the broker writes gzip; -1 for the codec's own default.",
		}, {
			name: "compression.lz4.level", topic: "compression.lz4.level", initial: "9", value: integer(&r.LZ4Level, 1, 17),
			help: "The level at which the broker writes lz4. As in Kafka, 9 stands for the fast compressor.",
		}, {
			name: "compression.zstd.level", topic: "compression.zstd.level", initial: "3", value: integer(&r.ZstdLevel, -131072, 22),
			help: "The level at which the broker writes zstd. The nearest of its four speeds is used.",
		}, {
			name: "log.message.timestamp.before.max.ms", topic: "message.timestamp.before.max.ms", initial: unbounded,
			value: integer(&r.TimestampBeforeMax, 0, math.MaxInt64),
			help:  "With `CreateTime`, refuse a record that is stamped more than this before the broker's clock.",
		}, {
			name: "log.message.timestamp.after.max.ms", topic: "message.timestamp.after.max.ms", initial: unbounded,
			value: integer(&r.TimestampAfterMax, 0, math.MaxInt64),
			help:  "With `CreateTime`, refuse a record that is stamped more than this after the broker's clock.",
		},
	}
}

// Cleaner holds the settings of compaction and the scrub that no topic may override.
type Cleaner struct {
	Enable              bool
	Backoff             time.Duration
	BufferBytes         int64
	BytesPerSecond      int64
	ScrubInterval       time.Duration // negative: never
	ScrubBytesPerSecond int64
}

func (c *Cleaner) settings() []setting {
	return []setting{
		{
			name: "log.cleaner.enable", initial: "true", reloads: true, value: boolean(&c.Enable),
			help: "Whether topics are compacted. Without it the broker's own topics grow for ever.",
		}, {
			name: "log.cleaner.backoff.ms", initial: "15000", reloads: true, value: duration(&c.Backoff, time.Millisecond, 0, math.MaxInt64),
			help: "How often each disk is checked for something to compact, scrub or heal.",
		}, {
			name: "log.cleaner.dedupe.buffer.size", initial: "8388608", reloads: true, value: integer(&c.BufferBytes, 1<<10, math.MaxInt64),
			help: "The most memory that each disk's compaction takes for keys, at 32 bytes each, while it runs. All disks together take at most an eighth of `memory.limit.bytes`. More keys take more passes.",
		}, {
			name: "log.cleaner.io.max.bytes.per.second", initial: "16777216", reloads: true, value: rate(&c.BytesPerSecond),
			help: "How fast compaction reads and writes on each disk.",
		}, {
			name: "log.scrub.interval.ms", initial: "604800000", reloads: true, value: duration(&c.ScrubInterval, time.Millisecond, -1, math.MaxInt64),
			help: "How often every record is read back from the device and checked; -1 for never.",
		}, {
			name: "log.scrub.bytes.per.second", initial: "8388608", reloads: true, value: rate(&c.ScrubBytesPerSecond),
			help: "How fast the scrub reads each disk.",
		},
	}
}

// gzipLevel leaves out 0, as Kafka does: it would not compress.
func gzipLevel(field *int32) value {
	level := integer(field, -1, 9)
	return scalar("-1, or an integer from 1 to 9", func(text string) (string, bool) {
		canonical, err := level.store(text)
		return canonical, err == nil && *field != 0
	}).as(TypeInt)
}
