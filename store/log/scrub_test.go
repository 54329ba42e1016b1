package log

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kedge/store/batch"
)

func (r *rig) scrubAll(interval time.Duration) (bytes int) {
	for n := must(r.Scrub(interval)); n > 0; n = must(r.Scrub(interval)) {
		bytes += n
	}
	return bytes
}

func (r *rig) healFrom(donor *rig) {
	for must(r.Heal(Donors{[]*Log{r.Log, donor.Log}, donor.Extent().Settled}, unpaced)) {
	}
}

// The segment is sparse, so a base offset can change and still be in order.
func TestScrubFindsEveryFlippedBit(t *testing.T) {
	compactionTest(t, func(r *rig) {
		donor := newRig(r.t, 1<<20).compacting()
		for _, r := range []*rig{r, donor} {
			for _, key := range []string{"a", "b", "c", "d"} {
				r.put(slices.Repeat([]string{"e=0"}, 20)...)
				r.put(key + "=1")
			}
			r.put("e=1")
			r.compact(r.terms())
		}
		size := len(keyed("a=1"))
		second := batch.HeaderSize + size // the epoch's first batch has left its header
		report := fmt.Sprintf("from_byte=%d to_byte=%d first_offset=21 last_offset=61", second, second+size)
		for bit := range 8 * size {
			r.edit(firstSegment(segmentSuffix), func(data []byte) []byte {
				data[second+bit/8] ^= 1 << (bit % 8)
				return data
			})
			time.Sleep(time.Minute)
			r.said.Reset()
			r.scrubAll(time.Second)
			if r.holds("20:a=1 62:c=1 83:d=1 84:e=1"); !strings.Contains(r.said.String(), report) {
				r.t.Fatalf("bit %d: the broker's log lacks %q:\n%s", bit, report, &r.said)
			}
			r.healFrom(donor)
			r.holds("20:a=1 41:b=1 62:c=1 83:d=1 84:e=1")
		}
	})
}

func TestScrubIsRememberedAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 4<<20)
		r.fill(30, 100_000)
		expect := func(want int64) {
			t.Helper()
			if got := int64(r.scrubAll(time.Hour)); got < want || got > want+1 {
				t.Errorf("the scrub read %d bytes, want %d", got, want)
			}
		}
		expect(0)
		time.Sleep(61 * time.Minute)
		expect(r.Size())
		time.Sleep(40 * time.Minute)
		r.stop()
		r.start()
		expect(0)
		time.Sleep(21 * time.Minute)
		expect(r.Size())
	})
}

func TestReaderFindsDamagedRecordsWithoutTheScrub(t *testing.T) {
	for _, size := range []int{100, large} {
		r := newRig(t, 1<<20)
		r.fill(10, size)
		r.stop()
		r.flip(4, places["record"])
		r.start()
		r.readAt(Query{MaxBytes: 1 << 20})
		// A consumer that has been sent the batch asks for it again.
		if got := r.readAt(Query{Offset: 4, MaxBytes: 1 << 20}); got[0].BaseOffset() != 5 {
			t.Errorf("a read at 4 began at %d", got[0].BaseOffset())
		}
		r.expect("0-3 5-9", "first_offset=4 last_offset=4")
	}
}

func TestCopiesHealEachOther(t *testing.T) {
	a, b := newRig(t, 1<<20), newRig(t, 1<<20)
	for r, flips := range map[*rig][]int{a: {2, 5, 9}, b: {5, 7}} {
		r.fill(10, 100)
		r.stop()
		for _, n := range flips {
			r.flip(n, places["record"])
		}
		r.start()
		r.offsets()
	}
	a.healFrom(b)
	b.healFrom(a)
	for _, r := range []*rig{a, b} {
		r.fill(1, 100)
		r.kill()
		r.start()
		r.expect("0-4 6-10", "healed")
		if lost := r.Lost(Range{0, 11}); !slices.Equal(lost, []Range{{5, 6}}) {
			t.Errorf("lost %v, want only what neither copy had", lost)
		}
	}
}

func TestHealedMarkerEndsItsTransaction(t *testing.T) {
	a, b := newRig(t, 1<<20), newRig(t, 1<<20)
	data := sentBy(keyed("a=aborted"), 7, 0, true)
	for _, r := range []*rig{a, b} {
		r.appendBatch(data)
		r.appendBatch(batch.Marker(batch.Producer{ID: 7}, false, 0))
		r.put("b=1")
	}
	a.stop()
	a.loseCheckpoint()
	a.flip(1, places["checksum"])
	a.start()
	a.healFrom(b)
	a.holds("1:| 2:b=1")
	if stable := a.Stable(3); stable != 3 {
		t.Errorf("the log is stable up to %d", stable)
	}
}

func (r *rig) loseCheckpoint() {
	check(r.fs.RemoveAll("/d/checkpoint.0"))
	check(r.fs.RemoveAll("/d/checkpoint.1"))
}
