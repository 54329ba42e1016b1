package uplink

import (
	"cmp"
	"slices"

	"kedge/store/batch"
	"kedge/store/log"
)

// aborts has each producer's aborted transactions, in order. A transaction ends at its LastOffset or its marker.
type aborts map[int64][]log.Aborted

func newAborts(all []log.Aborted) aborts {
	slices.SortFunc(all, func(a, b log.Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return group(all, func(a log.Aborted) (int64, log.Aborted) { return a.ProducerID, a })
}

// covers must be shown the batches in order.
func (as aborts) covers(b batch.Batch) bool {
	left := as[b.ProducerID()]
	if !b.Transactional() || left == nil {
		return false
	}
	for len(left) > 0 && left[0].LastOffset < b.BaseOffset() {
		left = left[1:]
	}
	covered := len(left) > 0 && left[0].FirstOffset <= b.LastOffset()
	if covered && b.Aborts() {
		left = left[1:]
	}
	as[b.ProducerID()] = left
	return covered
}
