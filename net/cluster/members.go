package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kedge/store"
	"kedge/store/control"
	"kedge/store/disk"
)

// operatorSessions is how long an operator's command waits for the cluster.
const operatorSessions = 8

// FixMisfit is what to do about a box that has none of the cluster's listeners.
const FixMisfit = "give it the settings of another box, with a node.id of its own, and restart it"

// Status is the cluster as this box sees it.
type Status struct {
	Node int32 `json:"node"`
	// Joined says that the box has the cluster's state, and InTouch that it serves clients.
	Joined  bool `json:"joined"`
	InTouch bool `json:"in_touch"`
	// Controller is control.Nobody while there is none.
	Controller int32    `json:"controller"`
	Term       uint64   `json:"term"`
	Applied    uint64   `json:"applied"`
	Members    []Member `json:"members"`
	// Lacks has the cluster's listeners, if this box is kept out for having none of them.
	Lacks []string `json:"lacks,omitempty"`
}

// Member is one box of a Status.
type Member struct {
	Node    int32  `json:"node"`
	Address string `json:"address"`
	// Votes says that Raft counts it, Broker that it holds partitions, and Live that the controller finds it running.
	Votes  bool `json:"votes"`
	Broker bool `json:"broker"`
	Live   bool `json:"live"`
	// Applied is how much of the cluster's log it had when it last answered this box, which was at HeardAt.
	Applied uint64    `json:"applied"`
	HeardAt time.Time `json:"heard_at,omitzero"`
	// Problem is why it did not answer the last ping.
	Problem string `json:"problem,omitzero"`
}

// Status never waits.
func (n *Node) Status() Status {
	now := n.standing.Load()
	status := Status{Node: n.self, Joined: now.joined(), InTouch: n.Store.InTouch(), Controller: n.Controller(), Term: now.term, Applied: now.applied}
	if listeners, misfit := now.state.Misfit(n.self, n.Endpoints); misfit {
		status.Lacks = listeners
	}
	nodes := maps.Keys(now.state.Boxes)
	if !now.joined() {
		nodes = maps.Keys(n.settings.Voters)
	}
	for _, node := range slices.Sorted(nodes) {
		box, c := now.state.Boxes[node], n.contact(node)
		m := Member{node, n.Address(node), slices.Contains(now.voters, box.Voter), box.Broker, box.Live, c.Applied, c.heardAt, ""}
		if node == n.self {
			m.Applied, m.HeardAt = now.applied, time.Now()
		} else if c.err != nil {
			m.Problem = c.err.Error()
		}
		status.Members = append(status.Members, m)
	}
	return status
}

// Add has the cluster expect a box, and take it in when it answers.
func (n *Node) Add(ctx context.Context, node int32, address string) error {
	return n.order(ctx, control.Command{AddBox: &control.AddBox{Node: node, Address: address}})
}

// Remove gives up a box. Without force it refuses if that box alone has some records.
func (n *Node) Remove(ctx context.Context, node int32, force bool) error {
	var voters, answering int
	for _, m := range n.Status().Members {
		if m.Node == node || !m.Votes {
			continue
		}
		if voters++; m.Problem == "" {
			answering++
		}
	}
	switch {
	case node == n.self:
		return fmt.Errorf("%w: it is this one; run the command on a box that stays", control.ErrBoxNeeded)
	case !n.Store.InTouch():
		return store.ErrNoMajority
	case 2*answering <= voters:
		return fmt.Errorf("%w: without it, only %d of %d voters would be running", control.ErrBoxNeeded, answering, voters)
	}
	return n.order(ctx, control.Command{RemoveBox: &control.RemoveBox{Node: node, Force: force}})
}

func (n *Node) order(ctx context.Context, command control.Command) error {
	ctx, cancel := context.WithTimeout(ctx, operatorSessions*n.settings.SessionTimeout)
	defer cancel()
	err := n.Propose(ctx, command)
	if err == nil {
		n.Spread(ctx)
	}
	return err
}

// Secede makes this box the only member, for when a majority is gone for good. What the others alone had is given up, and
// they can come back only with empty disks.
func (n *Node) Secede(ctx context.Context) error {
	if n.inTouch() {
		return errors.New("this box is in touch with a majority; remove the others one at a time")
	}
	done := make(chan error, 1)
	if !n.post(ctx, func(q *quorum) { done <- q.secede() }) {
		return store.ErrNoMajority
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *quorum) secede() error {
	kept, _ := q.Store.Ballot()
	b := loadBallot(kept)
	if b.conf == nil || !q.settings.Broker {
		return errors.New("this box has none of the cluster's records to go on with")
	}
	// The catalog may mirror any entry that the box has, so all of them count.
	for _, entry := range b.unapplied() {
		_, _ = b.apply(entry) // a refused command changes nothing
	}
	q.applied = max(q.applied, b.applied+uint64(len(kept.Entries)))
	return q.found(func(voter uint64) *control.State { return b.State.Alone(q.self, voter, disk.NewID()) })
}
