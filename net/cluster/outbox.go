package cluster

import (
	"context"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

const (
	outboxSize = 256
	// snapshotSessions is how long a snapshot may take to send.
	snapshotSessions = 15
)

// send never waits. Raft repeats what is lost.
func (q *quorum) send(m *raftpb.Message) {
	q.mu.Lock()
	p := q.meet(nodeOf(m.GetTo()))
	q.mu.Unlock()
	if p != nil {
		select {
		case p.outbox <- m:
			return
		default:
		}
	}
	q.noteDelivery([]*raftpb.Message{m}, errNoAddress)
}

func (q *quorum) noteDelivery(messages []*raftpb.Message, err error) {
	for _, m := range messages {
		status := raft.SnapshotFinish
		if err != nil {
			status = raft.SnapshotFailure
			q.raft.ReportUnreachable(m.GetTo())
		}
		if m.GetType() == raftpb.MsgSnap {
			q.raft.ReportSnapshot(m.GetTo(), status)
		}
	}
}

func (n *Node) keepSending(ctx context.Context, p *peer) {
	for {
		var messages []*raftpb.Message
		select {
		case <-ctx.Done():
			return
		case m := <-p.outbox:
			messages = append(messages, m)
		}
		for range len(p.outbox) {
			messages = append(messages, <-p.outbox)
		}
		patience := n.settings.SessionTimeout
		var encoded [][]byte
		var snapshot bool
		for _, m := range messages {
			if encoded = append(encoded, encode(m)); m.GetType() == raftpb.MsgSnap {
				patience, snapshot = snapshotSessions*n.settings.SessionTimeout, true
			}
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		release := context.CancelFunc(func() {})
		if snapshot {
			attempt, release = n.whileAnswering(attempt, p.node)
		}
		_, err := call[struct{}](attempt, n, p.node, raftMethod, encoded)
		release()
		cancel()
		if err != nil || snapshot {
			n.post(ctx, func(q *quorum) { q.noteDelivery(messages, err) })
		}
	}
}
