package api

import (
	"kedge/store/control"
	"kedge/store/partition"
)

// An order is what a request asks of one partition. Unless it is refused already, steer leaves its outcome in err.
type order struct {
	control.Order
	partition *partition.Partition
	err       error
}

func (s *Session) newOrder(topic string, index int32, action control.Action) order {
	o := order{Action: action}
	if o.partition, o.err = s.partitionForOperator(topic, index); o.err == nil {
		o.Key = o.partition.Key()
	}
	return o
}

func (s *Session) steer(orders []order) {
	var given []control.Order
	var outcomes []*error
	for i := range orders {
		switch o := &orders[i]; {
		case o.err != nil:
		case s.store.View() == nil:
			o.err = s.steerAlone(o)
		default:
			given, outcomes = append(given, o.Order), append(outcomes, &o.err)
		}
	}
	if given == nil {
		return
	}
	for i, err := range s.store.Steer(given) {
		*outcomes[i] = err
	}
}

// steerAlone has nothing to do, since the box is every partition's one replica, and leads all that it can.
func (s *Session) steerAlone(o *order) error {
	switch {
	case o.Action == control.Reassign:
		return s.checkReplicas(o.Replicas)
	case o.Action == control.CancelReassign:
		return control.ErrNotReassigning
	case o.partition.Err() == nil:
		return control.ErrNotNeeded
	case o.Action == control.ElectPreferred:
		return control.ErrNotPreferred
	}
	return control.ErrNoCandidate
}
