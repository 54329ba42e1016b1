package cluster

import (
	"go.etcd.io/raft/v3/raftpb"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
)

// open starts Raft on what the catalog has.
func (q *quorum) open() error {
	kept, doubtful := q.Store.Ballot()
	switch {
	case doubtful:
		q.Logger.Warn("a missing disk may hold a later vote; this box waits for the disk, or for the others to take it in afresh")
		q.ballot = emptyBallot(newVoter(q.self), kept.Founding)
		q.unsaved = true
	case kept.Founding != disk.ID{}:
		q.ballot = loadBallot(kept)
	case !q.blank:
		return q.found(q.Store.Found)
	default:
		// The cluster may already have seated this voter, and would miss it.
		if kept.Voter == 0 || kept.Node != q.self {
			kept = catalog.Ballot{Node: q.self, Voter: newVoter(q.self)}
			if err := q.Store.KeepBallot(catalog.BallotChange{Replace: &kept}); err != nil {
				return err
			}
		}
		q.ballot = loadBallot(kept)
		q.Logger.Info("waiting for the other boxes of the cluster")
	}
	return q.start()
}

// found makes the box the one voter of a new cluster.
func (q *quorum) found(first func(voter uint64) *control.State) error {
	voter, index := newVoter(q.self), q.applied+1
	state := first(voter)
	kept := catalog.Ballot{
		Node: q.self, Voter: voter, Founding: state.Founding, HardState: encode(&raftpb.HardState{Term: new(uint64(1)), Commit: &index}),
		Snapshot: encode(snapshotOf(machine{State: state}, &raftpb.ConfState{Voters: []uint64{voter}}, index, 1)),
	}
	if err := q.Store.KeepBallot(catalog.BallotChange{Replace: &kept}); err != nil {
		return err
	}
	q.Logger.Info("founded a cluster", "topics", len(state.Topics))
	q.ballot = loadBallot(kept)
	return q.start()
}

// reconsiderBallot is for a box that has no log: it may be the one to found the cluster, or its own log may be back.
func (q *quorum) reconsiderBallot() {
	var err error
	if q.founding == (disk.ID{}) && q.shouldFound() {
		err = q.found(q.Store.Found)
	} else if q.unsaved {
		if _, doubtful := q.Store.Ballot(); !doubtful {
			err = q.open()
		}
	}
	if err != nil {
		q.Logger.Error("cannot record the cluster's log", "error", err)
	}
}

// shouldFound holds for the first broker, once every box has said that it is blank too.
func (n *Node) shouldFound() bool {
	for node := range n.settings.Voters {
		if c := n.contact(node); node != n.self && (!c.current() || c.Founding != disk.ID{} || !c.Blank || c.Broker && node < n.self) {
			return false
		}
	}
	return n.settings.Broker
}

// forget has the box come back as a new voter.
func (q *quorum) forget() {
	q.ballot = emptyBallot(newVoter(q.self), q.founding)
	if q.insist(catalog.BallotChange{Replace: q.whole(nil, nil)}) {
		must(q.start())
	}
}
