package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"kedge/store/control"
	"kedge/store/disk"
)

const (
	// An election begins after one to two times electionTicks of silence.
	ticksPerSession = 30
	electionTicks   = 10
	heartbeatTicks  = 2

	inboxSize       = 1024
	maxMessageBytes = 1 << 20
	maxInFlight     = 64
)

// A standing is what Raft has come to, for the other goroutines. It never changes.
type standing struct {
	state   *control.State // empty until the box has joined
	applied uint64
	// founding is known before the state, if the box has been a member before.
	founding      disk.ID
	voter, leader uint64
	voters        []uint64
	term          uint64
	// turnedAt is when the loop last ran, and ledAt when it last did so with a leader.
	turnedAt, ledAt time.Time
}

func (s *standing) joined() bool { return s.state.Founding != disk.ID{} }

// A quorum is the box's Raft node. It belongs to one goroutine.
type quorum struct {
	*Node
	ballot
	raft    *raft.RawNode
	waiting map[uint64]chan<- outcome // each has room for its one outcome
	ledAt   time.Time
	// reseatAt is when a change of voters that has had no effect may be proposed again.
	reseatAt time.Time
}

type outcome struct {
	index uint64
	err   error
}

// start runs Raft on the ballot.
func (q *quorum) start() (err error) {
	q.raft, err = raft.NewRawNode(&raft.Config{
		ID: q.voter, Storage: &q.ballot, Applied: q.applied, Logger: raftLogger(q.Logger),
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, MaxSizePerMsg: maxMessageBytes, MaxInflightMsgs: maxInFlight,
		PreVote: true, CheckQuorum: true, StepDownOnRemoval: true,
	})
	if err != nil {
		return err
	}
	q.waiting = make(map[uint64]chan<- outcome)
	q.publish()
	return nil
}

// raftLogger keeps Raft's commentary out of the log. What it cannot go on from is a panic.
func raftLogger(logger *slog.Logger) raft.Logger {
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(logger.Handler(), slog.LevelDebug)}
}

func (q *quorum) loop() {
	ticker := time.NewTicker(q.settings.SessionTimeout / ticksPerSession)
	defer ticker.Stop()
	for {
		for q.raft.HasReady() {
			if !q.handle(q.raft.Ready()) {
				return
			}
		}
		q.publish()
		select {
		case <-q.running.Done():
			return
		case <-ticker.C:
			q.tick()
		case work := <-q.inbox:
			work(q)
		}
		// What has come meanwhile shares a sync.
		for range len(q.inbox) {
			(<-q.inbox)(q)
		}
	}
}

func (q *quorum) tick() {
	q.raft.Tick()
	if q.conf == nil {
		q.reconsiderBallot()
	} else if status := q.raft.BasicStatus(); status.RaftState == raft.StateLeader {
		q.reseat()
	} else if slices.Equal(q.conf.GetVoters(), []uint64{q.voter}) {
		_ = q.raft.Campaign() // the next tick tries again
	}
}

// post has the quorum's goroutine do some work, and reports whether that was accepted in time.
func (n *Node) post(ctx context.Context, work func(*quorum)) bool {
	select {
	case n.inbox <- work:
		return true
	case <-ctx.Done():
	case <-n.running.Done():
	}
	return false
}

// handle reports false if the node has been closed.
func (q *quorum) handle(ready raft.Ready) bool {
	if !q.keep(ready) {
		return false
	}
	for _, m := range ready.Messages {
		q.send(m)
	}
	for _, entry := range ready.CommittedEntries {
		if id, err := q.apply(entry); id != 0 {
			q.settle(id, outcome{entry.GetIndex(), err})
		}
	}
	for _, read := range ready.ReadStates {
		q.settle(binary.BigEndian.Uint64(read.RequestCtx), outcome{index: read.Index})
	}
	q.raft.Advance(ready)
	return q.compact()
}

func (q *quorum) settle(id uint64, o outcome) {
	if waiter := q.waiting[id]; waiter != nil {
		waiter <- o
		delete(q.waiting, id)
	}
}

// apply returns the id and outcome of the entry's proposal, if it has one.
func (q *quorum) apply(entry *raftpb.Entry) (id uint64, err error) {
	// Raft may ask for a snapshot in the midst of a change of voters, and must get the one from before it.
	defer func() { q.applied = entry.GetIndex() }()
	if entry.GetType() == raftpb.EntryConfChange {
		change := new(raftpb.ConfChange)
		must(proto.Unmarshal(entry.GetData(), change))
		q.conf, q.reseatAt = q.raft.ApplyConfChange(change), time.Time{}
		return 0, nil
	}
	id, err = q.machine.apply(entry)
	if errors.Is(err, errors.ErrUnsupported) {
		panic("the cluster has a command that this release does not know; upgrade this box")
	}
	return id, err
}

func (q *quorum) publish() {
	status, before := q.raft.BasicStatus(), q.standing.Load()
	now := &standing{
		state: q.State, applied: q.applied, founding: q.founding, voter: q.voter, leader: status.Lead, voters: q.conf.GetVoters(),
		term: status.GetTerm(), turnedAt: time.Now(),
	}
	if status.Lead != raft.None {
		q.ledAt = now.turnedAt
	}
	now.ledAt = q.ledAt
	q.standing.Store(now)
	if before == nil || before.applied != now.applied {
		nudge(q.toAdopt)
	}
	if before != nil && before.leader != now.leader && now.leader != raft.None {
		q.Logger.Info("the cluster has a controller", "node", nodeOf(now.leader), "term", now.term)
		nudge(q.toCast)
		nudge(q.toControl)
	}
}

// step takes another voter's message.
func (q *quorum) step(m *raftpb.Message) {
	if m.GetTo() != q.voter {
		return
	}
	// A leader tells a voter of no commit past what that has acknowledged.
	if last, _ := q.LastIndex(); m.GetType() == raftpb.MsgHeartbeat && m.GetCommit() > last {
		q.Logger.Error("this box has lost part of the cluster's log, perhaps to an old backup; joining afresh")
		q.forget()
		return
	}
	_ = q.raft.Step(m) // it refuses only what is out of date
}

// reseat moves Raft's voters one step towards those that the state has seated.
func (q *quorum) reseat() {
	if time.Now().Before(q.reseatAt) {
		return
	}
	propose := func(kind raftpb.ConfChangeType, voter uint64) {
		q.reseatAt = time.Now().Add(q.settings.SessionTimeout / 2)
		_ = q.raft.ProposeConfChange(&raftpb.ConfChange{Type: &kind, NodeId: &voter}) // one that is dropped is proposed again
	}
	// Removing comes first, since a voter that is gone counts against the majority.
	for _, voter := range q.conf.GetVoters() {
		if q.State.Boxes[nodeOf(voter)].Voter == voter {
			continue
		}
		if voter == q.voter {
			q.abdicate()
		} else {
			propose(raftpb.ConfChangeRemoveNode, voter)
			return
		}
	}
	for _, box := range q.State.Boxes {
		if box.Voter != 0 && !slices.Contains(q.conf.GetVoters(), box.Voter) {
			propose(raftpb.ConfChangeAddNode, box.Voter)
			return
		}
	}
}

// abdicate asks the voter that is furthest along to take over.
func (q *quorum) abdicate() {
	var heir, furthest uint64
	for voter, progress := range q.raft.Status().Progress {
		if voter != q.voter && progress.Match > furthest && q.State.Boxes[nodeOf(voter)].Live {
			heir, furthest = voter, progress.Match
		}
	}
	if heir != raft.None {
		q.raft.TransferLeader(heir)
	}
}
