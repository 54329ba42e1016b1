package uplink

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kedge/config"
	"kedge/store/batch"
	"kedge/store/log"
)

func testFlow(direction Direction) *flow {
	settings := &config.Uplink{Name: "hq", Compression: "zstd"}
	return newFlow(direction, newLink(settings, Options{Logger: slog.New(slog.DiscardHandler)}), nil)
}

// A history is a log in the making, with what a consumer of committed records gets from it.
type history struct {
	data      []byte
	end       int64
	aborted   []log.Aborted
	committed []int64
}

func (h *history) append(b batch.Batch) {
	b.Stamp(h.end, 0)
	h.data, h.end = append(h.data, b...), b.NextOffset()
}

// drawHistory interleaves two producers' transactions with plain batches. A record's key and timestamp are its offset.
func drawHistory(t *rapid.T) (h history) {
	open := make(map[int64][]int64)
	finish := func(id int64, commit bool) {
		if commit {
			h.committed = append(h.committed, open[id]...)
		} else if open[id] != nil {
			// The upstream does not say where a transaction ends.
			h.aborted = append(h.aborted, log.Aborted{ProducerID: id, FirstOffset: open[id][0], LastOffset: math.MaxInt64})
		}
		delete(open, id)
		h.append(batch.Marker(batch.Producer{ID: id}, commit, 0))
	}
	for range rapid.IntRange(1, 30).Draw(t, "batches") {
		id := rapid.Int64Range(0, 2).Draw(t, "producer")
		if id > 0 && rapid.Bool().Draw(t, "ends") {
			finish(id, rapid.Bool().Draw(t, "commits"))
			continue
		}
		var records []batch.Record
		for i := range rapid.Int64Range(1, 6).Draw(t, "records") {
			value := strings.Repeat("v", rapid.IntRange(0, 200).Draw(t, "size"))
			records = append(records, batch.Record{Timestamp: h.end + i, Key: fmt.Append(nil, h.end+i), Value: []byte(value)})
			open[id] = append(open[id], h.end+i)
		}
		b := batch.Build(nil, records)
		if id > 0 {
			b.MakeTransactional(batch.Producer{ID: id})
		}
		h.append(b)
	}
	finish(1, true)
	finish(2, false)
	h.committed = slices.Sorted(slices.Values(append(h.committed, open[0]...)))
	return h
}

func TestParcelsHoldJustTheCommittedRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		offset := rapid.Int64Range(0, h.end)
		span := func(name string) log.Range { return log.Range{From: offset.Draw(t, name), To: offset.Draw(t, name)} }
		from, limit, size := offset.Draw(t, "from"), offset.Draw(t, "limit"), rapid.IntRange(1, 2000).Draw(t, "parcel size")
		c := &cursor{newLane(source{}, "to"), position{Offset: from}, terms{maxParcel, span("suspects"), 2, span("skipped")}}
		c.lane.hold = &hold{at: limit}
		k := &packer{flow: testFlow(Push)}
		k.pack(c, h.data, h.aborted, size)

		owed := func(upTo int64) (sent []int64, skipped int64) {
			for _, offset := range h.committed {
				if from <= offset && offset < upTo && within(c.skipped, offset) {
					skipped++
				} else if from <= offset && offset < upTo {
					sent = append(sent, offset)
				}
			}
			return sent, skipped
		}
		var got []int64
		for _, p := range k.finish(true).parcels {
			if p.batch != nil {
				p.batch.Dispatch(batch.Producer{ID: 1}, 0, true, p.journey)
				if _, err := batch.Validate(p.batch, batch.Rules{MaxBytes: math.MaxInt32, AllowZstd: true}); err != nil {
					t.Fatal(err)
				}
				if count := p.batch.Count(); count > 1 && p.plainBytes > size || p.suspect && count > c.perParcel {
					t.Fatalf("a parcel has %d records in %d bytes", count, p.plainBytes)
				}
				_ = p.batch.EachRecord(func(r batch.Record) error { // it is valid
					if got = append(got, r.Timestamp); string(r.Key) != fmt.Sprint(r.Timestamp) {
						t.Fatalf("the record of %s has the timestamp %d", r.Key, r.Timestamp)
					}
					return nil
				})
			}
			// A transaction may end after any parcel.
			if want, skipped := owed(p.after.Offset); !slices.Equal(got, want) || p.after.Skipped != skipped {
				t.Fatalf("up to %+v the parcels have %v, want %v and %d skipped", p.after, got, want, skipped)
			}
		}
		if want, _ := owed(limit); !slices.Equal(got, want) {
			t.Fatalf("the parcels have %v, want %v", got, want)
		}
	})
}

func TestEveryJourneyEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, crossed := batch.Build(nil, []batch.Record{{}}), 0
		for range 100 {
			k := packer{flow: testFlow(rapid.SampledFrom([]Direction{Push, Push, Push, Pull}).Draw(t, "direction")), maxHops: config.MaxHops}
			if j, allowed := k.onward(b.Journey()); allowed {
				b, crossed = batch.Build(nil, []batch.Record{{}}), crossed+1
				b.Dispatch(nobody, -1, false, j)
			}
		}
		if crossed == 0 || crossed > 2*config.MaxHops {
			t.Fatalf("a batch crossed %d uplinks", crossed)
		}
	})
}

// FuzzFetched gives both readers whatever an upstream might send.
func FuzzFetched(f *testing.F) {
	var h history
	h.append(batch.Build(nil, []batch.Record{recordOf(heading{Direction: Push}, &page{})}))
	h.append(batch.Marker(batch.Producer{ID: 1}, true, 0))
	f.Add(h.data)
	f.Add(h.data[:len(h.data)-1])
	f.Add(make([]byte, 2*batch.HeaderSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		k, c := &packer{flow: testFlow(Pull)}, &cursor{lane: newLane(source{}, "to"), maxBytes: maxParcel}
		if k.pack(c, data, nil, maxParcel); c.at.Offset < 0 {
			t.Errorf("the cursor went back to %d", c.at.Offset)
		}
		book := &logbook{Options: k.Options, pushes: make(map[heading]pages)}
		_ = (&scan{wants: func([]byte) bool { return true }, visit: book.apply}).take(data) // it may refuse, but not crash
	})
}
