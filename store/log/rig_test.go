package log

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"kedge/config"
	"kedge/io/vfs"
	"kedge/io/vfs/simfs"
	"kedge/store/batch"
	"kedge/store/disk"
)

// A rig is one log on a simulated disk.
type rig struct {
	*Log
	t        *testing.T
	machine  *simfs.Machine
	fs       vfs.FS
	fault    simfs.Fault
	settings atomic.Pointer[config.Topic]
	said     bytes.Buffer
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRig(t *testing.T, segmentBytes int64) *rig {
	r := &rig{t: t, machine: simfs.New(1, "d")}
	r.settings.Store(&config.Default().Topic)
	r.settings.Load().SegmentBytes = segmentBytes
	check(must(disk.Format("/d", disk.ID{1}, r.diskOptions())).Close())
	r.start()
	t.Cleanup(r.kill)
	return r
}

func (r *rig) diskOptions() disk.Options {
	r.fs = r.machine.Boot(r.fault)
	return disk.Options{FS: r.fs, Logger: slog.New(slog.NewTextHandler(&r.said, nil)), Clock: disk.NewClock(), Settings: config.Default().Disks, MaxOpenFiles: 4}
}

func (r *rig) start() {
	d := must(disk.Open("/d", r.diskOptions()))
	options := Options{Key: disk.Key{Topic: disk.ID{2}}, Name: "t-0", Settings: &r.settings, OnSettle: func(*disk.Wakes) {}}
	remains := must(d.Load())
	d.Clock.Resume(remains.Age)
	r.Log = must(Open(d, options, remains, math.MaxInt64))
	check(d.Start())
}

// kill ends the process, and leaves fs ready for damage.
func (r *rig) kill() {
	r.machine.Kill()
	if r.Log != nil {
		_ = r.disk.Close()
	}
	r.Log, r.fs = nil, r.machine.Boot(nil)
}

func (r *rig) stop() {
	check(r.disk.Close())
	r.Log = nil
	r.kill()
}

func (r *rig) appendBatch(b batch.Batch) {
	must(r.Append(b, 0))
	check(r.disk.AwaitCommits())
}

// fill appends batches of one record each, stamped with ten times its offset.
func (r *rig) fill(count, size int) {
	for range count {
		end := r.Extent().End
		r.appendBatch(batch.Build(nil, []batch.Record{{Timestamp: 10 * end.Offset, Value: make([]byte, size)}}))
	}
}

func (r *rig) readAt(q Query) (batches []batch.Batch) {
	q.UpTo = r.Extent().Settled
	records := must(r.Read(q))
	data := records.Buffer
	if records.File != nil {
		check(records.File.View(records.Position, records.Length, func(view []byte) { data = slices.Clone(view) }))
		records.File.Release()
	}
	for len(data) > 0 {
		size := batch.Batch(data).Size()
		batches, data = append(batches, data[:size]), data[size:]
	}
	return batches
}

// offsets reads the whole log as a consumer would, and returns what it holds as ranges such as "0-4 6-9".
func (r *rig) offsets() string {
	var ranges [][2]int64
	next := r.Extent().Start
	for {
		batches := r.readAt(Query{Offset: next, MaxBytes: 100_000, AtLeastOne: true})
		if len(batches) == 0 {
			break
		}
		for _, b := range batches {
			if !b.Intact() {
				r.t.Fatalf("a damaged batch was served at %d", b.BaseOffset())
			}
			if len(ranges) == 0 || b.BaseOffset() != next {
				ranges = append(ranges, [2]int64{b.BaseOffset()})
			}
			ranges[len(ranges)-1][1], next = b.LastOffset(), b.NextOffset()
		}
	}
	var text []string
	for _, run := range ranges {
		text = append(text, fmt.Sprintf("%d-%d", run[0], run[1]))
	}
	return strings.Join(text, " ")
}

func (r *rig) expect(offsets string, said ...string) {
	r.t.Helper()
	if got := r.offsets(); got != offsets {
		r.t.Errorf("the log holds %q, want %q", got, offsets)
	}
	for _, words := range said {
		if !strings.Contains(r.said.String(), words) {
			r.t.Errorf("the broker's log lacks %q:\n%s", words, &r.said)
		}
	}
}

func firstSegment(suffix string) string {
	return fmt.Sprintf("/d/t-0/%020d%s", 0, suffix)
}

func (r *rig) edit(path string, change func([]byte) []byte) {
	check(vfs.WriteFile(r.fs, path, change(must(vfs.ReadFile(r.fs, path)))))
}

// flip spoils a byte of the n-th batch in the first segment, whose batches are all of one size.
func (r *rig) flip(n, at int) {
	r.edit(firstSegment(segmentSuffix), func(data []byte) []byte {
		data[n*batch.Batch(data).Size()+at] ^= 0x40
		return data
	})
}
