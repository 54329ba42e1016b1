package store

import (
	"errors"

	"kedge/store/catalog"
	"kedge/store/control"
)

// producerIDBlock is how many producer ids one commit to the catalog reserves.
const producerIDBlock = 1000

// NewProducerID returns an id that was never given out before and never will be again.
func (s *Store) NewProducerID() (int64, error) {
	s.producerIDs.Lock()
	defer s.producerIDs.Unlock()
	if s.nextProducerID == s.lastProducerID {
		first, err := s.leaseProducerIDs()
		if err != nil {
			return 0, err
		}
		s.nextProducerID, s.lastProducerID = first, first+producerIDBlock
	}
	s.nextProducerID++
	return s.nextProducerID - 1, nil
}

func (s *Store) leaseProducerIDs() (first int64, err error) {
	if s.member == nil {
		s.changing.Lock()
		defer s.changing.Unlock()
		first = s.catalog.NextProducerID
		return first, s.catalog.Commit(catalog.Change{NextProducerID: first + producerIDBlock})
	}
	ctx, cancel := s.patience()
	defer cancel()
	for err = control.ErrStale; errors.Is(err, control.ErrStale); {
		first = s.View().NextProducerID
		err = s.member.peers.Propose(ctx, control.Command{Lease: &control.Lease{From: first, To: first + producerIDBlock}})
	}
	return first, err
}
