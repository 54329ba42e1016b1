package store

import (
	"errors"
	"slices"
	"time"

	"kedge/store/disk"
	"kedge/store/log"
)

const (
	// cleanerPause is the least time between two rounds that found nothing to do, and the shortest sleep of a throttle.
	cleanerPause = 20 * time.Millisecond
	// A copy whose rewrite failed rests for this many times log.cleaner.backoff.ms, since each try reads all of it.
	cleanerRest = 8
	// Compaction's keys take at most this share of the disk's memory.
	keyMapShare = 8
	// scrubTurn is how long the scrub goes on before healing and compaction get their turn.
	scrubTurn = 5 * time.Second
)

// A cleaner heals, compacts and scrubs the copies on one disk.
type cleaner struct {
	*Store
	m *mount
	// resting holds the running time until which a copy is left alone.
	resting map[disk.Key]time.Duration
	owed    time.Duration // sleep that was too short to take yet
}

func (s *Store) runCleaner(m *mount) {
	c := cleaner{Store: s, m: m, resting: make(map[disk.Key]time.Duration)}
	for busy := false; ; {
		reloaded, pause := *s.reloaded.Load(), c.backoff()
		if busy {
			pause = cleanerPause
		}
		if !s.sleep(m, pause, reloaded) {
			return
		}
		copies := slices.DeleteFunc(m.all(), func(h *held) bool { return !h.inService() })
		rewrote, scrubbed := c.rewrite(copies), c.scrub(copies)
		busy = rewrote || scrubbed
	}
}

func (c *cleaner) backoff() time.Duration { return max(c.Settings().Cleaner.Backoff, cleanerPause) }

// rewrite gives each copy one healing or one pass of compaction, and reports whether any had a use for it.
func (c *cleaner) rewrite(copies []*held) (worked bool) {
	for key, until := range c.resting {
		if until <= c.clock.Now() {
			delete(c.resting, key)
		}
	}
	for _, h := range copies {
		if _, resting := c.resting[h.Key()]; resting {
			continue
		}
		ran, err := c.rewriteCopy(h)
		if worked = worked || ran; c.report(h, "cannot compact or heal a partition; trying again later", err) {
			c.resting[h.Key()] = c.clock.Now() + cleanerRest*min(c.backoff(), time.Hour)
		}
	}
	return worked
}

func (c *cleaner) rewriteCopy(h *held) (ran bool, err error) {
	bounds, err := h.partition.OwnBounds()
	donors := log.Donors{Copies: h.partition.Standing().Copies, UpTo: bounds.HighWatermark}
	if err != nil || !slices.Contains(donors.Copies, h.Log) {
		return false, nil //nolint:nilerr // the partition is offline or deleted, which is the steward's to report
	}
	settings := c.Settings()
	ran, err = h.Heal(donors, c.pace(settings.Disks.CopyBytesPerSecond))
	// A healing that failed for lack of room may get it from compaction.
	if ran && err == nil || !settings.Cleaner.Enable || !h.partition.Settings().Compact {
		return ran, err
	}
	compacted, failure := h.Compact(log.Compaction{
		Below:          bounds.LastStable,
		KeepTombstones: h.partition.Terms().KeepTombstones || donors.NeedTombstones(h.Log) || h.SealedPast(c.unsent(h.partition)),
		BufferBytes:    min(settings.Cleaner.BufferBytes, c.memoryPerDisk()/keyMapShare),
		Pace:           c.pace(settings.Cleaner.BytesPerSecond),
	})
	return compacted, errors.Join(err, failure)
}

// scrub reports whether its turn ended before its work.
func (c *cleaner) scrub(copies []*held) (more bool) {
	settings := c.Settings().Cleaner
	if settings.ScrubInterval < 0 {
		return false
	}
	// With a very short interval, a segment is still read only once in a round.
	began, pace := c.clock.Now(), c.pace(settings.ScrubBytesPerSecond)
	for _, h := range copies {
		for {
			spent := c.clock.Now() - began
			if spent > scrubTurn {
				return true
			}
			bytes, err := h.Scrub(max(settings.ScrubInterval, spent))
			if c.report(h, "cannot scrub a segment", err); bytes == 0 {
				break
			}
			if pace(bytes) != nil {
				return false
			}
		}
	}
	return false
}

// report logs an error, unless the disk's work is over anyway, and says whether there was one.
func (c *cleaner) report(h *held, message string, err error) bool {
	if err != nil && c.running.Err() == nil && c.m.Err() == nil {
		c.m.Logger.Warn(message, "partition", h.partition.Dir(), "error", err)
	}
	return err != nil
}

func (c *cleaner) pace(bytesPerSecond int64) log.Pace {
	return func(bytes int) error {
		if c.owed += timeFor(bytes, bytesPerSecond); c.owed < cleanerPause {
			return nil
		}
		owed := c.owed
		if c.owed = 0; !c.sleep(c.m, owed, nil) {
			return disk.ErrOffline
		}
		return nil
	}
}

func timeFor(bytes int, bytesPerSecond int64) time.Duration {
	return time.Duration(float64(bytes) / float64(bytesPerSecond) * float64(time.Second))
}
