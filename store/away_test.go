package store_test

import (
	"testing"
	"time"
)

func TestReturningDiskIsTooFullForWhatItMissed(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.machine.SetCapacity(dir(0), 16<<20)
		r.boot()
		p := r.createOn(0, "events")
		r.put(p, 3, 100)
		r.lose(0)
		r.sleep(failoverTime)
		r.put(p, 40, 512<<10)
		r.mend(0)
		r.sleep(10 * time.Minute)
		r.put(p, 1, 100)
		r.wantFrom(p, 0)
	})
}

func TestStandInMovesOffAFillingDisk(t *testing.T) {
	onDisks(t, 3, func(r *rig) {
		both := r.settings.LogDirs
		r.settings.LogDirs = both[:2]
		r.machine.SetCapacity(dir(1), 16<<20)
		r.boot()
		p := r.createOn(0, "events")
		r.put(p, 3, 100)
		r.lose(0)
		r.sleep(failoverTime)
		r.fill(p)
		r.must(r.AddDisk(dir(2)))
		r.sleep(10 * time.Minute)
		r.put(p, 3, 512<<10)
		r.mend(0)
		r.wantFrom(p, 0)
	})
}

func TestStandInThatBeginsWithAJumpMoves(t *testing.T) {
	onDisks(t, 3, func(r *rig) {
		p := inTurn(r)
		r.put(p, 3, 100)
		r.lose(0)
		r.sleep(failoverTime)
		r.stop()
		r.boot(0, 1)
		r.sleep(failoverTime)
		r.put(p, 1, 100)
		r.mend(1)
		r.must(r.MoveCopy(r.partition(p), dir(2)))
		r.sleep(aMoment)
		r.wantOn(p, 2)
		r.wantAway(p, 0)
		r.mend(0)
		r.wantFrom(p, 0)
	})
}
