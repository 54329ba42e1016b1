// Package meter counts what clients do and remembers who they are, for metrics and `kedge clients`. Every method may be
// called concurrently.
package meter

import (
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/io/latency"
)

// Meter is one broker's.
type Meter struct {
	logger    *slog.Logger
	requests  [kmsg.MaxKey + 1]requestCounts
	throttled atomic.Int64 // milliseconds

	mu       sync.Mutex // guards all below; taken before a Peer's
	errors   map[int16]uint64
	peers    map[*Peer]struct{}
	accepted uint64
	closed   recent[closedKey, Client]
	refusals map[string]uint64
	refused  recent[refusedKey, refusedEntry]
}

type requestCounts struct {
	took    latency.Histogram
	in, out atomic.Int64
}

// New returns a meter that logs refusals.
func New(logger *slog.Logger) *Meter {
	return &Meter{logger: logger, errors: make(map[int16]uint64), peers: make(map[*Peer]struct{}), refusals: make(map[string]uint64)}
}

// Answered counts a request that is served, with the time from its last byte to its reply being ready.
func (m *Meter) Answered(key kmsg.Key, took time.Duration, bytesIn, bytesOut int) {
	counts := &m.requests[key]
	counts.took.Observe(took)
	counts.in.Add(int64(bytesIn))
	counts.out.Add(int64(bytesOut))
}

// Throttled counts the time for which a quota holds a client back.
func (m *Meter) Throttled(pause time.Duration) { m.throttled.Add(pause.Milliseconds()) }

// Totals are the counts since the start.
type Totals struct {
	// Requests leaves out the kinds that have not been seen.
	Requests []Request
	// Errors counts replies by the name of their first error code, and Refusals peers by Reason.Name.
	Errors, Refusals map[string]uint64
	Connections      int
	Accepted         uint64
	Throttled        time.Duration
}

// Request is the totals of one kind. The time of a Fetch or a JoinGroup includes the wait that it asked for.
type Request struct {
	Key               kmsg.Key
	Took              latency.Snapshot
	BytesIn, BytesOut int64
}

// Totals is cheap, however many clients there are.
func (m *Meter) Totals() Totals {
	t := Totals{Errors: make(map[string]uint64), Throttled: time.Duration(m.throttled.Load()) * time.Millisecond}
	for key := range m.requests {
		counts := &m.requests[key]
		if took := counts.took.Snapshot(); took.Count > 0 {
			t.Requests = append(t.Requests, Request{kmsg.Key(key), took, counts.in.Load(), counts.out.Load()})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t.Connections, t.Accepted = len(m.peers), m.accepted
	for code, count := range m.errors {
		t.Errors[kerr.TypedErrorForCode(code).Message] += count
	}
	t.Refusals = maps.Clone(m.refusals)
	return t
}
