package store_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"kedge/store"
	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

func TestFailoverWaitsAndThenGoesStraightOn(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.boot()
		p := r.createOn(0, "events")
		r.put(p, 3, 100)
		r.lose(0)
		r.sleep(59 * time.Second)
		_, err := r.offer(p, batch.Record{})
		r.wantError("producing before disk.failover.ms", err, disk.ErrOffline)
		r.sleep(2 * time.Second)
		if offset := r.put(p, 1, 100); offset != 3 {
			r.t.Fatalf("it went on at offset %d", offset)
		}
		r.wantAway(p, 2)
		r.mend(0)
		r.wantOn(p, 0)
		r.wantFrom(p, 0)
	})
}

func TestTwoFailoversInTurn(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("return=%v/restart=%t", order, restart), func(t *testing.T) {
				onDisks(t, 3, func(r *rig) {
					r.machine.SetCapacity(dir(2), 1<<30) // so that it is chosen last
					r.boot()
					p := r.createOn(0, "events")
					var lastOn [2]int64
					for number := range lastOn {
						r.wantOn(p, number)
						lastOn[number] = r.put(p, 3, 100)
						r.commit(p, lastOn[number])
						r.lose(number)
						r.sleep(failoverTime)
					}
					r.put(p, 3, 100)
					if restart {
						r.crash(r.machine.PowerCut)
						r.boot(0, 1)
					}
					r.wantAway(p, lastOn[0])
					r.wantAway(p, lastOn[1])
					r.mend(order[0])
					r.put(p, 3, 100)
					r.wantAway(p, lastOn[order[1]])
					r.mend(order[1])
					r.put(p, 3, 100)
					r.wantFrom(p, 0)
					r.wantCommitted(p, lastOn[1])
				})
			})
		}
	}
}

func TestRetiringGivesUpOnlyWhatTheDiskAloneHeld(t *testing.T) {
	for _, wait := range []time.Duration{0, failoverTime} {
		t.Run(fmt.Sprint("after ", wait), func(t *testing.T) {
			onDisks(t, 2, func(r *rig) {
				r.boot()
				single, mirrored := r.createOn(0, "single"), r.create("mirrored", 2)
				r.put(single, 3, 100)
				r.put(mirrored, 3, 100)
				r.lose(0)
				r.sleep(wait)
				for _, c := range r.disk(0).Copies {
					if c.Sole != (c.Name == single) {
						r.t.Fatalf("what would be given up is listed wrongly: %+v", c)
					}
				}
				r.must(r.RetireDisk(r.disk(0).ID))
				r.put(single, 1, 100)
				r.wantFrom(single, 3)
				r.wantFrom(mirrored, 0)

				r.crash(r.machine.PowerCut)
				r.boot()
				r.wantFrom(single, 3)
				r.wantOn(mirrored, 1)
			})
		})
	}
}

func TestRetiringKeepsWhatEarlierLostDisksHold(t *testing.T) {
	for _, retired := range [][]int{{1}, {2}, {1, 2}, {2, 1}} {
		for _, wait := range []time.Duration{0, failoverTime} {
			for _, backFirst := range []bool{false, true} {
				t.Run(fmt.Sprintf("retired=%v/after=%v/backFirst=%t", retired, wait, backFirst), func(t *testing.T) {
					onDisks(t, 4, func(r *rig) { retireAmongLostDisks(r, retired, wait, backFirst) })
				})
			}
		}
	}
}

// retireAmongLostDisks has a partition lose disks 0, 1 and 2 in turn. Some are retired, and the others return.
func retireAmongLostDisks(r *rig, retired []int, wait time.Duration, backFirst bool) {
	p := inTurn(r)
	var lastOn [3]int64
	for number := range lastOn {
		r.sleep(failoverTime)
		r.wantOn(p, number)
		lastOn[number] = r.put(p, 2, 100)
		r.lose(number)
	}
	if r.sleep(wait); backFirst {
		r.mend(0)
	}
	for _, number := range retired {
		r.must(r.RetireDisk(r.disk(number).ID))
		delete(r.told[p], lastOn[number]-1)
		delete(r.told[p], lastOn[number])
	}
	r.sleep(failoverTime)
	if !backFirst {
		r.wantAway(p, 0)
	}
	for end := lastOn[2] + 1; end <= lastOn[2]+2; end++ {
		if records, err := r.partition(p).Read(log.Query{Offset: lastOn[2], AtLeastOne: true}, false); slices.Contains(retired, 2) && (records.Next != end || err != nil) {
			r.t.Errorf("a consumer of the records that were given up gets to offset %d (%v), want %d", records.Next, err, end)
		}
		r.put(p, 1, 100)
	}
	r.crash(r.machine.PowerCut)
	r.boot(retired...)
	r.sleep(aMoment)
	r.wantFrom(p, 0)
	if shortfalls := store.Shortfalls(r.Disks()); slices.ContainsFunc(shortfalls, func(s store.Shortfall) bool { return s.Name == p }) {
		r.t.Errorf("it lacks %v", shortfalls)
	}
}

func TestRetentionDoesNotSkipWhatIsAway(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.boot()
		p := r.createOn(0, "events", "retention.ms=3600000")
		r.put(p, 3, 100)
		r.lose(0)
		r.sleep(50 * time.Minute)
		r.wantAway(p, 0)
		r.mend(0)
		r.wantFrom(p, 0)
	})
}

func TestTopicDeletedWhileItsDiskIsAway(t *testing.T) {
	onDisks(t, 2, func(r *rig) {
		r.boot()
		old := r.createOn(0, "events")
		r.put(old, 3, 100)
		r.stop()
		r.boot(0)
		r.must(r.DeleteTopics([]*store.Topic{r.Topic("events")})[0])
		again := r.create("events", 2)
		r.put(again, 1, 100)
		r.mend(0)
		r.sleep(time.Minute)
		r.wantOn(again, 0, 1)
		if left := r.find(0, r.told[old][0]); len(left) > 0 {
			r.t.Fatalf("the deleted records are still in %v", left)
		}
		r.lose(1)
		r.wantFrom(again, 0)
	})
}

// spanning returns a batch that takes many offsets and few bytes.
func spanning(offsets uint32) batch.Batch {
	const checksumAt, attributesAt, lastOffsetDeltaAt, countAt = 17, 21, 23, 57
	b := batch.Build(nil, []batch.Record{{}})
	binary.BigEndian.PutUint32(b[lastOffsetDeltaAt:], offsets-1)
	binary.BigEndian.PutUint32(b[countAt:], offsets)
	binary.BigEndian.PutUint32(b[checksumAt:], disk.Checksum(b[attributesAt:]))
	return b
}

func TestCeilingIsRenewedAheadOfAppends(t *testing.T) {
	onDisks(t, 3, func(r *rig) {
		r.boot()
		p := r.createOn(0, "events")
		for range 5 * 8 {
			r.must(partition.Lease{Partition: r.partition(p)}.Write(spanning(partition.LeaseStep / 8)).Wait())
			r.sleep(time.Millisecond)
		}
		last := r.put(p, 1, 100)
		r.crash(r.machine.PowerCut)
		r.boot(0)
		r.sleep(failoverTime)
		if next := r.put(p, 1, 100); next <= last || last != 5*partition.LeaseStep {
			r.t.Fatalf("it had reached offset %d, and went on at %d", last, next)
		}
		r.mend(0)
		r.wantFrom(p, 0)
	})
}
