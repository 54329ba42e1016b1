// Package cluster joins a box to the others. Raft puts the commands of store/control in one order, and partitions follow
// their leaders by Kafka's protocol. A Node's methods may be called concurrently.
//
// The box that leads Raft is the controller: it seats voters, and declares boxes live or not. All else a box says of itself.
// Each loop compares what is with what should be, so a message that is lost is only late.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"kedge/config"
	"kedge/store"
	"kedge/store/control"
	"kedge/store/disk"
)

// All timing follows from broker.session.timeout.ms.
const (
	// beatsPerSession is how often boxes ping each other, and look over their partitions.
	beatsPerSession = 10
	// A box that has known no controller for this many sessions is cut off. An election takes less than one.
	leaderlessSessions = 3
)

// Network reaches the other boxes: a Wire, or a simulation.
type Network interface {
	// Call has the Node at an address Answer.
	Call(ctx context.Context, address, method string, request []byte) ([]byte, error)
	// Dial has it ServeFollower.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Options are what a node needs.
type Options struct {
	Store   *store.Store
	Network Network
	Logger  *slog.Logger
	// Endpoints are where clients reach this box.
	Endpoints map[string]control.Endpoint
}

// Node is a box's part in a cluster.
type Node struct {
	Options
	settings config.Cluster
	self     int32
	run      disk.ID
	blank    bool // clients had left nothing on it when it started

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	inbox      chan func(*quorum) // for the goroutine that owns Raft
	standing   atomic.Pointer[standing]
	adopted    progress
	leaving    atomic.Bool
	toldMisfit sync.Once
	// Each holds a token when its loop has something to look at.
	toAdopt, toCast, toReport, toControl chan struct{}

	mu    sync.Mutex // guards peers
	peers map[int32]*peer

	following following
}

// Start runs a node until Close, which must come before the store's.
func Start(options Options) (*Node, error) {
	settings := options.Store.Settings()
	n := &Node{
		Options: options, settings: settings.Cluster, self: settings.NodeID, blank: options.Store.Blank(),
		inbox: make(chan func(*quorum), inboxSize), peers: make(map[int32]*peer),
		toAdopt: make(chan struct{}, 1), toCast: make(chan struct{}, 1), toReport: make(chan struct{}, 1), toControl: make(chan struct{}, 1),
	}
	n.running, n.stop = context.WithCancel(context.Background())
	n.run = n.Store.Connect(n)
	q := &quorum{Node: n}
	if err := q.open(); err != nil {
		n.stop()
		return nil, err
	}
	n.workers.Go(q.loop)
	n.every(n.toAdopt, n.adopt())
	n.every(n.toCast, n.cast)
	n.every(n.toReport, n.report)
	n.every(n.toControl, n.control())
	return n, nil
}

// Close does not wait for the streams that hang with a disk.
func (n *Node) Close() {
	n.stop()
	n.workers.Wait()
	n.Store.Cast(false, true)
}

func (n *Node) beat() time.Duration { return n.settings.SessionTimeout / beatsPerSession }

// every runs work at once, at each beat, and for each token.
func (n *Node) every(wake <-chan struct{}, work func()) {
	n.workers.Go(func() {
		for work(); sleep(n.running, n.beat(), wake); {
			work()
		}
	})
}

// sleep waits for a time or a token, and reports false if ctx has ended.
func sleep(ctx context.Context, length time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

// nudge leaves a token in a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// adopt returns the work of handing each state to the store.
func (n *Node) adopt() func() {
	var last *control.State
	return func() {
		now := n.standing.Load()
		if now.state != last && now.joined() {
			if err := n.Store.Adopt(now.state); err != nil {
				n.Logger.Error("cannot record what the cluster has decided", "error", err)
				return
			}
			last = now.state
			n.cast()
			n.following.askAgain()
			nudge(n.toReport)
			nudge(n.toControl)
		}
		n.adopted.advance(now.applied)
	}
}

func (n *Node) cast() {
	n.following.planning.Lock()
	defer n.following.planning.Unlock()
	n.meetPeers()
	was := n.Store.InTouch()
	n.Store.Cast(n.inTouch(), n.leaving.Load())
	if is := n.Store.InTouch(); is && !was {
		n.Logger.Info("serving as a member of the cluster", "node", n.self, "cluster", n.Store.ClusterID())
		nudge(n.toReport)
	} else if was && !is && n.running.Err() == nil {
		n.Logger.Warn("cut off from the majority of the cluster; serving no clients until that ends")
	}
	n.planFollowing()
}

// inTouch reports whether Raft has a leader, and a majority answers.
func (n *Node) inTouch() bool {
	now := n.standing.Load()
	return time.Since(now.ledAt) <= leaderlessSessions*n.settings.SessionTimeout && n.hearsMajority(now)
}

func (n *Node) hearsMajority(now *standing) bool {
	var heard int
	for _, voter := range now.voters {
		if voter == now.voter || n.contact(nodeOf(voter)).answers(n.settings.SessionTimeout) {
			heard++
		}
	}
	return 2*heard > len(now.voters)
}

// report registers this process, and from then on tells the cluster what it finds of its replicas.
func (n *Node) report() {
	now := n.standing.Load()
	var command control.Command
	switch box := now.state.Boxes[n.self]; {
	case box.Voter != now.voter:
		return
	case (box.Run != n.run || box.Reseated) && !n.leaving.Load():
		if n.keptOut(now.state) {
			return
		}
		command.Register = n.Store.Registration(now.state)
		command.Register.Endpoints = n.Endpoints
	default:
		findings := n.Store.Findings()
		if findings == nil {
			return
		}
		command.Report = &control.Report{Node: n.self, Run: n.run, Findings: findings}
	}
	n.try(command)
}

// keptOut holds back a new box that was not given the cluster's listeners. No client could reach the partitions that it
// led, and with the default listener it would serve them to anyone on the subnet, with no login.
func (n *Node) keptOut(state *control.State) bool {
	listeners, misfit := state.Misfit(n.self, n.Endpoints)
	if misfit {
		n.toldMisfit.Do(func() {
			n.Logger.Error("not joining the cluster, since this box has none of its listeners", "listeners", listeners, "fix", FixMisfit)
		})
	}
	return misfit
}

// try proposes a command that a loop will think of again if it comes to nothing.
func (n *Node) try(command control.Command) bool {
	ctx, cancel := context.WithTimeout(n.running, n.settings.SessionTimeout)
	defer cancel()
	err := n.Propose(ctx, command)
	if err != nil && !errors.Is(err, control.ErrStale) && !errors.Is(err, store.ErrNoMajority) {
		n.Logger.Warn("the cluster refused a command", "error", err)
	}
	return err == nil
}

// Leave hands the box's partitions and the controller's work to the others, as far as they are there to take them.
func (n *Node) Leave() {
	if !n.Store.InTouch() {
		return
	}
	ctx, cancel := context.WithTimeout(n.running, n.settings.SessionTimeout)
	defer cancel()
	pause := n.beat() / 10
	for n.Controller() == n.self && len(n.standing.Load().voters) > 1 && n.post(ctx, (*quorum).abdicate) && sleep(ctx, pause, nil) {
		continue
	}
	n.leaving.Store(true)
	n.cast()
	ctx, cancel = context.WithTimeout(n.running, n.settings.SessionTimeout/2)
	defer cancel()
	for !n.Store.Idle() && sleep(ctx, pause, nil) {
		continue
	}
	if n.try(control.Command{Presence: &control.Presence{Node: n.self, Run: n.run, Stopping: true}}) {
		n.Spread(n.running)
		n.Logger.Info("handed the partitions over")
	}
}
