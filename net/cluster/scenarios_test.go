//go:build !race

package cluster_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"kedge/store/batch"
	"kedge/store/control"
	"kedge/store/partition"
)

// These take the simulation through what chance seldom does. Each ends with all of its checks. They are too slow to be worth
// running under the race detector.

func TestACopyOfACompactedPartitionKnowsItsProducers(t *testing.T) {
	simulate(t, 1, site{1, 1, 1, 1}, func(w *world) {
		h := w.history("compacted-0")
		p := h.producers[1]
		w.put(h, w.newKeyed(true, p))
		w.put(h, w.newKeyed(false, p))
		w.compact(h)
		w.leadFromACopy(h)
		w.put(h, w.newKeyed(true, p))
	})
}

func TestACopyOfACompactedPartitionKnowsWhereItsEpochsBegan(t *testing.T) {
	simulate(t, 1, site{2, 2, 2, 2}, func(w *world) {
		h := w.history("compacted-0")
		w.put(h, w.newKeyed(true, nil))
		deposed := w.leader(h)
		w.isolate(deposed, cut)
		w.send(h, deposed.process, w.newKeyed(true, nil), false)
		w.sleep(tick)
		deposed.cutPower(deposed.machine)
		w.compact(h)
		w.leadFromACopy(h)
		// That copy is copied in turn, to another disk.
		leader := w.leader(h)
		p := leader.store.Find(h.Key)
		from := p.Standing().Copies[0]
		to := slices.IndexFunc(leader.settings.LogDirs, func(dir string) bool { return dir != from.Disk().Path })
		w.must(leader.store.MoveCopy(p, leader.settings.LogDirs[to]))
		w.until("the copy has moved", func() bool { return !slices.Contains(p.Standing().Copies, from) })
	})
}

// A tombstone's horizon is in the running time of the box that compacted it.
func TestACopyOnAnOlderBoxKeepsATombstoneForItsRetention(t *testing.T) {
	simulate(t, 1, site{1, 1, 1, 1}, func(w *world) {
		h := w.history("compacted-0")
		m := w.newKeyed(true, nil)
		id := binary.BigEndian.AppendUint64(nil, m.id)
		m.bytes = batch.Build(nil, []batch.Record{{Key: []byte("deleted")}, {Key: id, Value: id}})
		offset := w.put(h, m)
		w.compact(h)
		for _, b := range w.boxes {
			if !b.store.View().Partition(h.Key).Hosts(b.id) {
				b.store.Clock().CatchUp(48 * time.Hour) // delete.retention.ms is a day
			}
		}
		w.leadFromACopy(h)
		for range 2 {
			w.compact(h)
		}
		w.must(w.leader(h).store.Find(h.Key).Browse(offset, func(first partition.Browsed) bool {
			if first.Offset != offset {
				w.fatalf("the tombstone at offset %d is gone", offset)
			}
			return false
		}))
	})
}

func TestAFollowerIsWaitedForOnceItIsProposed(t *testing.T) {
	simulate(t, 1, site{1, 1, 1}, (*world).flicker)
}

func TestASnapshotServesABoxThatWasAwayAndOutlivesAPowerCut(t *testing.T) {
	simulate(t, 1, site{1, 1, 1}, func(w *world) {
		stayer, next := w.boxes[0], w.boxes[0].store.View().NextProducerID
		w.boxes[2].kill()
		before, _ := stayer.store.Ballot()
		for now := before; bytes.Equal(now.Snapshot, before.Snapshot); now, _ = stayer.store.Ballot() {
			// A few large commands fill the log sooner than many small ones.
			report := &control.Report{Node: stayer.id, Findings: make([]control.Finding, 4000)}
			if err := stayer.node.Propose(w.t.Context(), control.Command{Report: report}); !errors.Is(err, control.ErrStale) {
				w.fatalf("a report from no process came to %v", err)
			}
			w.must(stayer.node.Propose(w.t.Context(), control.Command{Lease: &control.Lease{From: next, To: next + 1}}))
			next++
		}
		w.heal()
		w.cutSitePower()
		w.heal()
		for _, b := range w.boxes {
			if got := b.store.View().NextProducerID; got != next {
				w.fatalf("box %d would lease from %d, not %d", b.id, got, next)
			}
		}
	})
}

func TestABoxThatAnswersButCannotCallGivesUpItsPartitions(t *testing.T) {
	simulate(t, 1, site{1, 1, 1}, func(w *world) {
		i := slices.IndexFunc(w.histories, func(h *history) bool { return w.leader(h).id != w.boxes[0].node.Controller() })
		h := w.histories[i]
		w.isolate(w.leader(h), barred)
		w.sleep(2 * session)
		w.put(h, w.newKeyed(true, nil))
	})
}

func (w *world) history(name string) *history {
	return w.histories[slices.IndexFunc(w.histories, func(h *history) bool { return h.name == name })]
}

// isolate spoils the links that go out from a box.
func (w *world) isolate(b *box, how flaw) {
	w.network.change(func() {
		for _, other := range w.boxes {
			w.network.flaws[link{b.id, other.id}] = how
		}
	})
}

func (w *world) until(what string, holds func() bool) {
	w.await(func() string {
		if holds() {
			return ""
		}
		w.sleep(tick)
		return "still waiting until " + what
	})
}

func (w *world) leader(h *history) *box {
	w.until(h.name+" has one leader", func() bool { return len(w.claimants(h)) == 1 })
	return w.claimants(h)[0]
}

// put returns the offset at which a message was acknowledged.
func (w *world) put(h *history, m *message) int64 {
	a := w.send(h, w.leader(h).process, m, true)
	if a == nil {
		w.fatalf("%s refused message %d", h.name, m.id)
	}
	w.until(fmt.Sprint("message ", m.id, " is answered"), func() bool { return a.outcome.Load() != nil })
	w.must(*a.outcome.Load())
	w.commit(h, a.offset, m, "acknowledged", a.to.id)
	return a.offset
}

// compact writes under the shared key, until the leader has dropped the first few of those records.
func (w *world) compact(h *history) {
	var offset int64
	for range 4 {
		offset = w.put(h, w.newKeyed(false, nil))
	}
	w.until(h.name+" is compacted", func() bool {
		w.put(h, w.newKeyed(false, nil))
		held, _ := w.audit(h, w.leader(h))
		return held[offset] == nil
	})
}

// leadFromACopy has the one box that is not a replica become one, and lead.
func (w *world) leadFromACopy(h *history) {
	leader := w.leader(h)
	assigned := func() *control.Partition { return leader.store.View().Partition(h.Key) }
	spare := w.boxes[slices.IndexFunc(w.boxes, func(b *box) bool { return !assigned().Hosts(b.id) })]
	w.must(leader.store.Steer([]control.Order{{Key: h.Key, Action: control.Reassign, Replicas: append([]int32{spare.id}, assigned().Replicas...)}})[0])
	w.until("the copy has caught up", func() bool { return assigned().Target == nil })
	w.must(leader.store.Steer([]control.Order{{Key: h.Key, Action: control.ElectPreferred}})[0])
	w.until("the copy leads", func() bool { return slices.Equal(w.claimants(h), []*box{spare}) })
}

func TestTheOnlyReplicaComesBackAfterAnotherHistoryMovedIt(t *testing.T) {
	simulate(t, 1, site{3, 3, 3}, func(w *world) {
		w.create("single", 1, 1, kind{})
		w.heal()
		h := w.history("single-0")
		b := w.leader(h)
		w.histories = w.histories[:len(w.histories)-1] // it is to lose its records
		on := func() string { return b.store.Find(h.Key).Standing().Copies[0].Disk().Path[1:3] }
		first := slices.Index(b.volumes, on())
		from, to, other := b.volumes[first], b.volumes[(first+1)%3], b.volumes[(first+2)%3]
		bootWithout := func(volumes ...string) {
			b.die()
			b.bury()
			b.missing = volumes
			w.start(b)
			w.sleep(3 * session)
		}
		bootWithout(other)
		w.must(b.store.MoveCopy(b.store.Find(h.Key), "/"+to+"/kedge"))
		w.until("the copy has moved", func() bool { return on() == to })
		bootWithout(from, to)
		w.sleep(20 * session) // so that this history is the longer
		bootWithout()
	})
}
