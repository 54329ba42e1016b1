package control

import "slices"

// Partition says who holds a partition. Its lists are replaced, never changed.
//
// Every replica in ISR or Standby has every record below the high watermark on disk, so any of them may lead. To keep
// that true, the leader waits for all of ISR, and holds the high watermark still while Standby has members. They are
// Kafka's eligible leader replicas.
type Partition struct {
	// Replicas begins with the preferred leader.
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	Standby  []int32 `json:"standby,omitempty"`
	// Offline replicas have no copy that they can use.
	Offline []int32 `json:"offline,omitempty"`
	// Learning replicas were added later, and have yet to catch up for the first time.
	Learning []int32 `json:"learning,omitempty"`
	// Wanted is how many replicas it has when there are enough boxes.
	Wanted int `json:"wanted"`
	// During a reassignment Replicas has the members of both of these.
	Original []int32 `json:"original,omitempty"`
	Target   []int32 `json:"target,omitempty"`

	Leader int32 `json:"leader"`
	Epoch  int32 `json:"epoch"`
	// Version counts the changes, so that one which was decided on an older entry is refused.
	Version int32 `json:"version"`
	// Committed is where the high watermark last stood still, for a leader that has no follower to learn it from.
	Committed int64 `json:"committed,omitzero"`
	// Deleted is the offset before which a client has deleted the records.
	Deleted int64 `json:"deleted,omitzero"`
}

// Hosts reports whether a box is a replica.
func (p *Partition) Hosts(node int32) bool { return slices.Contains(p.Replicas, node) }

// Eligible reports whether a replica is known to have every committed record.
func (p *Partition) Eligible(node int32) bool {
	return slices.Contains(p.ISR, node) || slices.Contains(p.Standby, node)
}

// Sole reports whether a replica is the only one that is eligible.
func (p *Partition) Sole(node int32) bool { return p.Eligible(node) && len(p.ISR)+len(p.Standby) == 1 }

// Adding is the replicas that a reassignment brings in.
func (p *Partition) Adding() []int32 { return without(p.Target, p.Original...) }

// Removing is those that it takes out.
func (p *Partition) Removing() []int32 { return without(p.Original, p.Target...) }

func with(nodes []int32, more ...int32) []int32 { return slices.Concat(nodes, without(more, nodes...)) }

func without(nodes []int32, gone ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return slices.Contains(gone, node) })
}

func among(nodes, others []int32) []int32 { return without(nodes, without(nodes, others...)...) }

// standBy is for a replica that has stopped following, and still has all that it had.
func (p *Partition) standBy(node int32) {
	if slices.Contains(p.ISR, node) {
		p.ISR, p.Standby = without(p.ISR, node), with(p.Standby, node)
	}
}

// distrust is for a replica that may have lost records. If there is no other, its records are still the best there are.
func (p *Partition) distrust(node int32) {
	if p.Sole(node) {
		p.standBy(node)
	} else {
		p.disqualify(node)
	}
}

func (p *Partition) disqualify(nodes ...int32) {
	p.ISR, p.Standby = without(p.ISR, nodes...), without(p.Standby, nodes...)
}

func (p *Partition) setReplicas(replicas []int32) {
	gone := without(p.Replicas, replicas...)
	p.disqualify(gone...)
	p.Offline, p.Learning = without(p.Offline, gone...), with(without(p.Learning, gone...), without(replicas, p.Replicas...)...)
	p.Replicas = replicas
}

// firstAble returns the most preferred replica among some that can lead now.
func (p *Partition) firstAble(candidates []int32, live func(int32) bool) int32 {
	for _, node := range p.Replicas {
		if slices.Contains(candidates, node) && live(node) && !slices.Contains(p.Offline, node) {
			return node
		}
	}
	return Nobody
}

func (p *Partition) elect(node int32) {
	p.Leader = node
	p.Epoch++
	if node != Nobody {
		p.ISR, p.Standby = with(p.ISR, node), without(p.Standby, node)
	}
}

// electUnclean makes a replica's records the partition's, whatever it lacks.
func (p *Partition) electUnclean(node int32) {
	p.ISR, p.Standby, p.Committed, p.Deleted = nil, nil, 0, 0
	p.elect(node)
}

// settle ends a reassignment that is done, and replaces a leader that is no longer in sync.
func (p *Partition) settle(live func(int32) bool) {
	// The replicas that leave are kept until it is no less safe without them.
	if p.Target != nil && len(without(p.Adding(), p.ISR...)) == 0 && len(among(p.Target, p.ISR)) >= max(min(len(p.Target), len(p.ISR), 2), 1) {
		p.setReplicas(p.Target)
		p.Wanted, p.Original, p.Target = len(p.Target), nil, nil
	}
	if !slices.Contains(p.ISR, p.Leader) {
		next := p.firstAble(p.ISR, live)
		if next == Nobody {
			next = p.firstAble(p.Standby, live)
		}
		// If every replica is empty there is nothing to wait for.
		nothingLeft := len(p.ISR)+len(p.Standby) == 0 && len(without(p.Replicas, p.Learning...)) == 0
		if fresh := p.firstAble(p.Replicas, live); nothingLeft && fresh != Nobody {
			p.electUnclean(fresh)
		} else if next != p.Leader {
			p.elect(next)
		}
	}
	p.Learning = without(p.Learning, p.ISR...)
}

// wipe is for a replica that has lost all its records.
func (p *Partition) wipe(node int32) {
	if p.disqualify(node); len(p.Replicas) == 1 {
		p.Learning = p.Replicas
	}
}
