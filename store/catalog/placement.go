package catalog

import (
	"math"
	"slices"

	"kedge/store/disk"
)

// Role is what a copy is to its partition.
type Role string

const (
	// InSync copies hold every acknowledged record, from where the copies that are Away end.
	InSync Role = ""
	// Behind copies hold the partition's records before their End, if they hold them at all. They are new, or they missed
	// appends.
	Behind Role = "behind"
	// Away copies were in sync when their disks were lost, and the partition went on elsewhere from their End.
	Away Role = "away"
)

// Copy is a partition's log on one disk. A disk has at most one of each partition.
type Copy struct {
	Disk       disk.ID `json:"disk"`
	Generation int32   `json:"generation,omitzero"`
	Role       Role    `json:"role,omitzero"`
	// From is the first offset that only this copy has, if it is Away.
	From int64 `json:"from,omitzero"`
	End  int64 `json:"end,omitzero"`
	// Next is where the piece after it ended, if it is Away and that one was given up.
	Next int64 `json:"next,omitzero"`
	// Piece is the leader epoch in which it was lost, if it is Away. Copies of one piece hold the same records.
	Piece int32 `json:"piece,omitzero"`
	// Replaces names the disk whose copy is dropped when this one has caught up.
	Replaces disk.ID `json:"replaces,omitzero"`
	// Forked says that what it holds past End may be another history's acknowledged records.
	Forked bool `json:"forked,omitzero"`
}

// Shared returns the offset to which a copy that is not in sync will be rewound. Of any other, nothing is dropped.
func (c Copy) Shared() int64 {
	if c.Role == InSync || c.Forked {
		return math.MaxInt64
	}
	return c.End
}

// Reach returns the offset at which the next piece begins, after a copy that is Away.
func (c Copy) Reach() int64 { return max(c.End, c.Next) }

// Partition says where a partition lives. Its methods are the steps by which that changes, and are for a Clone.
type Partition struct {
	Copies      []Copy `json:"copies"`
	LeaderEpoch int32  `json:"epoch"`
	// Ceiling is above every offset given out.
	Ceiling int64 `json:"ceiling"`
	// Deleted is the offset before which a client has deleted the records, which a copy that was away may still have.
	Deleted int64 `json:"deleted,omitzero"`
	// Generation is the last one given to a copy.
	Generation int32 `json:"generation,omitzero"`
}

// Clone returns an entry that can be changed.
func (p Partition) Clone() Partition {
	p.Copies = slices.Clone(p.Copies)
	return p
}

// Equal reports whether two entries say the same.
func (p Partition) Equal(other Partition) bool {
	return p.LeaderEpoch == other.LeaderEpoch && p.Ceiling == other.Ceiling && p.Deleted == other.Deleted && slices.Equal(p.Copies, other.Copies)
}

// On returns the copy on a disk, or nil.
func (p Partition) On(id disk.ID) *Copy {
	if i := slices.IndexFunc(p.Copies, func(c Copy) bool { return c.Disk == id }); i >= 0 {
		return &p.Copies[i]
	}
	return nil
}

// Count returns how many copies have a role.
func (p Partition) Count(role Role) (n int) {
	for _, c := range p.Copies {
		if c.Role == role {
			n++
		}
	}
	return n
}

// AwayRange returns the offsets that only copies which are Away may hold.
func (p Partition) AwayRange() (from, to int64) {
	first := true
	for _, c := range p.Copies {
		if c.Role != Away {
			continue
		}
		if first {
			from, first = c.From, false
		}
		from, to = min(from, c.From), max(to, c.Reach())
	}
	return from, to
}

// OwnFrom returns the From of a copy that is Away, less the offsets of the pieces before it.
func (p Partition) OwnFrom(c Copy) int64 {
	for _, earlier := range p.Copies {
		if earlier.Role == Away && earlier.Piece < c.Piece {
			c.From = max(c.From, earlier.End)
		}
	}
	return c.From
}

// PiecesEnd returns the End of the copies that went Away last.
func (p Partition) PiecesEnd() (end int64) {
	for _, c := range p.Copies {
		if c.Role == Away {
			end = max(end, c.End)
		}
	}
	return end
}

// LastPiece returns the Piece of the copies that went Away last.
func (p Partition) LastPiece() (piece int32) {
	for _, c := range p.Copies {
		piece = max(piece, c.Piece)
	}
	return piece
}

// Add starts an empty copy.
func (p *Partition) Add(on, replaces disk.ID) {
	p.Generation++
	p.Copies = append(p.Copies, Copy{Disk: on, Generation: p.Generation, Role: Behind, Replaces: replaces})
}

// Drop removes the copies for which gone is true.
func (p *Partition) Drop(gone func(Copy) bool) {
	var pieces []Copy
	p.Copies = slices.DeleteFunc(p.Copies, func(c Copy) bool {
		if !gone(c) {
			return false
		}
		if c.Role == Away {
			pieces = append(pieces, c)
		}
		return true
	})
	for _, c := range pieces {
		p.bridge(c)
	}
}

// bridge has the piece before one that is given up reach over its offsets. A gap would look like expiry, and cost that piece too.
func (p *Partition) bridge(gone Copy) {
	before := int32(-1)
	for _, c := range p.Copies {
		if c.Role == Away && c.Piece <= gone.Piece {
			before = max(before, c.Piece)
		}
	}
	for i, c := range p.Copies {
		if c.Role == Away && c.Piece == before && before < gone.Piece {
			p.Copies[i].Next = max(c.Next, gone.Reach())
		}
	}
}

// Admit makes a copy in sync that has caught up. One that was Away then holds all that the copies which stood in for it
// do, and more, so they go.
func (p *Partition) Admit(on disk.ID) {
	admitted := *p.On(on)
	p.Drop(func(c Copy) bool { return c.Role == InSync && (admitted.Role == Away || c.Disk == admitted.Replaces) })
	if admitted.Role == Away {
		for i, c := range p.Copies {
			if c.Role == Away && c.Piece == admitted.Piece {
				p.Copies[i].Role, p.Copies[i].From, p.Copies[i].Next, p.Copies[i].Piece = Behind, 0, 0, 0
				if c.Forked {
					p.Copies[i].End = 0 // it may have another history's records among the piece's offsets
				}
			} else if c.Role == Behind && c.End >= admitted.End {
				// It was a copy of the stand-ins, and lacks the beginning.
				p.Copies[i].End = 0
			}
		}
		if admitted.Next > admitted.End {
			p.bridge(admitted) // what was given up may have ended the transactions of earlier pieces too
		}
		// What is being copied from the stand-ins must start again too.
		p.LeaderEpoch++
	}
	*p.On(on) = Copy{Disk: on, Generation: admitted.Generation}
}

// FailOver has a copy take appends from end on, in place of the ones in sync, which alone have the offsets from from.
func (p *Partition) FailOver(to disk.ID, from, end int64) {
	for i, c := range p.Copies {
		if c.Role == InSync {
			p.Copies[i] = Copy{Disk: c.Disk, Generation: c.Generation, Role: Away, From: from, End: end, Piece: p.LeaderEpoch}
		} else {
			// From end on the offsets are given out anew.
			p.Copies[i].End = min(c.End, end)
		}
	}
	*p.On(to) = Copy{Disk: to, Generation: p.On(to).Generation}
	p.bridge(Copy{End: end, Piece: p.LeaderEpoch}) // if no copy was in sync, none has these
	p.LeaderEpoch++
}
