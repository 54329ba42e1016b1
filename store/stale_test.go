package store_test

import (
	"log/slog"
	"syscall"
	"testing"
	"time"

	"kedge/io/vfs/simfs"
	"kedge/store"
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

func TestDisksThatTakeTurnsGoOnAboveEachOther(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.stateDir = stateDir
		r.boot()
		last := map[partition.Name]int64{r.createOn(0, "single"): -1, r.create("mirrored", 2): -1}
		for turn := range 5 {
			r.stop()
			r.boot(turn % 2)
			r.sleep(failoverTime)
			for p, before := range last {
				if last[p] = r.put(p, 1, 100); last[p] <= before {
					r.t.Errorf("in turn %d, %s went from offset %d to %d", turn, p.Dir(), before, last[p])
				}
			}
		}
	})
}

func TestAPowerCutWhileAStaleDiskSkipsMergesNoHistories(t *testing.T) {
	for syncs, finished := int64(0), false; !finished; syncs++ {
		onDisks(t, 2, func(r *rig) {
			names, shared := leaveBehind(r)
			r.faults.Store(dir(1), syscall.ENOENT)
			r.faults.Delete(dir(0))
			last := r.syncs.Load() + syncs
			r.files = r.machine.Boot(func(op simfs.Op, path string) error {
				if err := r.fault(op, path); r.syncs.Load() <= last {
					return err
				}
				return syscall.EIO
			})
			opened, err := store.Open(store.Options{FS: r.files, Settings: r.settings, Logger: slog.New(slog.DiscardHandler), MaxOpenFiles: 1000, StateDir: stateDir})
			finished = r.syncs.Load() <= last
			if r.machine.PowerCut(); err == nil {
				_ = opened.Close() // its disks are gone
			}
			r.boot(1)
			r.sleep(3 * failoverTime) // so that its history is the longer
			r.mend(1)
			r.wantOn(names[1], 0, 1)
			r.lose(0)
			if key, err := r.keyAt(names[1], shared); key != "" || err != nil {
				r.t.Errorf("after %d syncs, one copy has %q (%v), which the other lacks", syncs, key, err)
			}
		})
	}
}

func TestASecondStaleDiskThatComesLateGivesNoOffsetOutTwice(t *testing.T) {
	onDisks(t, 3, func(r *rig) {
		r.stateDir = stateDir
		r.boot()
		p := r.create("mirrored", 3)
		for number := range 2 {
			r.put(p, 2, 100)
			r.lose(number)
			r.sleep(10 * time.Minute)
		}
		r.put(p, 2, 100)
		r.crash(r.machine.PowerCut)

		r.boot(1, 2)
		last := r.put(p, 2, 100)
		if r.mend(1); len(r.Outranked()) == 0 {
			r.t.Fatal("the longer history did not ask for a restart")
		}
		r.stop()
		r.boot(2)
		next := r.put(p, 1, 100)
		if next <= last {
			r.t.Errorf("it went from offset %d to %d", last, next)
		}

		r.sleep(aMoment)
		r.wantOn(p, 0, 1)
		r.lose(1)
		for _, lost := range []int64{4, 5, last - 1, last} {
			if key, err := r.keyAt(p, lost); key != "" || err != nil {
				r.t.Errorf("offset %d has %q (%v), from another history", lost, key, err)
			}
			delete(r.told[p], lost)
		}
		r.wantFrom(p, 0)
	})
}
