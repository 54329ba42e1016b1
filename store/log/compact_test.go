package log

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"kedge/store/batch"
)

func compactionTest(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, 1<<20).compacting()) })
}

func TestTombstoneOutlivesWhatItDeletesByTheRetention(t *testing.T) {
	compactionTest(t, func(r *rig) {
		r.put("a=1", "b=1")
		r.put("a", "c=1")
		time.Sleep(2 * time.Hour) // its age before the first pass does not count
		r.compact(r.terms())
		r.holds("1:b=1 2:a 3:c=1")

		time.Sleep(59 * time.Minute)
		r.put("b=2")
		r.compact(r.terms())
		r.stop()
		r.start()
		r.holds("2:a 3:c=1 4:b=2")

		time.Sleep(2 * time.Hour)
		r.put("c=2")
		held := r.terms()
		held.KeepTombstones = true
		r.compact(held)
		r.holds("2:a 4:b=2 5:c=2")

		time.Sleep(time.Hour)
		r.compact(r.terms())
		r.holds("4:b=2 5:c=2")
		if len(r.segments) != 2 {
			r.t.Errorf("%d segments are left, want a merged one and the active one", len(r.segments))
		}
	})
}

func TestTransactionsUnderCompaction(t *testing.T) {
	compactionTest(t, func(r *rig) {
		producer := batch.Producer{ID: 7}
		r.appendBatch(sentBy(keyed("a=1"), 7, 0, true))
		r.appendBatch(batch.Marker(producer, true, 0))
		r.appendBatch(sentBy(keyed("a=aborted"), 7, 1, true))
		r.appendBatch(batch.Marker(producer, false, 0))
		r.appendBatch(sentBy(keyed("b=1"), 7, 2, true))
		r.appendBatch(batch.Marker(producer, true, 0))
		r.seal()
		r.appendBatch(sentBy(keyed("a=open"), 7, 3, true))
		r.compact(r.terms())
		r.holds("0:a=1 1:| 3:| 4:b=1 5:| 6:a=open")

		time.Sleep(2 * time.Hour)
		r.appendBatch(batch.Marker(producer, true, 0))
		r.compact(r.terms())
		r.holds("1:| 4:b=1 5:| 6:a=open 7:|") // the first marker has only now lost its records
		if aborted := r.AbortedIn(Range{0, 8}); aborted != nil {
			r.t.Errorf("%v is remembered after its marker has gone", aborted)
		}

		time.Sleep(2 * time.Hour)
		r.compact(r.terms())
		r.holds("4:b=1 5:| 6:a=open 7:|")
	})
}

func TestLagsAndRatioDecideWhenToCompact(t *testing.T) {
	compactionTest(t, func(r *rig) {
		s := r.settings.Load()
		s.MinCompactionLag, s.MaxCompactionLag, s.MinDirtyRatio = time.Minute, time.Hour, 0.9
		r.put("a=1", "a=2", "b=1")
		r.compact(r.terms())
		r.holds("0:a=1 1:a=2 2:b=1")
		time.Sleep(2 * time.Minute)
		r.compact(r.terms())
		r.holds("1:a=2 2:b=1")

		r.put("a=3")
		r.seal()
		r.put("b=2")
		time.Sleep(30 * time.Minute)
		must(r.Compact(r.terms()))
		r.holds("1:a=2 2:b=1 3:a=3 4:b=2")
		time.Sleep(31 * time.Minute)
		must(r.Compact(r.terms()))
		r.holds("3:a=3 4:b=2")
	})
}

func TestCompactedSegmentsStillExpire(t *testing.T) {
	compactionTest(t, func(r *rig) {
		s := r.settings.Load()
		s.Delete, s.Retention = true, time.Hour
		r.put("a=1", "a=2")
		r.seal()
		time.Sleep(40 * time.Minute)
		r.put("b=1", "b=2")
		r.compact(r.terms())
		time.Sleep(21 * time.Minute)
		must(r.Trim(r.Retained(4, 4)))
		r.holds("3:b=2")
	})
}

func TestFullDiskPutsCompactionOff(t *testing.T) {
	r := newRig(t, 1<<20).compacting()
	big := string(make([]byte, 100_000))
	r.put("a=1", "a=2", "big="+big)
	r.seal()
	r.machine.SetCapacity("/d", 1<<20)
	if _, err := r.Compact(r.terms()); !errors.Is(err, errNoRoom) {
		t.Errorf("got %v on a full disk", err)
	}
	r.expect("0-2")
	r.machine.SetCapacity("/d", 1<<30)
	r.compact(r.terms())
	if got := r.consume(); len(got) != 2 {
		t.Errorf("%d records are left, want 2", len(got))
	}
}

func TestReaderWithAnOldHighWatermarkStopsThere(t *testing.T) {
	r := newRig(t, 1<<20).compacting()
	r.put("a=1")
	r.put("b=1")
	old := r.Extent().Settled
	r.put("a=2")
	r.compact(r.terms())
	if got := must(r.Read(Query{UpTo: old, MaxBytes: 1000})); got.First != 1 || got.Next != 2 || got.Length != int64(len(keyed("b=1"))) {
		t.Errorf("got %d bytes for offsets %d up to %d", got.Length, got.First, got.Next)
	}
}

func TestTenTimesTheKeysThatFit(t *testing.T) {
	const buffer, keys = 256 << 10, 10 * (256 << 10) / bytesPerKey
	r := newRig(t, 1<<20).compacting()
	for round := range 2 {
		for first := 0; first < keys; first += 1024 {
			words := make([]string, 1024)
			for i := range words {
				words[i] = fmt.Sprintf("%d=%d", first+i, round)
			}
			r.put(words...)
		}
	}
	r.seal()
	want := plainlyCompacted(r.consume())

	// Measured when a pass has filled its map and begins to read the log again, before the simulated disk holds a draft.
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var passes int
	var peak int64
	for ran := true; ran; passes++ {
		c, before, reads := r.terms(), live(), 0
		c.BufferBytes = buffer
		c.Pace = func(int) error {
			if reads++; reads == 12 && r.draft == nil {
				peak = max(peak, live()-before)
			}
			return nil
		}
		ran = must(r.Compact(c))
	}
	t.Logf("%d keys took %d passes and at most %d KiB", keys, passes-1, peak>>10)
	if peak < buffer || peak > buffer+2*scanChunk {
		t.Errorf("a pass held %d bytes, with a buffer of %d", peak, buffer)
	}
	if got := r.consume(); !slices.Equal(got, want) {
		t.Errorf("%d records are left, want %d", len(got), len(want))
	}
}

func TestCompactionGivesWayAtAnyMoment(t *testing.T) {
	for name, c := range map[string]struct {
		interrupt func(*rig)
		want      []string
	}{
		"trim":   {func(r *rig) { must(r.Trim(2)); check(r.disk.Checkpoint()) }, []string{"b=2"}},
		"rewind": {func(r *rig) { check(r.Rewind(2)) }, []string{"a=1", "b=1"}},
		"close":  {func(r *rig) { r.Close(); check(Discard(r.disk, r.name, r.key.Topic)) }, nil},
	} {
		// A pass over two segments reads each three times, and then writes.
		for step := range 7 {
			r := newRig(t, 1<<20).compacting()
			r.put("a=1", "b=1")
			r.seal()
			r.put("b=2")
			r.seal()
			terms, calls := r.terms(), 0
			terms.Pace = func(int) error {
				if calls++; calls == step+1 {
					c.interrupt(r)
				}
				return nil
			}
			if _, err := r.Compact(terms); err != nil || calls <= step {
				t.Fatalf("%s at step %d of %d: %v", name, step, calls, err)
			}
			r.stop()
			r.start()
			var got []string
			for _, s := range r.consume() {
				got = append(got, s.word)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s at step %d left %q, want %q", name, step, got, c.want)
			}
		}
	}
}

// A deposed leader cuts its log where the next epoch began, even if the records there are long gone.
func TestScanOfACompactedLogFindsWhereEachEpochBegan(t *testing.T) {
	compactionTest(t, func(r *rig) {
		for epoch, words := range [][]string{{"a=1", "b=1"}, {"a=2", "a=3"}, {"a=4", "a=5", "c=1"}} {
			for _, word := range words {
				must(r.Append(keyed(word), int32(epoch)))
			}
		}
		check(r.disk.AwaitCommits())
		r.compact(r.terms())
		r.stop()
		r.loseCheckpoint()
		r.start()
		r.holds("1:b=1 5:a=5 6:c=1")
		if want := (epochs{{0, 0}, {1, 2}, {2, 4}}); !slices.Equal(r.epochs, want) {
			r.t.Errorf("the epochs begin at %v, want %v", r.epochs, want)
		}
	})
}
