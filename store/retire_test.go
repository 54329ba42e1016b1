package store_test

import (
	"fmt"
	"testing"

	"kedge/store/batch"
	"kedge/store/partition"
)

// inTurn boots disks that are chosen in the order of their numbers, with a partition on the first.
func inTurn(r *rig) partition.Name {
	for number := range r.settings.LogDirs {
		r.machine.SetCapacity(dir(number), 1<<(36-2*number))
	}
	r.boot()
	return r.createOn(0, "events")
}

func TestRetiringTheDiskThatHadAMarkerAbortsItsTransaction(t *testing.T) {
	for _, backFirst := range []bool{false, true} {
		for _, producers := range []int64{1, 3} { // three are more than the offsets that are given up
			t.Run(fmt.Sprintf("backFirst=%t/producers=%d", backFirst, producers), func(t *testing.T) {
				onDisks(t, 3, func(r *rig) { retireMarker(r, backFirst, producers) })
			})
		}
	}
}

func retireMarker(r *rig, backFirst bool, producers int64) {
	p, aborted := inTurn(r), make(map[string]bool)
	for id := range producers {
		key, err := r.begin(p, batch.Producer{ID: id})
		r.must(err)
		aborted[key] = true
	}
	r.put(p, 2, 100)
	r.lose(0)
	r.sleep(failoverTime)
	r.must(r.end(p, batch.Producer{ID: producers - 1}, false))
	if r.lose(1); backFirst {
		r.mend(0)
	}
	r.must(r.RetireDisk(r.disk(1).ID))
	for id := range producers {
		_, err := r.begin(p, batch.Producer{ID: id, Epoch: 1})
		r.must(err)
	}
	r.must(r.end(p, batch.Producer{ID: 0, Epoch: 1}, true))
	r.mend(0)
	for id := range producers {
		r.must(r.end(p, batch.Producer{ID: id, Epoch: 1}, true))
	}
	for range 2 {
		r.wantFrom(p, 0)
		shown, _ := r.consume(p, true)
		for offset, key := range r.told[p] {
			if shown[key] == aborted[key] {
				r.t.Errorf("offset %d is shown: %t; aborted: %t", offset, shown[key], aborted[key])
			}
		}
		r.crash(r.machine.PowerCut)
		r.boot(1)
	}
}

// Disk 2 stands in for disk 1 with some of its records, so their pieces overlap.
func TestRetiringDisksThatSharedAPieceKeepsTheOneBefore(t *testing.T) {
	for _, retired := range [][]int{{1}, {1, 2}, {2, 1}} {
		t.Run(fmt.Sprint(retired), func(t *testing.T) {
			onDisks(t, 4, func(r *rig) {
				r.settings.Disks.CopyBytesPerSecond = 10
				p := inTurn(r)
				r.put(p, 2, 100)
				r.lose(0)
				r.sleep(failoverTime)
				shared := r.put(p, 1, 100)
				r.must(r.MoveCopy(r.partition(p), dir(2)))
				r.sleep(0)
				delete(r.told[p], r.put(p, 1, 100))
				r.lose(1)
				r.sleep(failoverTime)
				r.wantOn(p, 2)
				if len(retired) == 2 {
					delete(r.told[p], shared)
					r.lose(2)
					r.sleep(failoverTime)
				}
				for _, number := range retired {
					r.must(r.RetireDisk(r.disk(number).ID))
				}
				r.wantAway(p, 0)
				if key, err := r.keyAt(p, shared); key != r.told[p][shared] || err != nil {
					r.t.Errorf("the offset that both had has %q (%v)", key, err)
				}
				r.mend(0)
				r.wantFrom(p, 0)
			})
		})
	}
}

func TestAMarkerThatIsGivenUpTwoPiecesOnAbortsItsTransaction(t *testing.T) {
	onDisks(t, 4, func(r *rig) {
		p := inTurn(r)
		aborted, err := r.begin(p, batch.Producer{})
		r.must(err)
		for number := range 2 {
			r.put(p, 1, 100)
			r.lose(number)
			r.sleep(failoverTime)
		}
		r.must(r.end(p, batch.Producer{}, false))
		r.lose(2)
		r.must(r.RetireDisk(r.disk(2).ID))
		r.mend(1)
		r.mend(0)
		r.wantFrom(p, 0)
		if shown, awaited := r.consume(p, true); shown[aborted] || len(awaited) > 0 {
			r.t.Errorf("a consumer is shown %v, and waits for %v", shown, awaited)
		}
	})
}

func TestRetiringAStandInKeepsADiskThatWasMissingAtBoot(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		p := inTurn(r)
		r.put(p, 3, 100)
		r.stop()
		r.boot(0)
		r.sleep(failoverTime)
		delete(r.told[p], r.put(p, 1, 100))
		r.lose(1)
		r.mend(0)
		r.must(r.RetireDisk(r.disk(1).ID))
		r.put(p, 1, 100)
		r.wantFrom(p, 0)
	})
}
