//go:build !race

package cluster_test

import (
	"slices"
	"testing"
)

func TestAcksOfOneOutliveTheLeader(t *testing.T) {
	simulate(t, 1, site{1, 1, 1}, func(w *world) {
		h := w.history("plain-0")
		deposed := w.leader(h)
		h.inFlight = append(h.inFlight, w.send(h, deposed.process, w.newKeyed(true, nil), false))
		w.sleep(session / 2)
		if w.collect(h); len(h.inFlight) > 0 {
			w.fatalf("a healthy cluster did not answer")
		}
		w.isolate(deposed, cut)
		h.inFlight = append(h.inFlight, w.send(h, deposed.process, w.newKeyed(true, nil), false))
		w.until("another box leads", func() bool { return !slices.Contains(w.claimants(h), deposed) })
		w.collect(h)
		w.put(h, w.newKeyed(true, nil))
	})
}

func TestAcksOfOneNeedNoMinimum(t *testing.T) {
	simulate(t, 1, site{1, 1, 1}, func(w *world) {
		w.create("strict", 1, 3, kind{}, "min.insync.replicas=3")
		w.heal()
		h := w.history("strict-0")
		leader := w.leader(h)
		w.boxes[leader.id%3].kill()
		// The first waits for the dead box until that is missed, and the second finds too few in sync.
		for range 2 {
			a := w.send(h, leader.process, w.newKeyed(true, nil), false)
			w.until("it is answered", func() bool { return a.outcome.Load() != nil })
			w.must(*a.outcome.Load())
		}
		if w.send(h, leader.process, w.newKeyed(true, nil), true) != nil {
			w.fatalf("two replicas took acks=all")
		}
	})
}

// Its followers may have records that it was still syncing, and it would give their offsets to others.
func TestALeaderWhoseDiskWasAwayGivesUpItsEpoch(t *testing.T) {
	simulate(t, 1, site{3, 3, 3}, func(w *world) {
		h := w.history("plain-0")
		leader := w.leader(h)
		p, dir := leader.store.Find(h.Key), leader.settings.LogDirs[2]
		epoch := p.Terms().LeaderEpoch
		onLast := func() bool {
			copies := p.Standing().Copies
			return len(copies) == 1 && copies[0].Disk().Path == dir && copies[0].Disk().Err() == nil
		}
		w.must(leader.store.MoveCopy(p, dir))
		w.until("the copy has moved", onLast)
		w.isolate(leader, barred)
		leader.diskLost.Store(true)
		w.send(h, leader.process, w.newKeyed(true, nil), true)
		w.until("the disk has failed", func() bool { return !onLast() })
		w.returnDisks()
		w.until("the disk is back", onLast)
		if !leader.store.InTouch() {
			w.fatalf("the box lost touch first, so this shows nothing")
		} else if p.Err() == nil && p.Terms().LeaderEpoch == epoch {
			w.fatalf("box %d leads on as if nothing had happened", leader.id)
		}
	})
}
