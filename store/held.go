package store

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// held is a copy on a mount.
type held struct {
	*log.Log
	partition *partition.Partition

	// task is held while the copy is rewound or filled, which is allowed only while it has an order.
	task  sync.Mutex
	order atomic.Pointer[order]
	// rewound says that it has been, in the leader epoch rewoundIn. Both are guarded by task.
	rewound   bool
	rewoundIn int32
	// caughtUp says that it has joined its partition and been checkpointed since.
	caughtUp  atomic.Bool
	notBefore atomic.Int64 // the running time until which a failed order rests
}

// copyOf returns a copy that the catalog has, or nil if its disk is offline. It needs changing.
func (s *Store) copyOf(p *partition.Partition, c catalog.Copy) *held {
	m := s.online(c.Disk)
	if m == nil {
		return nil
	}
	options := p.LogOptions(c.Generation)
	m.mu.Lock()
	defer m.mu.Unlock()
	// Those that were there when the disk started have been recovered, so any other is new.
	if m.copies[options.Key] == nil {
		m.copies[options.Key] = &held{Log: log.New(m.Disk, options), partition: p}
	}
	return m.copies[options.Key]
}

func (m *mount) all() []*held {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.copies))
}

func (m *mount) drop(key disk.Key) {
	m.mu.Lock()
	h := m.copies[key]
	delete(m.copies, key)
	m.mu.Unlock()
	if h != nil {
		h.order.Store(nil)
		// If the disk fails first, nothing more is written to it anyway.
		_ = m.Await(func() error {
			h.Close()
			return nil
		})
	}
}

// inService reports whether the copy takes its partition's appends.
func (h *held) inService() bool { return slices.Contains(h.partition.Standing().Copies, h.Log) }
