package faults

import (
	"cmp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"kedge/test/harness"
)

// kedgeDisk runs one of kedge disk's commands against the box.
func (b *box) kedgeDisk(t *testing.T, arguments ...string) {
	t.Helper()
	harness.Must(t, command(b.diskCommand(arguments...)...))
}

func (b *box) diskCommand(arguments ...string) []string {
	firstListener := cmp.Or(b.AddrOf(harness.SSL), b.Addr())
	return append([]string{harness.KedgeBinary(), "disk", "--socket", "@kedge/" + portOf(firstListener)}, arguments...)
}

// move puts a partition's one copy on a disk, and waits until it is there and nowhere else.
func (b *box) move(t *testing.T, p partition, to disk) {
	t.Helper()
	admin := b.admin(t)
	moved, err := admin.AlterAllReplicaLogDirs(t.Context(), kadm.AlterReplicaLogDirsReq{to.dir(): {p.topic: {p.index: {}}}})
	harness.Must(t, err)
	moved.Each(func(r kadm.AlterReplicaLogDirsResponse) { harness.Must(t, r.Err) })
	harness.Eventually(t, "the move to end", func() bool { return slices.Equal(dirsOf(t, admin, p), []string{to.dir()}) })
}

// dirsOf returns the directories that the broker lists a partition under.
func dirsOf(t *testing.T, admin *kadm.Client, p partition) (dirs []string) {
	t.Helper()
	brokers, err := admin.DescribeAllLogDirs(t.Context(), kadm.TopicsSet{p.topic: {p.index: {}}})
	harness.Must(t, err)
	brokers.Each(func(d kadm.DescribedLogDir) {
		d.Topics.Each(func(kadm.DescribedLogDirPartition) { dirs = append(dirs, d.Dir) })
	})
	return dirs
}

func TestDiskIsSwappedUnderLoad(t *testing.T) {
	eachFilesystem(t, func(t *testing.T, filesystem string) {
		fresh := newDisk(t, filesystem)
		o := newOutage(t, newBox(t, filesystem, 2, nil), 0)
		o.runStreams(func(*stream) {
			o.kedgeDisk(t, "add", fresh.dir())
			o.kedgeDisk(t, "drain", o.victim.dir())
			o.kedgeDisk(t, "retire", o.victim.dir())
			o.victim.unplug(t)
		})
		o.disks[0] = fresh
		o.cutPower(t)
		o.boot(t)
		o.check(t, o.box)
		o.wantBare()
	})
}

func TestDeadDiskIsRetired(t *testing.T) {
	eachVictim(t, func(t *testing.T, filesystem string, victim int) {
		o := newOutage(t, newBox(t, filesystem, 2, quickFailover()), victim)
		runGently(t, o.box, o.witness, func() {
			o.killDisk(t, o.victim)
			o.failsOver()
			o.kedgeDisk(t, "retire", "--yes", o.victim.dir())
			o.theRestGoesOn()
		})
		// Only partitions with one copy, on that disk, may have lost anything.
		o.victim.remount(t)
		conn := harness.Dial(t, o.Addr())
		for p := range o.records {
			if o.victim.holds(p) && !slices.Contains(sideTopics, p.topic) {
				o.forfeit[p] = logStart(t, conn, p)
			}
		}
		for _, p := range o.lost {
			if len(readAll(t, conn, p)) == 0 {
				t.Fatalf("%v has lost what it took after the failover", p)
			}
		}
		o.checkThroughCut(t, o.witness)
		o.awaitLog(t, "it was retired", o.victim.dir())
	})
}
