package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/partition"
)

// patienceSessions is how many times broker.session.timeout.ms a request waits for the other boxes.
const patienceSessions = 8

// ErrNoMajority says that the cluster did not answer in time. What was asked of it may yet be done.
var ErrNoMajority = errors.New("this box cannot reach a majority of the cluster")

// Peers is the rest of a cluster.
type Peers interface {
	// Propose returns what applying the command came to, once this box has adopted that, or ErrNoMajority.
	Propose(context.Context, control.Command) error
	// CatchUp returns once this box has adopted all that the cluster had decided.
	CatchUp(context.Context) error
	// Spread waits briefly for the live boxes to adopt all that this one has.
	Spread(context.Context)
	// Enrol and Mark call Store.Vouch and Store.Mark on another box.
	Enrol(ctx context.Context, node int32, e Enrolment) (partition.Serial, error)
	Mark(ctx context.Context, node int32, m Marker) error
}

// A member is a store's part in a cluster. The catalog then mirrors the cluster's topics, settings and access, and has
// copies of only those partitions that the box is a replica of.
type member struct {
	run      disk.ID // this process
	peers    Peers
	clock    *disk.Clock
	amending chan struct{} // holds a token while an edit is under way
	view     atomic.Pointer[control.State]
	inTouch  atomic.Bool

	// mirrored is the Edits of the state that the catalog mirrors, if hasMirrored. Both are guarded by changing.
	mirrored    uint64
	hasMirrored bool

	casting sync.Mutex     // guards the rest; never held during I/O
	adopted *control.State // the last that the steward has acted on, and that has this process
	// gone has the partitions whose records were on a disk that is now retired.
	gone   map[*partition.Partition]bool
	leases map[*partition.Partition]partition.Lease // of the broker's own topics, as their coordinators last heard
}

func newMember() *member {
	return &member{run: disk.NewID(), amending: make(chan struct{}, 1), leases: make(map[*partition.Partition]partition.Lease)}
}

// Connect must come before the store of a box in a cluster is used, and returns the id of this process.
func (s *Store) Connect(peers Peers) (run disk.ID) {
	s.member.peers = peers
	return s.member.run
}

// View returns what the cluster has decided, as far as this box knows. It is nil on a box that runs alone, and empty until
// one has joined.
func (s *Store) View() *control.State {
	if s.member == nil {
		return nil
	}
	if view := s.member.view.Load(); view != nil {
		return view
	}
	return new(control.State)
}

// InTouch reports whether what the box knows is current. One that runs alone always is.
func (s *Store) InTouch() bool { return s.member == nil || s.member.inTouch.Load() }

func (s *Store) registered(state *control.State) bool {
	box := state.Boxes[s.settings.NodeID]
	return box.Run == s.member.run && !box.Reseated
}

func (s *Store) patience() (context.Context, context.CancelFunc) {
	return context.WithTimeout(s.running, patienceSessions*s.settings.Cluster.SessionTimeout)
}

// checkMembership refuses settings under which the data would be served wrongly.
func (s *Store) checkMembership() error {
	ballot := s.catalog.Ballot
	joined := ballot.Joined()
	switch {
	case joined && s.member == nil:
		return errors.New("this box is a member of a cluster, and alone would serve stale records; set controller.quorum.voters again")
	case s.member == nil:
		return nil
	case joined && ballot.Node != s.settings.NodeID:
		return fmt.Errorf("node.id is %d, but this data is box %d's; a new box must start with empty disks", s.settings.NodeID, ballot.Node)
	}
	for _, topic := range s.catalog.Topics {
		for i, entry := range topic.Partitions {
			if !s.settings.Cluster.Broker && !joined && !IsInternal(topic.Name) {
				return fmt.Errorf("process.roles lacks broker, but this box holds %s-%d; a box that only votes must start with empty disks", topic.Name, i)
			} else if entry.Count(catalog.Away) > 0 {
				return fmt.Errorf("part of %s-%d is on a lost disk; bring that back or retire it before this box begins a cluster", topic.Name, i)
			}
		}
	}
	return nil
}

// Ballot returns the box's part of the Raft log, and whether a missing disk may hold a later one.
func (s *Store) Ballot() (ballot catalog.Ballot, doubtful bool) {
	s.changing.Lock()
	defer s.changing.Unlock()
	ballot = s.catalog.Ballot
	ballot.Entries = slices.Clone(ballot.Entries)
	return ballot, len(s.catalog.Doubts) > 0
}

// KeepBallot makes a change to it durable.
func (s *Store) KeepBallot(change catalog.BallotChange) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return s.catalog.Commit(catalog.Change{Ballot: &change})
}

// Blank reports whether clients have left nothing on the box, so that it can take a cluster's topics in place of its own.
func (s *Store) Blank() bool {
	s.changing.Lock()
	defer s.changing.Unlock()
	return s.blank()
}

func (s *Store) blank() bool {
	for name := range s.catalog.Topics {
		if !IsInternal(name) {
			return false
		}
	}
	access := s.catalog.Access
	return len(access.Users)+len(access.ACLs)+len(access.Quotas) == 0
}

// Found returns the first state of a cluster that has all that this box has.
func (s *Store) Found(voter uint64) *control.State {
	s.changing.Lock()
	defer s.changing.Unlock()
	self := s.settings.NodeID
	state := &control.State{
		Cluster: s.cluster, Founding: disk.NewID(), Boxes: make(map[int32]control.Box), Topics: make(map[disk.ID]*control.Topic),
		BrokerSettings: maps.Clone(s.catalog.BrokerSettings), Access: s.catalog.Access, NextProducerID: s.catalog.NextProducerID,
		Edits: 1, // zero is the basis of a box that has mirrored nothing
	}
	for node, address := range s.settings.Cluster.Voters {
		state.Boxes[node] = control.Box{Address: address}
	}
	state.Boxes[self] = control.Box{Address: state.Boxes[self].Address, Voter: voter, Broker: true}
	for _, entry := range s.catalog.Topics {
		factor := max(entry.ReplicationFactor, s.Settings().ReplicationFactor)
		if IsInternal(entry.Name) {
			factor = max(factor, internalReplicas)
		}
		topic := &control.Topic{Name: entry.Name, ReplicationFactor: factor, Settings: entry.Settings}
		for _, p := range entry.Partitions {
			only := []int32{self}
			topic.Partitions = append(topic.Partitions, control.Partition{
				Replicas: only, ISR: only, Wanted: int(factor), Leader: self, Epoch: p.LeaderEpoch, Deleted: p.Deleted,
			})
		}
		state.Topics[entry.ID] = topic
	}
	return state
}

// Registration says what this process can vouch for, to a cluster that is in a state.
func (s *Store) Registration(state *control.State) *control.Register {
	s.changing.Lock()
	defer s.changing.Unlock()
	self := s.settings.NodeID
	r := &control.Register{
		Node: self, After: state.Boxes[self].Run, Run: s.member.run, Address: s.settings.Cluster.Voters[self], Broker: s.settings.Cluster.Broker,
		Unsure: state.Boxes[self].Reseated, Holds: make(map[disk.ID][]int32),
	}
	for _, topic := range s.Topics() {
		if topic.Partitions[0].Settings().Cached {
			r.Cached = append(r.Cached, topic.ID)
		}
		for i, entry := range s.catalog.Topics[topic.Name].Partitions {
			if r.Unsure && entry.Count(catalog.InSync) > 0 {
				r.Holds[topic.ID] = append(r.Holds[topic.ID], int32(i))
			}
		}
	}
	return r
}

// Steer gives orders for partitions to a cluster, and returns the outcome of each.
func (s *Store) Steer(orders []control.Order) []error {
	ctx, cancel := s.patience()
	defer cancel()
	results := make([]error, len(orders))
	var valid []control.Order
	err := s.member.peers.CatchUp(ctx)
	for i, order := range orders {
		if results[i] = s.View().Check(order); results[i] == nil {
			valid = append(valid, order)
		}
	}
	if err == nil && valid != nil {
		err = s.decide(ctx, control.Command{Steer: &control.Steer{Orders: valid}})
	}
	for i := range results {
		results[i] = cmp.Or(err, results[i])
	}
	return results
}
