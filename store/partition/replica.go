package partition

import (
	"errors"
	"slices"

	"kedge/store/control"
	"kedge/store/disk"
)

// maxUncommitted bounds the batch ends that a replica remembers above its high watermark. Past it that moves in longer steps.
const maxUncommitted = 1 << 14

var (
	// ErrNotLeader says that another box leads the partition, or none.
	ErrNotLeader = errors.New("this box does not lead the partition")
	// ErrTooFewReplicas fails a batch that was appended while there were enough. It may yet be committed.
	ErrTooFewReplicas = errors.New("the partition came to have fewer in-sync replicas than min.insync.replicas")
)

// Role is what the cluster says of a partition, as it concerns this box.
type Role struct {
	control.Partition
	Self int32
	// Active says that this process has registered, and is in touch with the majority.
	Active bool
	// Draining turns producers away, so that none is waiting when another box takes over.
	Draining bool
	MinISR   int
	// Down lists the boxes that are not live.
	Down []int32
	// Health is what the store knows against the copy, if anything.
	Health control.Health
}

// A replica is a partition's part in a cluster, where a record is committed once every in-sync box has settled it. It is
// guarded by the partition's mu.
type replica struct {
	role    Role
	leading bool
	// tenure counts the times that it has begun or ceased to lead.
	tenure int64
	// shaken says that its records may have changed behind the cluster's back. It does nothing until that is on record.
	shaken bool
	// taking says that a leader's answer is being carried out, and cuts how many have removed records.
	taking bool
	cuts   int32

	end disk.Point
	// uncommitted has the ends of the batches above the high watermark, since readers need that in bytes as well.
	uncommitted []disk.Point
	// known is an offset below which the records are committed, on somebody else's word.
	known int64
	// own need no commit: a follower's writes, and a leader's without acks=all.
	own waiters

	// Of a leader.
	epochStart int64
	followers  []*follower
}

// Replicate makes a new partition one of a cluster. It is not served until it has a role.
func (p *Partition) Replicate() { p.replica = &replica{role: Role{Leader: control.Nobody}} }

// Key is the partition's name in a cluster.
func (n Name) Key() control.Key { return control.Key{Topic: n.TopicID, Index: n.Index} }

// SetRole never waits for a disk.
func (p *Partition) SetRole(role Role) {
	var wakes disk.Wakes
	defer wakes.Run()
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.replica
	was := r.role
	// A partition with no role has no leader, whatever its numbers are.
	elected := role.Epoch != was.Epoch || role.Leader != was.Leader
	if elected {
		p.setLeading(false, &wakes)
		r.followers, r.known = nil, 0
	}
	if r.role = role; elected || role.Version != was.Version {
		r.resetFollowers()
	}
	p.advance(&wakes)
	if role.Deleted != was.Deleted {
		p.notify()
	}
}

func (r *replica) listedOffline() bool { return slices.Contains(r.role.Offline, r.role.Self) }

// able reports whether the replica may lead or follow.
func (p *Partition) able() bool {
	r := p.replica
	return r.role.Active && r.role.Health == "" && !r.shaken && r.role.Hosts(r.role.Self) && !r.listedOffline() && p.copyErr() == nil
}

func (p *Partition) setLeading(leading bool, wakes *disk.Wakes) {
	r := p.replica
	if leading == r.leading {
		return
	}
	r.leading, r.epochStart = leading, p.end
	r.tenure++
	// What waits may be cut off by the next leader.
	p.waiters.release(-1, -1, ErrNotLeader, wakes)
	r.own.release(-1, -1, ErrNotLeader, wakes)
	p.enrolments.closeAll()
	r.wakeFollowers()
	p.notify()
}

// advanceReplica is advance in a cluster.
func (p *Partition) advanceReplica(wakes *disk.Wakes) {
	r := p.replica
	r.shaken = r.shaken && !r.listedOffline() && r.role.Hosts(r.role.Self)
	p.setLeading(r.role.Leader == r.role.Self && !r.taking && p.able(), wakes)
	if err := p.copyErr(); err != nil {
		r.own.release(-1, -1, err, wakes)
		return
	}
	settled := p.settled().Offset
	safe := settled
	if r.leading && !p.Settings().Cached {
		// Any in-sync follower may take over, and would cut off what it lacks.
		safe = min(safe, r.replicated())
	}
	r.own.release(safe, p.end, errNoCopy, wakes)

	committed, reached := min(settled, max(r.known, r.agreed())), 0
	for reached < len(r.uncommitted) && r.uncommitted[reached].Offset <= committed {
		reached++
	}
	if reached > 0 {
		p.high = r.uncommitted[reached-1]
		r.uncommitted = slices.Delete(r.uncommitted, 0, reached)
		p.notify()
	}
	reachable := p.end
	if r.short() {
		reachable = p.high.Offset
	}
	p.waiters.release(p.high.Offset, reachable, ErrTooFewReplicas, wakes)
}

func (r *replica) short() bool { return len(r.role.ISR) < r.role.MinISR }

// extend notes the end of a batch that was just appended.
func (r *replica) extend(end disk.Point) {
	r.end, r.uncommitted = end, append(r.uncommitted[:min(len(r.uncommitted), maxUncommitted)], end)
	r.wakeFollowers()
}

// reshape follows a change to the copies other than an append. With fresh, the bytes are counted anew.
func (p *Partition) reshape(fresh bool) {
	r, first := p.replica, p.copies[0]
	r.end = first.Extent().End
	if fresh {
		p.high, r.uncommitted = disk.Point{Offset: p.start, Bytes: r.end.Bytes - first.Size()}, nil
	}
	r.uncommitted = slices.DeleteFunc(r.uncommitted, func(point disk.Point) bool { return point.Offset >= r.end.Offset })
	if r.end.Offset <= p.high.Offset {
		p.high = r.end
	} else {
		r.uncommitted = append(r.uncommitted, r.end)
	}
}
