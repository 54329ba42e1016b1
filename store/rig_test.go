package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"kedge/config"
	"kedge/io/vfs"
	"kedge/io/vfs/simfs"
	"kedge/store"
	"kedge/store/batch"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/group"
	"kedge/store/log"
	"kedge/store/partition"
)

const (
	// aMoment is enough for a disk to be taken back and for small copies to catch up.
	aMoment = 15 * time.Second
	// failoverTime is a little over the default disk.failover.ms.
	failoverTime = time.Minute + time.Second
	// stateDir is on a volume of its own.
	stateDir = "/state"
)

// A rig is a store on simulated disks, which are known by their numbers. It is used inside a synctest bubble.
type rig struct {
	*store.Store
	t        *testing.T
	machine  *simfs.Machine
	files    vfs.FS
	settings *config.Broker
	stateDir string

	faults sync.Map     // from a disk's directory to the error of every call in it
	syncs  atomic.Int64 // calls that sync
	writes atomic.Int64 // calls that change anything

	told map[partition.Name]map[int64]string // the key of every record that was acknowledged
	sent int
}

func dir(number int) string { return fmt.Sprintf("/d%d/kedge", number) }

func newRig(t *testing.T, disks int) *rig {
	r := &rig{t: t, settings: config.Default(), told: make(map[partition.Name]map[int64]string)}
	r.settings.LogDirs = nil
	var volumes []string
	for number := range disks {
		volumes, r.settings.LogDirs = append(volumes, fmt.Sprint("d", number)), append(r.settings.LogDirs, dir(number))
	}
	r.machine = simfs.New(1, append(volumes, stateDir[1:])...)
	r.settings.Groups.OffsetsPartitions, r.settings.Disks.ReserveBytes = 1, 4<<10
	return r
}

// onDisks runs a test with a rig that has yet to boot.
func onDisks(t *testing.T, disks int, test func(*rig)) {
	r := newRig(t, disks)
	r.inBubble(t, func() { test(r) })
}

// inBubble runs part of a test, under a wall clock that starts in 2000.
func (r *rig) inBubble(t *testing.T, part func()) {
	synctest.Test(t, func(t *testing.T) {
		r.t = t
		defer func() {
			if r.Store != nil {
				r.stop()
			}
		}()
		part()
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) wantError(doing string, got, want error) {
	r.t.Helper()
	if !errors.Is(got, want) {
		r.t.Fatalf("%s: got %v, want %v", doing, got, want)
	}
}

func (r *rig) fault(op simfs.Op, path string) error {
	if op == simfs.Sync {
		r.syncs.Add(1)
	} else if op != simfs.Read {
		r.writes.Add(1)
	}
	volume, _, _ := strings.Cut(path[1:], "/")
	if err, ok := r.faults.Load("/" + volume + "/kedge"); ok {
		return err.(error)
	}
	return nil
}

func (r *rig) open() (err error) {
	r.files = r.machine.Boot(r.fault)
	r.Store, err = store.Open(store.Options{
		FS: r.files, Settings: r.settings, Logger: slog.New(slog.NewTextHandler(r.t.Output(), nil)), MaxOpenFiles: 1000, StateDir: r.stateDir,
	})
	return err
}

// boot starts the store with all its disks but the missing ones.
func (r *rig) boot(missing ...int) {
	r.t.Helper()
	r.faults.Clear()
	for _, number := range missing {
		r.faults.Store(dir(number), syscall.ENOENT)
	}
	r.must(r.open())
	synctest.Wait()
}

func (r *rig) stop() {
	r.t.Helper()
	err := r.Close()
	r.Store = nil
	r.sleep(aMoment) // for what the store leaves to a failed disk
	r.must(err)
}

// crash ends the store with the machine's Kill or PowerCut.
func (r *rig) crash(by func()) {
	by()
	_ = r.Close() // its disks are gone
	r.Store = nil
	r.sleep(aMoment)
}

func (r *rig) sleep(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

// lose fails a disk, and has the store notice.
func (r *rig) lose(number int) {
	r.t.Helper()
	d := r.disk(number).Online
	r.faults.Store(dir(number), syscall.EIO)
	r.wantError("checkpointing a dead disk", d.Checkpoint(), disk.ErrOffline)
	synctest.Wait()
}

// mend has a disk work again, and waits for the store to find that.
func (r *rig) mend(number int) {
	r.faults.Delete(dir(number))
	r.sleep(aMoment)
}

func (r *rig) disk(number int) store.DiskStatus {
	disks := r.Disks()
	return disks[slices.IndexFunc(disks, func(d store.DiskStatus) bool { return d.Path == dir(number) })]
}

// holders returns the numbers of the disks that have a partition in sync.
func (r *rig) holders(name partition.Name) (numbers []int) {
	for _, d := range r.Disks() {
		if slices.ContainsFunc(d.Copies, func(c store.CopyStatus) bool { return c.Name == name && c.Role == catalog.InSync }) {
			numbers = append(numbers, slices.Index(r.settings.LogDirs, d.Path))
		}
	}
	return numbers
}

func (r *rig) wantOn(name partition.Name, want ...int) {
	r.t.Helper()
	if got := r.holders(name); !slices.Equal(got, want) {
		r.t.Fatalf("%s is in sync on disks %v, want %v", name.Dir(), got, want)
	}
}

// createMany takes settings as "name=value".
func (r *rig) createMany(topic string, count int32, copies int16, settings ...string) (names []partition.Name) {
	r.t.Helper()
	want := store.NewTopic{Name: topic, Partitions: count, ReplicationFactor: copies, Overrides: make(map[string]string)}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		want.Overrides[name] = value
	}
	r.must(r.CreateTopics([]store.NewTopic{want}, false)[0].Err)
	for _, p := range r.Topic(topic).Partitions {
		names = append(names, p.Name)
	}
	return names
}

func (r *rig) create(topic string, copies int16, settings ...string) partition.Name {
	r.t.Helper()
	return r.createMany(topic, 1, copies, settings...)[0]
}

// createOn makes a topic whose one copy is on a disk.
func (r *rig) createOn(number int, topic string, settings ...string) partition.Name {
	r.t.Helper()
	name := r.create(topic, 1, settings...)
	r.must(r.MoveCopy(r.partition(name), dir(number)))
	r.sleep(time.Second)
	r.wantOn(name, number)
	return name
}

func (r *rig) partition(name partition.Name) *partition.Partition {
	r.t.Helper()
	topic := r.TopicByID(name.TopicID)
	if topic == nil {
		r.t.Fatalf("the topic %s is gone", name.Topic)
	}
	return topic.Partitions[name.Index]
}

type outcome chan error

func (o outcome) Settle(err error) func() {
	o <- err
	return nil
}

// offer sends a record with acks=all, and waits for the answer. One with no key gets its own.
func (r *rig) offer(name partition.Name, record batch.Record) (offset int64, err error) {
	if record.Key == nil {
		record.Key = []byte(r.newKey())
	}
	return r.send(name, batch.Build(nil, []batch.Record{record}), string(record.Key))
}

func (r *rig) newKey() string {
	r.sent++
	return fmt.Sprint("record-", r.sent, ".")
}

func (r *rig) send(name partition.Name, b batch.Batch, key string) (offset int64, err error) {
	settled := make(outcome, 1)
	appended, err := r.partition(name).Produce(partition.Offer{Records: b, AcksAll: true}, settled)
	if err == nil {
		err = <-settled
	}
	if err != nil {
		return 0, err
	}
	if r.told[name] == nil {
		r.told[name] = make(map[int64]string)
	}
	if _, reused := r.told[name][appended.BaseOffset]; reused {
		r.t.Errorf("offset %d of %s was given out twice", appended.BaseOffset, name.Dir())
	}
	r.told[name][appended.BaseOffset] = key
	return appended.BaseOffset, nil
}

// put appends records of a size, and returns the last one's offset.
func (r *rig) put(name partition.Name, count, size int) (offset int64) {
	r.t.Helper()
	for range count {
		var err error
		offset, err = r.offer(name, batch.Record{Value: make([]byte, size)})
		r.must(err)
	}
	return offset
}

// keyAt returns the key of the record at an offset, or "" if a consumer would be given a later one or none.
func (r *rig) keyAt(name partition.Name, offset int64) (key string, err error) {
	records, err := r.partition(name).Read(log.Query{Offset: offset, AtLeastOne: true}, false)
	if err != nil || records.Length == 0 {
		return "", err
	}
	if records.File != nil {
		defer records.File.Release()
		if err := records.File.View(records.Position, records.Length, func(data []byte) { records.Buffer = slices.Clone(data) }); err != nil {
			return "", err
		}
	}
	if b := batch.Batch(records.Buffer); b.BaseOffset() == offset && !b.Control() {
		err = b.EachRecord(func(record batch.Record) error {
			key = string(record.Key)
			return nil
		})
	}
	return key, err
}

// wantFrom checks that a partition starts at an offset, and has every record from there that it acknowledged.
func (r *rig) wantFrom(name partition.Name, start int64) {
	r.t.Helper()
	if got := r.start(name); got != start {
		r.t.Fatalf("%s starts at offset %d, want %d", name.Dir(), got, start)
	}
	for offset, want := range r.told[name] {
		if got, err := r.keyAt(name, offset); offset >= start && (got != want || err != nil) {
			r.t.Fatalf("offset %d of %s has %q (%v), want %q", offset, name.Dir(), got, err, want)
		}
	}
}

func (r *rig) wantAway(name partition.Name, offset int64) {
	r.t.Helper()
	_, err := r.keyAt(name, offset)
	r.wantError(fmt.Sprintf("reading offset %d of %s", offset, name.Dir()), err, disk.ErrOffline)
}

func (r *rig) start(name partition.Name) int64 {
	r.t.Helper()
	bounds, err := r.partition(name).Bounds()
	r.must(err)
	return bounds.Start
}

func (r *rig) commit(name partition.Name, offset int64) {
	r.t.Helper()
	tp := group.TopicPartition{Topic: name.Topic, Partition: name.Index}
	r.must(r.Groups().Commit(group.Caller{Group: "readers", Generation: -1}, []group.Offset{{TopicPartition: tp, TopicID: name.TopicID, Offset: offset}})[0])
}

func (r *rig) wantCommitted(name partition.Name, want int64) {
	r.t.Helper()
	offsets, err := r.Groups().Fetch("readers", []group.TopicPartition{{Topic: name.Topic, Partition: name.Index}})
	r.must(err)
	if offsets[0].Offset != want {
		r.t.Fatalf("the committed offset of %s is %d, want %d", name.Dir(), offsets[0].Offset, want)
	}
}

// tree lists the files under a directory.
func (r *rig) tree(root string) (paths []string) {
	r.t.Helper()
	names, err := r.files.List(root)
	r.must(err)
	for _, name := range names {
		path := filepath.Join(root, name)
		if below := r.tree(path); below != nil {
			paths = append(paths, below...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// find returns the segments of a disk that hold some text.
func (r *rig) find(number int, text string) []string {
	r.t.Helper()
	return slices.DeleteFunc(r.tree(dir(number)), func(path string) bool {
		data, err := vfs.ReadFile(r.files, path)
		r.must(err)
		return filepath.Ext(path) != ".log" || !bytes.Contains(data, []byte(text))
	})
}
