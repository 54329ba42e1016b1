package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"kedge/test/harness"
)

var rounds = flag.Int("rounds", len(calamities), "faults in TestClusterUnderChaos")

// A calamity breaks something, and returns what mends it.
type calamity func(r round) (mend func())

// Each run of this many rounds has every one, in a random order.
var calamities = []calamity{round.kill, round.pause, round.cutOneWay, round.cutBothWays, round.loseDisk, round.blackOut}

type round struct {
	*site
	t      *testing.T
	number int
	random *rand.Rand
	load   *crowd
	// The boxes, in a random order.
	victim, second, third member
}

func TestClusterUnderChaos(t *testing.T) {
	takeTurn(t)
	s := newSite(t, map[string]string{
		"broker.session.timeout.ms": "1000", "replica.lag.time.max.ms": "2000",
		// Leaders go back where they were, so that every box has some to lose.
		"auto.leader.rebalance.enable": "true", "leader.imbalance.check.interval.seconds": "1",
		"log.segment.bytes": "1048576", "log.checkpoint.interval.ms": "3000", "disk.reserve.bytes": "0",
		"group.initial.rebalance.delay.ms": "0", "super.users": "User:ANONYMOUS",
	})
	random := rand.New(rand.NewPCG(*seed, 0))
	load := startCrowd(t, s.reach, random, s.Settle)
	load.addGroup(group)
	load.flows()

	var order []int
	for number := 1; number <= *rounds; number++ {
		if len(order) == 0 {
			order = random.Perm(len(calamities))
		}
		boxes := random.Perm(len(s.members))
		r := round{s, t, number, random, load, s.members[boxes[0]], s.members[boxes[1]], s.members[boxes[2]]}
		calamities[order[0]](r)()
		order = order[1:]
		// The next fault may well find a replica that is still catching up.
		load.flows()
	}

	harness.Must(t, s.Settle())
	h := load.finish()
	e := s.examine(t, h)
	harness.Must(t, s.Settle())
	for _, m := range s.members {
		harness.Must(t, m.Stop())
	}
	for p, end := range e.ends {
		for _, m := range s.members {
			e.replicas[p] = append(e.replicas[p], stored(t, p, end, m.disks...))
		}
	}
	h.judge(e).report(t)
	t.Log(h.summary())
}

func (r round) announce(format string, a ...any) {
	r.t.Helper()
	r.t.Logf("%s round %d: %s", time.Now().Format("15:04:05.000"), r.number, fmt.Sprintf(format, a...))
}

// linger lets a fault last for anything from too short to be noticed to long enough for a failover.
func (r round) linger() { time.Sleep(time.Duration(r.random.Int64N(int64(2500 * time.Millisecond)))) }

// endure is linger for a fault that leaves a majority, which on half of the rounds has to show that it serves.
func (r round) endure() {
	r.t.Helper()
	if r.linger(); r.random.IntN(2) == 0 {
		r.load.flows()
	}
}

func (r round) start(members ...member) {
	r.t.Helper()
	for _, m := range members {
		harness.Must(r.t, m.Start())
	}
}

func (r round) kill() func() {
	switch r.random.IntN(4) {
	case 0:
		r.announce("boxes %d and %d are killed", r.victim.node, r.second.node)
		harness.Must(r.t, r.victim.Kill())
		r.linger()
		harness.Must(r.t, r.second.Kill())
		return func() { r.start(r.victim); r.endure(); r.start(r.second) }
	case 1:
		r.announce("box %d loses power", r.victim.node)
		r.victim.cutPower(r.t)
	default:
		r.announce("box %d is killed", r.victim.node)
		harness.Must(r.t, r.victim.Kill())
	}
	r.endure()
	return func() { r.start(r.victim) }
}

func (r round) pause() func() {
	r.announce("box %d is paused", r.victim.node)
	harness.Must(r.t, unix.Kill(r.victim.Pid(), unix.SIGSTOP))
	r.endure()
	return func() { harness.Must(r.t, unix.Kill(r.victim.Pid(), unix.SIGCONT)) }
}

func (r round) cutOneWay() func() {
	what, selector := "packets", member.packetsTo
	if r.random.IntN(2) == 0 {
		what, selector = "calls", member.callsTo
	}
	var mend func()
	if r.random.IntN(2) == 0 {
		r.announce("%s from box %d are lost", what, r.victim.node)
		mend = r.drop(r.t, selector(r.victim, r.second), selector(r.victim, r.third))
	} else {
		r.announce("%s to box %d are lost", what, r.victim.node)
		mend = r.drop(r.t, selector(r.second, r.victim), selector(r.third, r.victim))
	}
	r.endure()
	return mend
}

// cutBothWays leaves the clients in reach of every box.
func (r round) cutBothWays() func() {
	selectors := []string{r.victim.packetsTo(r.second), r.second.packetsTo(r.victim)}
	if r.random.IntN(3) == 0 {
		// Both still have a majority, so as in Kafka a transaction that needs the two has to wait.
		r.announce("boxes %d and %d lose each other", r.victim.node, r.second.node)
		mend := r.drop(r.t, selectors...)
		r.linger()
		r.linger()
		return mend
	}
	r.announce("box %d is cut off", r.victim.node)
	mend := r.drop(r.t, append(selectors, r.victim.packetsTo(r.third), r.third.packetsTo(r.victim))...)
	r.endure()
	return mend
}

// loseDisk waits until every replica has been made again, since no cluster outlives the loss of all of them.
func (r round) loseDisk() func() {
	harness.Must(r.t, r.Settle())
	m, slot := r.victim, r.random.IntN(len(r.victim.disks))
	d := m.disks[slot]
	var mend func()
	switch r.random.IntN(4) {
	case 0:
		r.announce("disk %d of box %d dies, and returns", slot, m.node)
		m.killDisk(r.t, d)
		mend = func() { d.remount(r.t) }
	case 1:
		r.announce("disk %d of box %d dies, and is replaced", slot, m.node)
		m.killDisk(r.t, d)
		mend = func() {
			m.disk(r.t, "retire", "--yes", d.dir())
			d.swap(r.t)
			m.disk(r.t, "add", d.dir())
		}
	case 2:
		r.announce("box %d boots without disk %d", m.node, slot)
		m.cutPower(r.t)
		d.unplug(r.t)
		r.start(m)
		mend = func() { harness.Must(r.t, d.mount()) }
	default:
		r.announce("box %d loses both disks", m.node)
		m.cutPower(r.t)
		m.disks[0].swap(r.t)
		m.disks[1].swap(r.t)
		mend = func() { r.start(m) }
	}
	r.load.flows()
	r.linger()
	return func() {
		harness.Must(r.t, r.Settle())
		mend()
		harness.Must(r.t, r.Settle())
	}
}

// blackOut brings two boxes back first, which may be the two that know least.
func (r round) blackOut() func() {
	r.announce("the site loses power, and box %d is the last to boot", r.victim.node)
	r.cutPower(r.t)
	r.start(r.second, r.third)
	r.endure()
	return func() { r.start(r.victim) }
}
