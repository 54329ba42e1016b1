package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/partition"
)

// A fetchSession remembers a consumer's partitions, so that requests and replies name only those that change. A partition
// with nothing to tell rests, and no fetch looks at it until it or the consumer says otherwise.
//
// It belongs to the one fetch that has taken it from the cache.
type fetchSession struct {
	slot
	byID      bool
	isolation int8
	entries   map[entryKey]*entry
	active    []*entry // those that do not rest, the longest unserved first

	mu      sync.Mutex // guards stirred and each entry's flag; taken inside a partition's lock
	stirred []*entry
	wake    chan struct{}
}

// An entryKey has a topic's name or its id, as the session's version has.
type entryKey struct {
	topic string
	id    [16]byte
	index int32
}

type entry struct {
	key       entryKey
	asked     position
	told      partition.Bounds // in the last reply that named it
	partition *partition.Partition
	watcher   partition.Watcher

	active, forgotten, stirred bool
}

// untold differs from any partition's bounds.
var untold = partition.Bounds{Start: -1}

// newFetchSession starts from a full fetch that has been read.
func newFetchSession(f *fetch) *fetchSession {
	fs := &fetchSession{byID: f.byID(), entries: make(map[entryKey]*entry, len(f.parts)), wake: make(chan struct{}, 1)}
	parts := f.parts
	for _, t := range f.request.Topics {
		for i, p := range t.Partitions {
			fs.put(entryKey{t.Topic, t.TopicID, p.Partition}, positionOf(p)).told = parts[i].told()
		}
		parts = parts[len(t.Partitions):]
	}
	fs.isolation = f.request.IsolationLevel
	return fs
}

func (part *fetchPart) told() partition.Bounds {
	if part.err != nil {
		return untold
	}
	return part.records.Bounds
}

func (fs *fetchSession) put(key entryKey, asked position) *entry {
	e := fs.entries[key]
	if e == nil {
		e = &entry{key: key, told: untold}
		// Each watch is heard once, so a session that was abandoned soon costs producers nothing.
		e.watcher.Changed = func() (again bool) {
			fs.stir(e)
			return false
		}
		fs.entries[key] = e
	}
	e.asked = asked
	fs.activate(e)
	return e
}

func (fs *fetchSession) activate(e *entry) {
	if !e.active && !e.forgotten {
		e.active, fs.active = true, append(fs.active, e)
	}
}

func (fs *fetchSession) stir(e *entry) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if !e.stirred {
		e.stirred, fs.stirred = true, append(fs.stirred, e)
	}
	nudge(fs.wake)
}

func (fs *fetchSession) takeStirred() []*entry {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	stirred := fs.stirred
	fs.stirred = nil
	for _, e := range stirred {
		e.stirred = false
	}
	return stirred
}

// watch has the entry hear of p's next change, or with nil of none.
func (e *entry) watch(p *partition.Partition) {
	if e.partition != nil && e.partition != p {
		e.partition.Unwatch(&e.watcher)
	}
	if e.partition = p; p != nil {
		p.Watch(&e.watcher)
	}
}

func (fs *fetchSession) close() {
	for _, e := range fs.entries {
		e.watch(nil)
	}
}

// update takes in what an incremental request adds, moves and forgets.
func (fs *fetchSession) update(req *kmsg.FetchRequest) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			fs.put(entryKey{t.Topic, t.TopicID, p.Partition}, positionOf(p))
		}
	}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			if e := fs.entries[entryKey{t.Topic, t.TopicID, index}]; e != nil {
				e.watch(nil)
				e.forgotten = true
				delete(fs.entries, e.key)
			}
		}
	}
	fs.active = slices.DeleteFunc(fs.active, func(e *entry) bool { return e.forgotten })
	if req.IsolationLevel != fs.isolation {
		fs.isolation = req.IsolationLevel
		for _, e := range fs.entries {
			fs.activate(e)
		}
	}
}

// fetchIncremental leaves in f, and in its request's topics, only the partitions that the reply must name.
func (s *Session) fetchIncremental(ctx context.Context, f *fetch, fs *fetchSession) {
	s.readActive(f, fs)
	if wait := s.patience(f); wait > 0 {
		f.releaseRecords()
		fs.wait(s.client.Memory.UntilWanted(ctx), f, s.poll.start(wait))
		s.poll.timer.Stop()
		s.readActive(f, fs)
	}
	fs.report(f)
}

// readActive makes f.parts match fs.active, and lets those rest that have nothing to tell.
func (s *Session) readActive(f *fetch, fs *fetchSession) {
	for _, e := range fs.takeStirred() {
		fs.activate(e)
	}
	f.parts = f.parts[:0]
	for _, e := range fs.active {
		// The name is looked up afresh, as the topic may have been deleted or made again. The watch comes before every
		// look at the partition, so that no change is missed.
		var p *partition.Partition
		topic, err := s.findTopic(fs.byID, e.key.topic, e.key.id)
		if err == nil {
			p, err = topic.Partition(e.key.index)
		}
		e.watch(p)
		f.parts = append(f.parts, newFetchPart(p, err, e.asked))
	}
	f.read()

	var kept int
	for i, e := range fs.active {
		if e.active = f.unread(&f.parts[i]) || e.hasNews(&f.parts[i]); e.active {
			fs.active[kept], f.parts[kept] = e, f.parts[i]
			kept++
		} else {
			e.told = f.parts[i].records.Bounds
		}
	}
	fs.active, f.parts = slices.Delete(fs.active, kept, len(fs.active)), slices.Delete(f.parts, kept, len(f.parts))
}

func (e *entry) hasNews(part *fetchPart) bool {
	return part.err != nil || part.diverged || part.records.Length > 0 ||
		part.records.HighWatermark.Offset != e.told.HighWatermark.Offset || part.records.Start != e.told.Start
}

// unread reports whether a partition has records for the consumer, whether or not they fitted in the reply.
func (f *fetch) unread(part *fetchPart) bool {
	if f.request.IsolationLevel == readCommitted {
		return part.offset < part.records.LastStable
	}
	return part.offset < part.records.HighWatermark.Offset
}

func (fs *fetchSession) wait(ctx context.Context, f *fetch, expired <-chan time.Time) {
	for await(ctx, fs.wake, expired) {
		for _, e := range fs.takeStirred() {
			e.watch(e.partition)
			if !e.active && !e.forgotten {
				fs.activate(e)
				part := fetchPart{partition: e.partition, offset: e.asked.offset, maxBytes: int64(e.asked.maxBytes)}
				part.records.Bounds = e.told
				f.parts = append(f.parts, part)
			}
		}
		if f.satisfied() {
			return
		}
	}
}

// report drops from f what the consumer knows already, and sends the partitions that gave records to the back.
func (fs *fetchSession) report(f *fetch) {
	var served []*entry
	var topics []kmsg.FetchRequestTopic
	waiting, parts := fs.active[:0], f.parts[:0]
	for i, e := range fs.active {
		part := &f.parts[i]
		if part.records.Length > 0 {
			served = append(served, e)
		} else {
			waiting = append(waiting, e)
		}
		if !e.hasNews(part) {
			continue
		}
		e.told, parts = part.told(), append(parts, *part)
		if last := len(topics) - 1; last < 0 || topics[last].Topic != e.key.topic || topics[last].TopicID != e.key.id {
			topics = append(topics, kmsg.FetchRequestTopic{Topic: e.key.topic, TopicID: e.key.id})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{Partition: e.key.index})
	}
	copy(fs.active[len(waiting):], served)
	clear(f.parts[len(parts):])
	f.parts, f.request.Topics = parts, topics
}
