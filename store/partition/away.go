package partition

import (
	"math"

	"kedge/store/disk"
	"kedge/store/log"
)

// Piece is the part of a partition, up to End, that was on a disk when it was lost.
type Piece struct {
	End int64
	Log *log.Log // nil while the disk is still away
	// GivenUp says that its disk was retired, so that readers pass over it.
	GivenUp bool
}

// SetPieces says where the offsets that are Away can be read until they are joined with the rest. The pieces are in the
// order of their offsets.
func (p *Partition) SetPieces(pieces []Piece) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pieces = pieces
}

// pastGivenUp returns the first offset, from a given one on, that is in no piece that was given up.
func (r *reading) pastGivenUp(offset int64) int64 {
	for _, piece := range r.pieces {
		if offset < piece.End {
			if !piece.GivenUp {
				break
			}
			offset = piece.End
		}
	}
	return offset
}

func (r *reading) readAway(q log.Query, committed bool, records *Records) (err error) {
	for _, piece := range r.pieces {
		if q.Offset >= piece.End {
			continue
		}
		if piece.Log == nil {
			break
		}
		// The outcome of a transaction that was open at the loss is in a later piece.
		if q.UpTo, q.Before = (disk.Point{Offset: math.MaxInt64}), piece.End; committed {
			q.Before = piece.Log.Stable(piece.End)
		}
		if q.Offset >= q.Before {
			break
		}
		if records.Records, err = piece.Log.Read(q); err == nil {
			err = records.complete(piece.Log, q, committed)
		}
		return err
	}
	return ErrAway
}
