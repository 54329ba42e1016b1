// Package partition is a partition as clients see it: its copies, its leader epoch and its high watermark. Every method
// may be called concurrently.
//
// A batch goes to every copy, and is acknowledged and shown once all have settled it. When one fails, appends wait until
// the store has committed that copy's removal, so copies that the catalog calls in sync never hold different records at
// one offset.
//
// In a cluster a partition is also a replica (replica.go), which leads or follows by Kafka's protocol.
package partition

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"kedge/config"
	"kedge/store/disk"
	"kedge/store/log"
)

var (
	// ErrFencedEpoch says that the client's leader epoch is older than the partition's.
	ErrFencedEpoch = errors.New("the leader epoch is out of date")
	// ErrUnknownEpoch says that the client's leader epoch is newer than the partition's.
	ErrUnknownEpoch = errors.New("the leader epoch is not known yet")

	errNoCopy = fmt.Errorf("%w: the partition has no copy on a working disk", disk.ErrOffline)
)

// NoEpoch stands for a leader epoch that is unknown, or that should not be checked.
const NoEpoch = -1

// Name says which partition is meant.
type Name struct {
	Topic   string
	TopicID disk.ID
	Index   int32
}

// Dir is the name of each copy's directory.
func (n Name) Dir() string { return log.DirName(n.Topic, n.Index) }

// Terms are what the catalog says of a partition, apart from its copies.
type Terms struct {
	LeaderEpoch int32
	// Ceiling is an offset that appends stay below, so that another disk can go on above it if this one is lost.
	Ceiling int64
	// Deleted is the offset before which a client has deleted the records.
	Deleted int64
	// Away is the offsets that are on a lost disk.
	Away log.Range
	// PiecesEnd is short of Away's end if a disk with the rest was given up. Whatever is left of that is in the copies.
	PiecesEnd int64
	// Short says that there are fewer copies than min.insync.replicas.
	Short bool
	// KeepTombstones says that a copy which is behind may still have to learn of them.
	KeepTombstones bool
}

// Partition is one partition of a topic. It is offline until it has a copy, and whenever none is on a working disk.
type Partition struct {
	Name
	essential bool
	settings  atomic.Pointer[config.Topic]
	// askStore has the store look at the partition's copies and ceiling. It does not block.
	askStore func()
	replica  *replica // nil on a box that runs alone
	// forwarded is the offset before which every uplink has sent the records.
	forwarded atomic.Int64

	writing writeLock // orders appends; taken before mu

	mu         sync.Mutex // guards all below; never held during I/O; taken before a log's own
	arranged   sync.Cond  // appends that wait for a failed copy's removal
	copies     []*log.Log // replaced, never changed, and only under both locks
	uneven     bool       // a copy has missed a batch
	closed     bool
	terms      Terms
	pieces     []Piece
	served     bool // it has had a copy since the broker started, so the three below are true
	start      int64
	high       disk.Point
	end        int64
	enrolments enrolments
	waiters    waiters
	watchers   map[*Watcher]struct{}
}

// New returns a partition with no copies. An essential one may use a full disk's reserve.
func New(name Name, settings config.Topic, essential bool, askStore func()) *Partition {
	p := &Partition{Name: name, essential: essential, askStore: askStore}
	p.arranged.L = &p.mu
	p.settings.Store(&settings)
	return p
}

// Settings must not be changed by the caller.
func (p *Partition) Settings() *config.Topic { return p.settings.Load() }

// SetSettings applies to the appends that begin after it.
func (p *Partition) SetSettings(settings config.Topic) { p.settings.Store(&settings) }

// LogOptions are for making or opening one of the partition's copies.
func (p *Partition) LogOptions(generation int32) log.Options {
	return log.Options{
		Key:       disk.Key{Topic: p.TopicID, Partition: p.Index, Generation: generation},
		Name:      p.Dir(),
		Settings:  &p.settings,
		Essential: p.essential,
		OnSettle:  p.onSettle,
	}
}

// Terms returns the partition's terms.
func (p *Partition) Terms() Terms {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.termsNow()
}

// Err is nil while the partition can be served.
func (p *Partition) Err() error { return p.Check(NoEpoch) }

// Check is Err for a client that says which leader epoch it believes in.
func (p *Partition) Check(leaderEpoch int32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch err, current := p.err(), p.termsNow().LeaderEpoch; {
	case err != nil, leaderEpoch == NoEpoch:
		return err
	case leaderEpoch < current:
		return ErrFencedEpoch
	case leaderEpoch > current:
		return ErrUnknownEpoch
	}
	return nil
}

func (p *Partition) err() error {
	if p.replica != nil && !p.replica.leading && !p.closed {
		return ErrNotLeader
	}
	return p.copyErr()
}

// copyErr is err for the work that a follower does too.
func (p *Partition) copyErr() error {
	if p.closed {
		return log.ErrClosed
	}
	if !slices.ContainsFunc(p.copies, working) {
		return errNoCopy
	}
	return nil
}

func working(l *log.Log) bool { return l.Disk().Err() == nil }
func failed(l *log.Log) bool  { return !working(l) }

// Close refuses whatever waits for the partition, and all that comes later. It leaves the copies to their owner.
func (p *Partition) Close() {
	p.change(func() { p.closed = true })
}

// change runs edit under mu, and then tells everyone who waits.
func (p *Partition) change(edit func()) {
	p.update(func() {
		edit()
		p.notify()
		p.arranged.Broadcast()
	})
}

// update runs edit under mu, and then settles what it can.
func (p *Partition) update(edit func()) {
	var wakes disk.Wakes
	defer wakes.Run()
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.advance(&wakes)
}

// termsNow lays the cluster's say over the catalog's. It needs mu.
func (p *Partition) termsNow() Terms {
	terms := p.terms
	if r := p.replica; r != nil {
		terms.LeaderEpoch, terms.Ceiling, terms.Deleted, terms.Short = r.role.Epoch, math.MaxInt64, r.role.Deleted, r.short()
		terms.KeepTombstones = terms.KeepTombstones || !r.role.Active || len(r.role.ISR) < len(r.role.Replicas)
	}
	return terms
}

// Lineage changes whenever records that were read for another copy may have ceased to be the partition's.
func (p *Partition) Lineage(localEpoch int32) int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lineage(localEpoch)
}

func (p *Partition) lineage(localEpoch int32) int32 {
	if p.replica != nil {
		return localEpoch + p.replica.cuts
	}
	return localEpoch
}

// Idle reports whether no append is waiting for its answer.
func (p *Partition) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiters.empty() && (p.replica == nil || !p.replica.leading || p.replica.own.empty())
}
