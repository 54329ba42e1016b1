package catalog

import (
	"slices"

	"kedge/store/disk"
)

// Ballot is what a box keeps of its cluster's Raft log. It is in the catalog so that it too outlives any one disk.
type Ballot struct {
	Node  int32  `json:"node"`
	Voter uint64 `json:"voter"`
	// Founding is the cluster's, or zero until the box has joined one.
	Founding disk.ID `json:"founding,omitzero"`
	// The rest is in Raft's own encoding. Entries follow Snapshot.
	HardState []byte   `json:"hard_state,omitempty"`
	Snapshot  []byte   `json:"snapshot,omitempty"`
	Entries   [][]byte `json:"entries,omitempty"`
}

// Joined reports whether the box has ever been a member of a cluster.
func (b Ballot) Joined() bool { return b.Founding != disk.ID{} }

// BallotChange is a step from one Ballot to the next.
type BallotChange struct {
	// Replace is a whole one. Without it, Entries take the place of all but the first Keep.
	Replace   *Ballot  `json:"replace,omitempty"`
	HardState []byte   `json:"hard_state,omitempty"`
	Keep      int      `json:"keep,omitzero"`
	Entries   [][]byte `json:"entries,omitempty"`
}

func (s *State) changeBallot(change *BallotChange) {
	if change.Replace == nil {
		s.Ballot.HardState, s.Ballot.Entries = change.HardState, append(s.Ballot.Entries[:change.Keep], change.Entries...)
		return
	}
	if change.Replace.Voter != s.Ballot.Voter {
		s.Doubts = nil
	}
	s.Ballot = *change.Replace
}

// doubts returns the missing disks of a box that has found half or fewer of those which it last wrote to. They may have gone
// on without the others, and so hold a later vote.
func (s *State) doubts(found []*Found) (missing []disk.ID) {
	var current int
	for id, entry := range s.Disks {
		if entry.Absent || entry.Retired {
			continue
		}
		if current++; !slices.ContainsFunc(found, func(f *Found) bool { return f.disk.Identity.Disk == id }) {
			missing = append(missing, id)
		}
	}
	if !s.Ballot.Joined() || 2*len(missing) < current {
		return nil
	}
	return missing
}

// settleDoubts clears the disks that have come back. One that did go on leaves a doubt that only a new Voter ends.
func (s *State) settleDoubts(change Change) {
	for i, id := range s.Doubts {
		if slices.Contains(change.Forked, id) {
			s.Doubts[i] = disk.ID{}
		}
	}
	s.Doubts = slices.DeleteFunc(s.Doubts, func(id disk.ID) bool {
		entry, changed := change.Disks[id]
		return changed && !entry.Absent
	})
}
