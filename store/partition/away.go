package partition

import (
	"math"
	"slices"

	"kedge/store/disk"
	"kedge/store/log"
)

// Piece is the part of a partition, up to End, that was on a disk when it was lost.
type Piece struct {
	End int64
	Log *log.Log // nil while the disk is still away
}

// SetPieces says where the offsets that are Away can be read until they are joined with the rest. The pieces are in the
// order of their offsets.
func (p *Partition) SetPieces(pieces []Piece) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pieces = pieces
}

func (r *reading) isPiece(l *log.Log) bool {
	return slices.ContainsFunc(r.pieces, func(piece Piece) bool { return piece.Log == l })
}

// beforeJump readies a copy that is catching up to go on at an offset, which may be past its end.
func (r *reading) beforeJump(target *log.Log, to int64) error {
	if len(r.pieces) > 0 && target.Extent().End.Offset == 0 && r.pieces[0].End < to {
		// Were it to start any later, the pieces would seem to have expired.
		return target.SkipTo(r.pieces[0].End)
	}
	if givenUpTo := min(to, r.away.To); givenUpTo > r.piecesEnd && r.isPiece(target) {
		return target.AbortOpen(givenUpTo)
	}
	return nil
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
