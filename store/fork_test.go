package store_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"kedge/store/partition"
)

// A branch is what happened while one of two disks ran alone.
type branch struct {
	own  partition.Name // a topic that only it knows
	told map[partition.Name]map[int64]string
}

// A fork is a box whose two disks have each run alone.
type fork struct {
	*rig
	shared      []partition.Name
	branches    [2]branch
	producerIDs map[int64]bool
}

// newFork has the winner run for longer.
func newFork(r *rig, winner int) *fork {
	r.boot()
	f := &fork{rig: r, producerIDs: make(map[int64]bool)}
	f.shared = []partition.Name{r.createOn(0, "first"), r.createOn(1, "second"), r.create("mirrored", 2)}
	f.use()
	r.stop()
	common := r.told
	for number := range f.branches {
		// Neither can know which offsets the other gives out.
		r.told = make(map[partition.Name]map[int64]string)
		r.boot(1 - number)
		r.sleep(failoverTime)
		own := r.create(fmt.Sprint("own", number), 1)
		r.put(own, 2, 100)
		f.use()
		if number == winner {
			r.sleep(10 * time.Minute)
		}
		r.stop()
		f.branches[number] = branch{own, r.told}
	}
	r.told = common
	for name, told := range f.branches[winner].told {
		if r.told[name] == nil {
			r.told[name] = make(map[int64]string)
		}
		maps.Copy(r.told[name], told)
	}
	return f
}

func (f *fork) use() {
	f.t.Helper()
	for _, p := range f.shared {
		f.put(p, 2, 100)
	}
	id, err := f.NewProducerID()
	f.must(err)
	if f.producerIDs[id] {
		f.t.Fatalf("producer id %d was given out twice", id)
	}
	f.producerIDs[id] = true
}

func (f *fork) wantWinner(winner int) {
	f.t.Helper()
	f.sleep(aMoment)
	lost := f.branches[1-winner]
	if f.Topic(lost.own.Topic) != nil {
		f.t.Fatal("the histories were merged")
	}
	f.use()
	for p := range f.told {
		f.wantFrom(p, 0)
	}
	for p, told := range lost.told {
		for offset, key := range told {
			// Both copies of a mirror go on from where they were.
			if _, reused := f.told[p][offset]; reused && p.Topic != "mirrored" {
				f.t.Errorf("both histories gave out offset %d of %s", offset, p.Dir())
			}
			if len(f.find(1-winner, key)) == 0 {
				f.t.Errorf("offset %d of %s, of the history that lost, is nowhere on its disk", offset, p.Dir())
			}
		}
	}
}

func TestForkIsWonByTheLongerHistory(t *testing.T) {
	for winner := range 2 {
		t.Run(fmt.Sprint("disk ", winner), func(t *testing.T) {
			onDisks(t, 2, func(r *rig) {
				f := newFork(r, winner)
				for range 2 {
					r.boot()
					f.wantWinner(winner)
					r.sleep(time.Minute)
					r.crash(r.machine.PowerCut)
				}
			})
		})
	}
}

func TestLateDiskWithTheShorterHistoryIsSetAside(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		f := newFork(r, 0)
		r.boot(1)
		r.mend(1)
		if len(r.Outranked()) > 0 {
			r.t.Fatal("it asked for a restart")
		}
		f.wantWinner(0)
	})
}

func TestLateDiskWithTheLongerHistoryAsksForARestart(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		f := newFork(r, 0)
		r.boot(0)
		r.mend(0)
		if len(r.Outranked()) == 0 {
			r.t.Fatal("it did not ask for a restart")
		}
		r.stop()
		r.boot()
		f.wantWinner(0)
	})
}

// The disk that failed has an old catalog, and comes up first after a power cut.
func TestStaleDiskAloneForAMomentCostsNothing(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.boot()
		names := []partition.Name{r.createOn(0, "first"), r.createOn(1, "second"), r.create("mirrored", 2)}
		for _, p := range names {
			r.put(p, 2, 100)
		}
		r.lose(0)
		r.sleep(10 * time.Minute)
		for _, p := range names {
			r.put(p, 2, 100)
		}
		r.sleep(time.Minute)
		r.crash(r.machine.PowerCut)
		r.boot(1)
		r.mend(1)
		r.stop()
		r.boot()
		r.sleep(aMoment)
		for _, p := range names {
			r.put(p, 1, 100)
			r.wantFrom(p, 0)
		}
	})
}

func TestAPiecesTwinThatRanApartIsNotMerged(t *testing.T) {
	onDisks(t, 3, func(r *rig) {
		inTurn(r)
		p := r.create("mirrored", 2)
		r.wantOn(p, 0, 1)
		r.put(p, 2, 100)
		r.stop()
		r.boot(0, 2)
		apart := r.put(p, 1, 100)
		r.stop()
		r.boot(0, 1)
		r.sleep(10 * time.Minute)
		r.put(p, 1, 100)
		r.stop()
		r.boot()
		r.sleep(aMoment)
		r.lose(0)
		if key, err := r.keyAt(p, apart); key != "" || err != nil {
			r.t.Errorf("offset %d has %q (%v), from the other history", apart, key, err)
		}
		if len(r.find(1, r.told[p][apart])) == 0 {
			r.t.Error("the other history's record is gone")
		}
	})
}
