package store_test

import (
	"testing"
	"time"

	"kedge/store/partition"
)

// leaveBehind has disk 0 fail, and the store go on without it and then stop.
func leaveBehind(r *rig) (names []partition.Name, shared int64) {
	r.stateDir = stateDir
	r.boot()
	names = []partition.Name{r.createOn(0, "single"), r.create("mirrored", 2)}
	for _, p := range names {
		shared = r.put(p, 2, 100) + 1
	}
	r.lose(0)
	r.sleep(failoverTime)
	for _, p := range names {
		r.put(p, 2, 100)
	}
	r.crash(r.machine.PowerCut)
	return names, shared
}

func TestAStaleDiskWaitsForOneThatIsLate(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		names, _ := leaveBehind(r)
		time.AfterFunc(50*time.Second, func() { r.faults.Clear() })
		r.boot(1)
		for _, p := range names {
			if offset := r.put(p, 1, 100); offset != 4 {
				r.t.Errorf("%s goes on at %d", p.Dir(), offset)
			}
		}
		r.sleep(aMoment)
		for _, p := range names {
			r.wantFrom(p, 0)
		}

		// Once it has caught up, it may boot alone at once.
		r.stop()
		began := time.Now()
		if r.boot(1); time.Since(began) > 0 {
			r.t.Errorf("it waited for %v", time.Since(began))
		}
	})
}

func TestAStaleDiskAloneGivesNoOffsetOutTwice(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		names, shared := leaveBehind(r)
		for range 2 {
			r.boot(1)
			for _, p := range names {
				r.put(p, 2, 100)
			}
			r.crash(r.machine.PowerCut)
		}
		r.boot(1)
		for _, p := range names {
			delete(r.told[p], shared)
			delete(r.told[p], shared+1)
			r.wantFrom(p, 0)
		}
	})
}
