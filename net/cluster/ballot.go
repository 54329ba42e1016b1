package cluster

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
)

// The log is replaced by a snapshot once it has this many entries or bytes.
const (
	maxEntries    = 512
	maxEntryBytes = 1 << 20
)

// A ballot is the Raft log and what it has come to. It implements raft.Storage.
type ballot struct {
	*raft.MemoryStorage
	machine
	voter    uint64
	founding disk.ID
	hard     *raftpb.HardState
	conf     *raftpb.ConfState // nil until the box has joined
	applied  uint64
	// The entries begin after the index base, and take bytes.
	base  uint64
	bytes int
	// unsaved says that the catalog still has an earlier voter's ballot, which is kept until the cluster takes this one.
	unsaved bool
}

// A voter's id has its box's in the upper half.
func newVoter(node int32) uint64 { return uint64(node)<<32 + 1 + rand.Uint64N(math.MaxUint32) }
func nodeOf(voter uint64) int32  { return int32(voter >> 32) }

func emptyBallot(voter uint64, founding disk.ID) ballot {
	return ballot{MemoryStorage: raft.NewMemoryStorage(), State: new(control.State), voter: voter, founding: founding, hard: new(raftpb.HardState)}
}

func loadBallot(kept catalog.Ballot) ballot {
	b := emptyBallot(kept.Voter, kept.Founding)
	if kept.Snapshot != nil {
		snapshot := new(raftpb.Snapshot)
		must(proto.Unmarshal(kept.Snapshot, snapshot))
		b.restore(snapshot)
	}
	entries := make([]*raftpb.Entry, len(kept.Entries))
	for i, data := range kept.Entries {
		entries[i], b.bytes = new(raftpb.Entry), b.bytes+len(data)
		must(proto.Unmarshal(data, entries[i]))
	}
	must(b.Append(entries))
	must(proto.Unmarshal(kept.HardState, b.hard))
	must(b.SetHardState(b.hard))
	return b
}

func (b *ballot) restore(snapshot *raftpb.Snapshot) {
	b.machine = machine{}
	must(json.Unmarshal(snapshot.GetData(), &b.machine))
	must(b.ApplySnapshot(snapshot))
	meta := snapshot.GetMetadata()
	b.founding, b.conf, b.applied, b.base, b.bytes = b.State.Founding, meta.GetConfState(), meta.GetIndex(), meta.GetIndex(), 0
}

// Snapshot is always of the present, since a new voter refuses one that does not list it.
func (b *ballot) Snapshot() (*raftpb.Snapshot, error) {
	term, err := b.Term(b.applied)
	return snapshotOf(b.machine, b.conf, b.applied, term), err
}

func snapshotOf(m machine, conf *raftpb.ConfState, index, term uint64) *raftpb.Snapshot {
	data, err := json.Marshal(m)
	must(err)
	return &raftpb.Snapshot{Data: data, Metadata: &raftpb.SnapshotMetadata{ConfState: conf, Index: &index, Term: &term}}
}

func encode(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	must(err)
	return data
}

func encodeEach(entries []*raftpb.Entry) (encoded [][]byte) {
	for _, entry := range entries {
		encoded = append(encoded, encode(entry))
	}
	return encoded
}

// unapplied returns the entries past what has been applied.
func (b *ballot) unapplied() []*raftpb.Entry {
	last, _ := b.LastIndex() // it cannot fail in memory
	if last <= b.applied {
		return nil
	}
	entries, err := b.Entries(b.applied+1, last+1, math.MaxUint64)
	must(err)
	return entries
}

func (q *quorum) whole(snapshot *raftpb.Snapshot, entries []*raftpb.Entry) *catalog.Ballot {
	kept := &catalog.Ballot{Node: q.self, Voter: q.voter, Founding: q.founding, HardState: encode(q.hard), Entries: encodeEach(entries)}
	if snapshot != nil {
		kept.Snapshot = encode(snapshot)
	}
	return kept
}

// keep makes durable what Raft is about to vouch for. It reports false if the node has been closed.
func (q *quorum) keep(ready raft.Ready) bool {
	if !raft.IsEmptyHardState(ready.HardState) {
		q.hard = ready.HardState
	}
	change := catalog.BallotChange{HardState: encode(q.hard), Entries: encodeEach(ready.Entries)}
	last, _ := q.LastIndex() // it cannot fail in memory
	switch {
	case !raft.IsEmptySnap(ready.Snapshot):
		q.restore(ready.Snapshot)
		change = catalog.BallotChange{Replace: q.whole(ready.Snapshot, ready.Entries)}
	case !ready.MustSync:
		return true
	case q.unsaved:
		change = catalog.BallotChange{Replace: q.whole(nil, ready.Entries)}
	case len(ready.Entries) > 0:
		change.Keep = int(ready.Entries[0].GetIndex() - q.base - 1)
	default:
		change.Keep = int(last - q.base)
	}
	for _, entry := range ready.Entries {
		q.bytes += len(entry.GetData())
	}
	must(q.Append(ready.Entries))
	q.unsaved = false
	return q.insist(change)
}

// compact reports false if the node has been closed.
func (q *quorum) compact() bool {
	if q.applied == q.base || q.applied-q.base < maxEntries && q.bytes < maxEntryBytes {
		return true
	}
	snapshot, err := q.Snapshot()
	must(err)
	rest := slices.Clone(q.unapplied())
	must(q.Compact(q.applied))
	q.base, q.bytes = q.applied, 0
	return q.insist(catalog.BallotChange{Replace: q.whole(snapshot, rest)})
}

// insist stops the voter for as long as no disk works. It reports false if the node has been closed.
func (q *quorum) insist(change catalog.BallotChange) bool {
	for {
		err := q.Store.KeepBallot(change)
		if err == nil {
			return true
		}
		q.Logger.Error("cannot record the cluster's log", "error", err)
		if !sleep(q.running, q.settings.SessionTimeout/2, nil) {
			return false
		}
	}
}
