package store_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"kedge/store"
	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/partition"
)

// fill produces until the disk is full.
func (r *rig) fill(name partition.Name) {
	r.t.Helper()
	for range 1000 {
		if _, err := r.offer(name, batch.Record{Value: make([]byte, 128<<10)}); err != nil {
			r.wantError("filling a disk", err, syscall.ENOSPC)
			return
		}
	}
	r.t.Fatal("the disk does not fill")
}

func TestEveryDiskFailsAndReturns(t *testing.T) {
	for disks := 1; disks <= 2; disks++ {
		t.Run(fmt.Sprint(disks, " disks"), func(t *testing.T) {
			onDisks(t, disks, func(r *rig) {
				r.boot()
				p := r.create("events", 2)
				for number := range disks {
					r.commit(p, r.put(p, 3, 100))
					r.lose(number)
				}
				r.sleep(10 * time.Minute)
				r.wantError("creating a topic", r.CreateTopics([]store.NewTopic{{Name: "late", Partitions: 1, ReplicationFactor: 1}}, false)[0].Err, disk.ErrOffline)
				// The one that is furthest behind comes first.
				for number := range disks {
					r.mend(number)
					r.sleep(failoverTime)
					r.put(p, 1, 100)
				}
				r.wantFrom(p, 0)
				r.wantCommitted(p, int64(3*disks-1))
				r.commit(p, 1)
			})
		})
	}
}

func TestDiskFailsInTheMiddleOfAMove(t *testing.T) {
	for victim, role := range []string{"source", "target"} {
		t.Run(role, func(t *testing.T) {
			onDisks(t, 3, func(r *rig) {
				r.settings.Disks.CopyBytesPerSecond = 1 << 20
				r.boot()
				p := r.createOn(0, "events")
				r.put(p, 12, 512<<10)
				r.must(r.MoveCopy(r.partition(p), dir(1)))
				r.sleep(2 * time.Second)
				r.wantOn(p, 0)
				r.lose(victim)
				r.sleep(failoverTime)
				r.put(p, 1, 100)
				r.mend(victim)
				r.sleep(time.Minute)
				r.put(p, 1, 100)
				r.wantFrom(p, 0)
				var keepers []int
				for number := range 3 {
					if len(r.find(number, r.told[p][0])) > 0 {
						keepers = append(keepers, number)
					}
				}
				if len(keepers) != 1 {
					r.t.Fatalf("a topic with one copy is on disks %v", keepers)
				}
			})
		})
	}
}

func TestFlappingDiskIsLeftOutForLonger(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.boot()
		p := r.create("events", 2)
		var returns int
		for range 3600 {
			if r.disk(0).Online != nil {
				returns++
				r.lose(0)
				r.faults.Delete(dir(0))
				r.put(p, 1, 100)
			}
			r.sleep(time.Second)
		}
		if returns < 10 || returns > 20 {
			r.t.Fatalf("the disk was taken back %d times in an hour", returns)
		}
		r.sleep(11 * time.Minute)
		r.wantOn(p, 0, 1)
		r.lose(1)
		r.wantFrom(p, 0)
	})
}

func TestAFlappingDiskSaysHowLongItRestsAndCanBeAddedAtOnce(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.boot()
		p := r.create("events", 2)
		flap := func(want time.Duration) {
			r.lose(0)
			r.faults.Delete(dir(0))
			r.put(p, 1, 100)
			if got := r.disk(0).Rest; got.Round(time.Second) != want {
				r.t.Fatalf("it rests for %v, want %v", got, want)
			}
		}
		for _, seconds := range []time.Duration{0, 2, 4, 8, 16, 32} {
			flap(seconds * time.Second)
			r.sleep((seconds + 3) * time.Second)
			r.wantOn(p, 0, 1)
		}
		flap(64 * time.Second)
		r.must(r.AddDisk(dir(0)))
		r.sleep(time.Second)
		r.wantOn(p, 0, 1)

		r.sleep(22 * time.Minute)
		flap(0)
	})
}

func TestFullDiskIsNotAStandInWhileAnotherHasRoom(t *testing.T) {
	onDisks(t, 3, func(r *rig) {
		r.machine.SetCapacity(dir(1), 16<<20)
		r.settings.Disks.MovePercent = 100
		r.boot()
		p := r.createOn(0, "events")
		r.put(p, 3, 100)
		r.fill(r.createOn(1, "bulk"))
		r.lose(0)
		r.sleep(failoverTime)
		r.put(p, 3, 512<<10)
		r.wantOn(p, 2)
	})
}

func TestDropOldestGoesByAgeAcrossTopics(t *testing.T) {
	onDisks(t, 1, func(r *rig) {
		r.settings.Disks.MaxBytes, r.settings.Disks.DropOldest = 32<<20, true
		r.boot()
		table, older, newer := r.create("table", 1, "cleanup.policy=compact"), r.create("older", 1), r.create("newer", 1)
		fillSlowly := func(p partition.Name, mebibytes int) {
			for range 4 * mebibytes {
				r.put(p, 1, 256<<10)
				r.sleep(time.Second)
			}
		}
		fillSlowly(table, 1)
		fillSlowly(older, 12)
		fillSlowly(newer, 18)
		if start := r.start(older); start == 0 || start > 32 {
			r.t.Fatalf("the older topic starts at offset %d of 48", start)
		}
		r.wantFrom(newer, 0)
		fillSlowly(newer, 32)
		r.wantFrom(older, 48)
		r.wantFrom(table, 0)
	})
}

func TestRefusingDiskDropsNothing(t *testing.T) {
	onDisks(t, 1, func(r *rig) {
		r.settings.Disks.MaxBytes = 16 << 20
		r.boot()
		p := r.create("events", 1)
		r.fill(p)
		r.sleep(time.Hour)
		r.commit(p, 1)
		r.wantFrom(p, 0)
		deletions := []store.Deletion{{Partition: r.partition(p), Before: -1}}
		r.DeleteRecords(deletions)
		r.must(deletions[0].Err)
		r.put(p, 20, 512<<10)
	})
}
