package partition

import (
	"math"
	"slices"
	"time"

	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/log"
)

// A follower is what a leader knows of another replica in its epoch.
type follower struct {
	node int32
	// It had the records before offset on disk, when it knew the entry's version. Both are -1 until it has said so.
	offset  int64
	version int32
	// joining says that it has been proposed for the ISR. That may be granted at any moment, so it is waited for already.
	joining bool
	// It has been on its way to the offset goal since a running time.
	goal  int64
	since time.Duration
	wake  func() // called once, when there is more for it
}

// resetFollowers follows a change of the entry, after which no earlier proposal can be granted.
func (r *replica) resetFollowers() {
	var followers []*follower
	for _, node := range r.role.Replicas {
		if node != r.role.Self && r.role.Leader == r.role.Self {
			f := r.follower(node)
			if f == nil {
				f = &follower{node: node, offset: -1, version: -1, goal: -1}
			}
			f.joining, followers = false, append(followers, f)
		}
	}
	r.followers = followers
}

func (r *replica) follower(node int32) *follower {
	for _, f := range r.followers {
		if f.node == node {
			return f
		}
	}
	return nil
}

func (r *replica) wakeFollowers() {
	for _, f := range r.followers {
		if f.wake != nil {
			f.wake()
			f.wake = nil
		}
	}
}

// agreed is the offset up to which a leader's followers let it commit.
func (r *replica) agreed() int64 {
	if !r.leading || r.short() || len(r.role.Standby) > 0 {
		return 0
	}
	return r.replicated()
}

// replicated is the offset up to which a leader's in-sync followers have its records, however few they are.
func (r *replica) replicated() int64 {
	lowest := int64(math.MaxInt64)
	for _, f := range r.followers {
		if f.joining || slices.Contains(r.role.ISR, f.node) {
			lowest = min(lowest, f.offset)
		}
	}
	return lowest
}

// mayJoin demands the present version, since what a follower said before its last loss was recorded no longer holds.
func (p *Partition) mayJoin(f *follower) bool {
	r := p.replica
	return f.version == r.role.Version && f.offset >= max(p.high.Offset, r.epochStart) &&
		!slices.Contains(r.role.ISR, f.node) && !slices.Contains(r.role.Down, f.node) && !slices.Contains(r.role.Offline, f.node)
}

// judge says what a position calls for, other than records. It needs mu.
func (p *Partition) judge(node int32, at Position) (supply Supply) {
	r := p.replica
	if !r.leading || at.Epoch != r.role.Epoch || r.follower(node) == nil {
		return Supply{Kind: NotNow}
	}
	supply = Supply{Start: p.firstOffset(), High: p.high.Offset, Epoch: at.LastEpoch, End: p.end}
	if at.LastEpoch != NoEpoch {
		supply.Epoch, supply.End = p.copies[0].EpochEnd(at.LastEpoch, p.end)
	}
	if supply.Epoch < at.LastEpoch || supply.End < at.Offset {
		supply.Kind = Diverged
	} else if at.Offset < supply.Start {
		supply.Kind = Restart
	}
	return supply
}

// Note takes a follower's position as its acknowledgement. It reports whether Supply has something for it, and if not calls
// wake, which must not block, when that changes. joins says that Review has a proposal to make.
func (p *Partition) Note(node int32, at Position, wake func()) (ready, joins bool) {
	var wakes disk.Wakes
	defer wakes.Run()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.judge(node, at).Kind != More {
		return true, false
	}
	// A connection that the follower has given up may still be repeating an older position.
	f := p.replica.follower(node)
	if at.Version > f.version || at.Version == f.version && at.Offset > f.offset {
		f.version, f.offset = at.Version, at.Offset
	}
	if joins = !f.joining && p.mayJoin(f); joins {
		f.joining = true
	}
	p.advance(&wakes)
	if ready = at.Offset < p.end; !ready {
		f.wake = wake
	}
	return ready, joins
}

// Supply answers a position, appending any records to buffer. They need not be settled here, so that the leader's sync and
// its followers' overlap. It can hang with a disk.
func (p *Partition) Supply(node int32, at Position, maxBytes int64, buffer []byte) Supply {
	copies := p.Standing().Copies
	i := slices.IndexFunc(copies, working)
	if i < 0 {
		return Supply{Kind: NotNow}
	}
	l := copies[i]
	defer l.Hold()()
	p.mu.Lock()
	supply, end, current := p.judge(node, at), p.replica.end, slices.Contains(p.copies, l)
	p.mu.Unlock()
	if !current {
		return Supply{Kind: NotNow}
	} else if supply.Kind != More && supply.Kind != Restart {
		return supply
	}

	q := log.Query{Offset: max(at.Offset, supply.Start), UpTo: end, MaxBytes: maxBytes, AtLeastOne: true, Hollows: true, Buffer: buffer}
	// An answer keeps to one epoch, so that the follower knows where each began even if compaction has taken its first records.
	if epoch, found := l.EpochAt(q.Offset); found {
		if _, next := l.EpochEnd(epoch, end.Offset); next < end.Offset {
			q.Before = next
		}
	}
	var records Records
	var err error
	if records.Records, err = l.Read(q); err == nil {
		err = records.complete(l, q, false)
	}
	if err != nil || records.load() != nil {
		return Supply{Kind: NotNow} // the disk or the log has said why
	}
	supply.Records = records.Buffer
	return supply
}

// Review returns what the cluster should be told of the partition, if anything. It is to be called several times in maxLag.
func (p *Partition) Review(now, maxLag time.Duration) (finding control.Finding, news bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.replica
	finding = control.Finding{Key: p.Key(), Version: r.role.Version}
	switch usable := r.role.Health == "" && !r.shaken && p.copyErr() == nil; {
	case !r.role.Active || !r.role.Hosts(r.role.Self) || p.closed:
	case r.role.Health == control.Wiped && r.role.Eligible(r.role.Self):
		finding.Health = control.Wiped
	case !usable && !r.listedOffline():
		finding.Health = control.Failed
	case usable && r.listedOffline():
		finding.Health = control.Usable
	case r.leading:
		return p.reviewFollowers(finding, now, maxLag)
	}
	return finding, finding.Health != ""
}

func (p *Partition) reviewFollowers(finding control.Finding, now, maxLag time.Duration) (control.Finding, bool) {
	r := p.replica
	finding.ISR = []int32{r.role.Self}
	var changed bool
	for _, f := range r.followers {
		inSync := slices.Contains(r.role.ISR, f.node)
		// One that has said nothing in this epoch is on its way too.
		if f.goal < 0 || f.offset >= f.goal || !inSync {
			f.goal, f.since = p.end, now
		}
		f.joining = f.joining || p.mayJoin(f)
		lagging := now-f.since > maxLag
		if changed = changed || f.joining || lagging; f.joining || inSync && !lagging {
			finding.ISR = append(finding.ISR, f.node)
		} else if r.role.Eligible(f.node) {
			finding.Standby = append(finding.Standby, f.node)
		}
	}
	if len(finding.ISR) >= r.role.MinISR {
		finding.Standby = nil
		return finding, changed || len(r.role.Standby) > 0
	}
	finding.Committed = p.high.Offset
	return finding, changed || finding.Committed > r.role.Committed
}

// Recall raises the high watermark of a leader that is short of followers to where the cluster remembers it. It can wait
// for a disk, until that is found to hang.
func (p *Partition) Recall() {
	p.mu.Lock()
	r := p.replica
	offset, end, tenure, copies := r.role.Committed, r.end, r.tenure, p.copies
	wanted := r.leading && r.short() && offset > p.high.Offset && offset <= end.Offset
	p.mu.Unlock()
	if !wanted {
		return
	}
	point := new(disk.Point)
	if copies[0].Disk().Await(func() (err error) {
		defer copies[0].Hold()()
		if (Lease{p, tenure}).Err() != nil {
			return ErrNotLeader
		}
		*point, err = copies[0].PointAt(offset, end)
		return err
	}) != nil {
		return
	}
	p.change(func() {
		if r.tenure == tenure && point.Offset > p.high.Offset {
			later := slices.DeleteFunc(r.uncommitted, func(other disk.Point) bool { return other.Offset <= point.Offset })
			r.uncommitted, r.known = slices.Insert(later, 0, *point), point.Offset
		}
	})
}

// Lag is how many offsets a follower is behind its leader's end, or -1 if it has not said.
type Lag struct {
	Node    int32
	Offsets int64
}

// Lags is empty unless this box leads.
func (p *Partition) Lags() (lags []Lag) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.replica; r != nil && r.leading {
		for _, f := range r.followers {
			if lags = append(lags, Lag{f.node, -1}); f.offset >= 0 {
				lags[len(lags)-1].Offsets = p.end - f.offset
			}
		}
	}
	return lags
}
