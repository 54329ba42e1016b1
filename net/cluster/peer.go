package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"kedge/store/disk"
)

const (
	// A box is given up after this many pings in a row have failed, and a session has passed. Counting them keeps a box
	// that was itself paused from blaming the others.
	missesToGiveUp = 3
	// A closed port leaves less doubt.
	refusalsToGiveUp = 2
)

// A greeting is what a box says of itself in a ping, and in the answer to one.
type greeting struct {
	Address  string  `json:"address"`
	Founding disk.ID `json:"founding,omitzero"`
	Voter    uint64  `json:"voter"`
	Run      disk.ID `json:"run"`
	Blank    bool    `json:"blank,omitzero"`
	Broker   bool    `json:"broker,omitzero"`
	// Stuck says that it cannot serve, though it answers: its own calls reach no majority, or it has been waiting for its
	// disks for so long that it may not know what it leads.
	Stuck   bool          `json:"stuck,omitzero"`
	Age     time.Duration `json:"age"`
	Applied uint64        `json:"applied"`
}

// A contact is what pinging a box has shown.
type contact struct {
	greeting // the last
	heardAt  time.Time
	err      error // of the last ping

	// The process that the cluster has registered last answered at aliveAt, and has missed pings since.
	judged           disk.ID
	aliveAt          time.Time
	misses, refusals int
}

func (c contact) answers(within time.Duration) bool { return time.Since(c.heardAt) < within }
func (c contact) current() bool                     { return c.err == nil && !c.heardAt.IsZero() }

func (c contact) givenUp(session time.Duration) bool {
	return c.refusals >= refusalsToGiveUp || c.misses >= missesToGiveUp && time.Since(c.aliveAt) > session
}

// A peer is another box.
type peer struct {
	node   int32
	outbox chan *raftpb.Message
	wake   chan struct{} // holds a token when it is worth pinging at once
	end    context.CancelFunc

	// The rest is guarded by the node's mu.
	contact contact
	address string // that is being tried
	claimed string // that it last said it has
	// attention ends when the box is given up, and with it what waits for it.
	attention context.Context
	giveUp    context.CancelFunc
}

// meetPeers keeps a peer for each box of the cluster, or of the settings until it has joined one.
func (n *Node) meetPeers() {
	now := n.standing.Load()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !now.joined() {
		for node := range n.settings.Voters {
			n.meet(node)
		}
		return
	}
	for node := range now.state.Boxes {
		n.meet(node)
	}
	maps.DeleteFunc(n.peers, func(node int32, p *peer) bool {
		_, member := now.state.Boxes[node]
		// A box may know of later members than this one does.
		gone := !member && !p.contact.current() && p.contact.misses >= missesToGiveUp
		if gone {
			p.end()
		}
		return gone
	})
}

// meet returns nil for this box, and once the node is closed. It needs mu.
func (n *Node) meet(node int32) *peer {
	if n.peers[node] == nil && node != n.self && n.running.Err() == nil {
		p := &peer{node: node, outbox: make(chan *raftpb.Message, outboxSize), wake: make(chan struct{}, 1)}
		var ctx context.Context
		ctx, p.end = context.WithCancel(n.running)
		p.attention, p.giveUp = context.WithCancel(ctx)
		n.peers[node] = p
		// They end with ctx, and touch nothing that closes.
		go n.keepPinging(ctx, p)
		go n.keepSending(ctx, p)
	}
	return n.peers[node]
}

func (n *Node) contact(node int32) contact {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[node]; p != nil {
		return p.contact
	}
	return contact{}
}

// Address returns where a box is being looked for, or "" if there is no such box.
func (n *Node) Address(node int32) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if node == n.self {
		return n.settings.Voters[node]
	} else if p := n.peers[node]; p != nil {
		return cmp.Or(p.address, n.nextAddress(p))
	}
	return ""
}

// nextAddress goes round all that is known of where a box is, since any of it may be out of date. It needs mu.
func (n *Node) nextAddress(p *peer) string {
	var known []string
	for _, address := range []string{n.standing.Load().state.Boxes[p.node].Address, n.settings.Voters[p.node], p.claimed} {
		if address != "" && !slices.Contains(known, address) {
			known = append(known, address)
		}
	}
	if known == nil {
		return ""
	}
	return known[(slices.Index(known, p.address)+1)%len(known)]
}

// whileAnswering returns a context that also ends when a box is given up.
func (n *Node) whileAnswering(ctx context.Context, node int32) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.peers[node]
	if p == nil {
		cancel()
		return ctx, cancel
	}
	release := context.AfterFunc(p.attention, cancel)
	return ctx, func() {
		release()
		cancel()
	}
}

func (n *Node) greeting() greeting {
	now := n.standing.Load()
	return greeting{
		Address: n.settings.Voters[n.self], Founding: now.founding, Voter: now.voter, Run: n.run, Blank: n.blank, Broker: n.settings.Broker,
		Stuck: time.Since(now.turnedAt) > leaderlessSessions*n.settings.SessionTimeout || !n.hearsMajority(now),
		Age:   n.Store.SharedClock().Now(), Applied: now.applied,
	}
}

// greet answers a ping.
func (n *Node) greet(from int32, theirs greeting) greeting {
	n.mu.Lock()
	if p := n.meet(from); p != nil {
		if p.claimed = theirs.Address; p.contact.Run != theirs.Run {
			nudge(p.wake)
		}
	}
	n.mu.Unlock()
	return n.greeting()
}

func (n *Node) keepPinging(ctx context.Context, p *peer) {
	for again := true; again; again = sleep(ctx, n.beat(), p.wake) {
		registered := n.standing.Load().state.Boxes[p.node].Run
		attempt, cancel := context.WithTimeout(ctx, n.settings.SessionTimeout/2)
		theirs, err := call[greeting](attempt, n, p.node, pingMethod, n.greeting())
		cancel()
		if ctx.Err() != nil {
			return
		}
		// A box that joins has run for no time, and takes the cluster's.
		if err == nil && theirs.Founding != (disk.ID{}) && theirs.Founding == n.standing.Load().founding {
			n.Store.ShareAge(theirs.Age)
		}
		n.notePing(ctx, p, registered, theirs, err)
	}
}

func (n *Node) notePing(ctx context.Context, p *peer, registered disk.ID, theirs greeting, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	c, now := &p.contact, time.Now()
	before := *c
	if c.judged != registered || c.aliveAt.IsZero() {
		c.judged, c.aliveAt, c.misses, c.refusals = registered, now, 0, 0
	}
	if c.err = err; err == nil {
		c.greeting, c.heardAt = theirs, now
	} else {
		p.address = n.nextAddress(p)
	}
	if c.misses++; err == nil && theirs.Run == registered && !theirs.Stuck {
		c.aliveAt, c.misses = now, 0
	}
	if c.refusals++; !errors.Is(err, syscall.ECONNREFUSED) {
		c.refusals = 0
	}
	if err != nil && c.givenUp(n.settings.SessionTimeout) {
		if p.attention.Err() == nil {
			n.Logger.Warn("a box does not answer", "node", p.node, "error", err)
		}
		p.giveUp()
	} else if err == nil && p.attention.Err() != nil {
		n.Logger.Info("a box answers", "node", p.node)
		p.attention, p.giveUp = context.WithCancel(ctx)
	}
	if before.current() != c.current() || before.Run != c.Run || c.misses > 0 {
		nudge(n.toCast)
		nudge(n.toControl)
	}
}
