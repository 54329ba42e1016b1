package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"kedge/store/batch"
	"kedge/store/control"
	"kedge/store/log"
	"kedge/store/partition"
	"kedge/store/txn"
)

// TransactionsTopic holds the state of each transactional id.
const TransactionsTopic = "__transaction_state"

// Transactions is the coordinator of transactions.
func (s *Store) Transactions() *txn.Coordinator { return s.coordinators.Load().transactions }

// Enrolment asks a coordinator whether a producer may write to partitions. With Add they join its transaction.
type Enrolment struct {
	ID         string
	Producer   batch.Producer
	Partitions []txn.TopicPartition
	Add        bool
}

// Enrol lets a producer write to partitions that this box leads, if its coordinator agrees.
func (s *Store) Enrol(e Enrolment) error {
	coordinator := s.Coordinator(TransactionsTopic, e.ID)
	if coordinator == s.settings.NodeID {
		_, err := s.Vouch(e)
		return err
	}
	var leases []partition.Lease
	for _, tp := range e.Partitions {
		if lease, err := s.lease(tp); err == nil {
			leases = append(leases, lease)
		}
	}
	ctx, cancel := s.patience()
	defer cancel()
	serial, err := s.member.peers.Enrol(ctx, coordinator, e)
	for _, lease := range leases {
		if err == nil {
			lease.Enrol(e.Producer, serial)
		}
	}
	return err
}

// Vouch is the coordinator's side of Enrol.
func (s *Store) Vouch(e Enrolment) (partition.Serial, error) {
	if e.Add {
		return s.Transactions().Add(e.ID, e.Producer, e.Partitions)
	}
	return s.Transactions().Verify(e.ID, e.Producer, e.Partitions)
}

func (s *Store) findNamed(tp txn.TopicPartition) *partition.Partition {
	if topic := s.Topic(tp.Topic); topic != nil {
		p, _ := topic.Partition(tp.Partition) // nil if there is none
		return p
	}
	return nil
}

func (s *Store) lease(tp txn.TopicPartition) (partition.Lease, error) {
	if p := s.findNamed(tp); p != nil {
		return p.Lease()
	}
	return partition.Lease{}, ErrUnknownTopic
}

// Marker asks a partition's leader to end a producer's transaction there.
type Marker struct {
	control.Key
	// Epoch is the leader's. Only within one does it know which markers are late.
	Epoch    int32
	Producer batch.Producer
	Commit   bool
	Serial   partition.Serial
}

// address sets the epoch, and returns its leader or control.Nobody. The state must be one in which the marker's author still
// leads the coordinator's log, since a later leader has not heard what the next coordinator did, and would take a late marker.
func (m *Marker) address(state *control.State, coordinatorLog control.Key) (leader int32) {
	author, target := state.Partition(coordinatorLog), state.Partition(m.Key)
	if author == nil || target == nil || author.Epoch != m.Serial.Epoch {
		return control.Nobody
	}
	m.Epoch = target.Epoch
	return target.Leader
}

// Mark returns once the marker is committed.
func (s *Store) Mark(m Marker) error {
	p := s.Find(m.Key)
	if p == nil {
		return partition.ErrNotLeader
	}
	return s.beginMark(p, m)()
}

func (s *Store) beginMark(p *partition.Partition, m Marker) (wait func() error) {
	lease, err := p.Lease()
	if s.member != nil {
		err = cmp.Or(err, p.Check(m.Epoch))
	}
	switch {
	case err != nil:
		return func() error { return err }
	case p.Topic == OffsetsTopic:
		return begin(func() error { return s.Groups().EndTransaction(p.Index, m.Producer, m.Commit, m.Serial) })
	}
	marker := lease.Mark(m.Producer, m.Commit, m.Serial)
	return func() error {
		if err := marker.Wait(); !errors.Is(err, log.ErrClosed) || s.TopicByID(p.TopicID) != nil {
			return err
		}
		return nil // its topic has just been deleted
	}
}

func begin(work func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error { return <-done }
}

// transactionHost implements txn.Host.
type transactionHost struct{ *Store }

func (h transactionHost) Enrol(tp txn.TopicPartition, producer batch.Producer, serial partition.Serial) {
	if lease, err := h.lease(tp); err == nil {
		lease.Enrol(producer, serial)
	}
}

func (h transactionHost) Mark(id string, tp txn.TopicPartition, producer batch.Producer, commit bool, serial partition.Serial) (wait func() error) {
	p := h.findNamed(tp)
	if p == nil {
		return func() error { return h.checkDeleted(tp) }
	}
	m, leader := Marker{Key: p.Key(), Producer: producer, Commit: commit, Serial: serial}, h.settings.NodeID
	if h.member != nil {
		logs := h.Topic(TransactionsTopic).Partitions
		if leader = m.address(h.View(), logs[partition.ForKey(id, len(logs))].Key()); leader == control.Nobody {
			return func() error { return partition.ErrNotLeader }
		}
	}
	if leader == h.settings.NodeID {
		return h.beginMark(p, m)
	}
	return begin(func() error {
		ctx, cancel := h.patience()
		defer cancel()
		return h.member.peers.Mark(ctx, leader, m)
	})
}

// checkDeleted makes sure that a partition which this box does not have is not merely newer than what it knows.
func (s *Store) checkDeleted(tp txn.TopicPartition) error {
	if s.member == nil {
		return nil
	}
	ctx, cancel := s.patience()
	defer cancel()
	if err := s.member.peers.CatchUp(ctx); err != nil || s.findNamed(tp) == nil {
		return err
	}
	return partition.ErrNotLeader
}

// AbortHung aborts a producer's transaction in one partition, behind its coordinator's back.
func (s *Store) AbortHung(p *partition.Partition, producer batch.Producer) error {
	producers, err := p.Producers()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(producers, func(state log.ProducerState) bool { return state.ID == producer.ID })
	if i >= 0 && producer.Epoch < producers[i].Epoch {
		return fmt.Errorf("%w: it is at %d", log.ErrStaleProducer, producers[i].Epoch)
	}
	if i < 0 || producers[i].TransactionStart < 0 {
		return nil
	}
	s.logger.Warn("aborting a transaction at a client's request", "partition", p.Dir(), "producer_id", producer.ID)
	return s.beginMark(p, Marker{Epoch: partition.NoEpoch, Producer: producer})()
}
