package api

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/catalog"
)

const (
	// A session cannot be evicted until it is this old. Then it gives way to a larger one, and to any once it has been
	// unused for as long.
	evictionAge = 2 * time.Minute
	// maxSessionEntries bounds the partitions of all sessions together, if memory does not.
	maxSessionEntries = 2 * catalog.MaxPartitions
	sessionEntryCost  = 300
)

// fetchSessions is a broker's cache of fetch sessions. A consumer that finds no room in it makes full fetches.
type fetchSessions struct {
	slots, maxEntries int

	mu      sync.Mutex // guards all below, and each session's slot
	byID    map[int32]*fetchSession
	entries int
}

// A slot is a session's place in the cache.
type slot struct {
	id, nextEpoch int32
	owner         string // the principal
	size          int
	created, used time.Time
	taken         bool
}

func newFetchSessions(slots int32, maxEntries int) *fetchSessions {
	return &fetchSessions{slots: int(slots), maxEntries: maxEntries, byID: make(map[int32]*fetchSession)}
}

// open returns the id of a new session for a full fetch, or 0.
func (c *fetchSessions) open(f *fetch, owner string) int32 {
	if !namesFit(f.request) {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for len(c.byID) >= c.slots || c.entries+len(f.parts) > c.maxEntries {
		victim := c.victim(len(f.parts), now)
		if victim == nil {
			return 0
		}
		c.remove(victim)
	}
	fs := newFetchSession(f)
	fs.slot = slot{nextEpoch: 1, owner: owner, size: len(fs.entries), created: now, used: now}
	for fs.id == 0 || c.byID[fs.id] != nil {
		fs.id = rand.Int32()
	}
	c.byID[fs.id] = fs
	c.entries += fs.size
	return fs.id
}

// namesFit keeps out of the cache names that are longer than any topic's.
func namesFit(req *kmsg.FetchRequest) bool {
	return !slices.ContainsFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return len(t.Topic) > catalog.MaxNameLength })
}

func (c *fetchSessions) victim(size int, now time.Time) (smallest *fetchSession) {
	old := now.Add(-evictionAge)
	for _, fs := range c.byID {
		if fs.used.Before(old) && !fs.taken {
			return fs
		}
		if fs.size < size && fs.created.Before(old) {
			smallest, size = fs, fs.size
		}
	}
	return smallest
}

// remove leaves a session that is taken for its fetch to close.
func (c *fetchSessions) remove(fs *fetchSession) {
	delete(c.byID, fs.id)
	if c.entries -= fs.size; !fs.taken {
		fs.close()
	}
}

func (c *fetchSessions) drop(id int32, owner string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fs := c.byID[id]; fs != nil && fs.owner == owner {
		c.remove(fs)
	}
}

// take gives an incremental fetch the sole use of its session, until it calls put.
func (c *fetchSessions) take(f *fetch, owner string) (*fetchSession, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fs := c.byID[f.request.SessionID]
	switch {
	case fs == nil || fs.owner != owner:
		return nil, kerr.FetchSessionIDNotFound
	case fs.nextEpoch != f.request.SessionEpoch || fs.taken:
		return nil, kerr.InvalidFetchSessionEpoch
	case fs.byID != f.byID():
		return nil, kerr.FetchSessionTopicIDError
	}
	fs.nextEpoch, fs.taken = fs.nextEpoch%math.MaxInt32+1, true
	return fs, nil
}

// resize accounts for a request's changes, and reports whether the session is still in the cache. One that has emptied,
// or outgrown it, is not.
func (c *fetchSessions) resize(fs *fetchSession, req *kmsg.FetchRequest) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID[fs.id] != fs {
		return false
	}
	c.entries += len(fs.entries) - fs.size
	if fs.size = len(fs.entries); fs.size == 0 || c.entries > c.maxEntries || !namesFit(req) {
		c.remove(fs)
		return false
	}
	return true
}

func (c *fetchSessions) put(fs *fetchSession) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fs.taken, fs.used = false, time.Now(); c.byID[fs.id] != fs {
		fs.close()
	}
}
