package store

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
)

const (
	// Copies that have caught up share a checkpoint, unless the next is larger than this or that many are waiting.
	quickCopyBytes = 1 << 20
	maxUnsettled   = 256
)

var (
	errNoRoom    = errors.New("the disk has no room for it")
	errCalledOff = errors.New("called off")
)

// An order tells a copier to catch a copy up.
type order struct {
	catalog.Copy
	epoch int32
	size  int64 // of the partition
}

// give replaces a copier's orders. The small go first, since each that is done makes a partition safe.
func (m *mount) give(orders []*held) {
	slices.SortStableFunc(orders, func(a, b *held) int { return cmp.Compare(a.order.Load().size, b.order.Load().size) })
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.orders = orders; len(orders) > 0 {
		nudge(m.work)
	}
}

func (m *mount) nextOrder() *held {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.orders) == 0 {
		return nil
	}
	h := m.orders[0]
	m.orders = m.orders[1:]
	return h
}

func (s *Store) runCopier(m *mount) {
	var joined []*held
	var slept time.Duration
	for wait := time.Duration(math.MaxInt64); s.sleep(m, wait, m.work); {
		// Asking brings the orders again, so it must not follow from their coming.
		if now := s.clock.Now(); wait < math.MaxInt64 && now-slept >= wait {
			s.askSteward()
		}
		wait = math.MaxInt64
		for h := m.nextOrder(); h != nil; h = m.nextOrder() {
			if o := h.order.Load(); o != nil && o.size > quickCopyBytes || len(joined) == maxUnsettled {
				joined = s.settleJoined(m, joined)
			}
			if rest := time.Duration(h.notBefore.Load()) - s.clock.Now(); rest > 0 {
				wait = min(wait, rest)
				continue
			}
			switch err := s.catchUp(m, h); {
			case err == nil:
				joined = append(joined, h)
			case errors.Is(err, errCalledOff), s.running.Err() != nil, m.Err() != nil:
			default:
				if h.notBefore.Swap(int64(s.clock.Now()+stewardRetry)) == 0 {
					m.Logger.Warn("cannot copy a partition here; trying again", "partition", h.partition.Dir(), "error", err)
				}
				wait = min(wait, stewardRetry)
			}
		}
		joined = s.settleJoined(m, joined)
		if len(joined) > 0 {
			wait = min(wait, stewardRetry)
		}
		slept = s.clock.Now()
	}
}

func (s *Store) catchUp(m *mount, h *held) error {
	h.task.Lock()
	o := h.order.Load()
	if o == nil || h.inService() {
		h.task.Unlock()
		return errCalledOff
	}
	err := s.fill(m, h, o)
	h.task.Unlock()
	if err != nil {
		s.askSteward() // which may have found the copy busy
	}
	return err
}

// lacks is about how many bytes a copy has yet to take from copies of a size.
func (h *held) lacks(c catalog.Copy, size int64) int64 {
	if c.Role == catalog.Away {
		return size - h.SizeFrom(c.End)
	}
	return size - h.Size()
}

// rewind cuts a copy back to what it is known to share with its partition. It needs the task lock.
func (h *held) rewind(c catalog.Copy, epoch int32) error {
	shared := c.End
	if h.rewound && h.rewoundIn == epoch {
		// What it has taken since is the partition's own, and below the high watermark is there to stay.
		shared = max(shared, h.partition.Standing().HighWatermark)
	} else if c.Forked && !h.rewound {
		if err := h.SaveAside(shared); err != nil {
			return err
		}
	}
	if err := h.Rewind(shared); err != nil {
		return err
	}
	h.rewound, h.rewoundIn = true, epoch
	return nil
}

// rewindToStable cuts a copy back until no transaction is open in it. Each cut may undo the marker of an earlier one.
func (h *held) rewindToStable() error {
	for end := h.Extent().End.Offset; h.Stable(end) < end; end = h.Extent().End.Offset {
		if err := h.Rewind(h.Stable(end)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) fill(m *mount, h *held, o *order) error {
	h.caughtUp.Store(false)
	if err := h.rewind(o.Copy, o.epoch); err != nil {
		return err
	}
	// It learns how transactions ended from its source, which after a failover may not know of them.
	if o.Role == catalog.Behind {
		if err := h.rewindToStable(); err != nil {
			return err
		}
	}
	if usage, err := m.Usage(); err != nil {
		return err
	} else if h.lacks(o.Copy, o.size) > usage.Free {
		return errNoRoom
	}
	return h.partition.CatchUp(h.Log, o.epoch, o.End, func(bytes int) error {
		if !s.sleep(m, timeFor(bytes, s.Settings().Disks.CopyBytesPerSecond), nil) {
			return disk.ErrOffline
		}
		if h.order.Load() == nil {
			return errCalledOff
		}
		return nil
	})
}

// settleJoined makes what the copies absorbed durable, so that the steward may admit them. It returns those still waiting.
func (s *Store) settleJoined(m *mount, joined []*held) []*held {
	if len(joined) == 0 || m.Checkpoint() != nil {
		return joined
	}
	for _, h := range joined {
		h.caughtUp.Store(true)
		h.notBefore.Store(0)
	}
	s.askSteward()
	return nil
}
