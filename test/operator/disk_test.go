package operator

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"kedge/test/harness"
)

type listedDisk struct {
	Path, ID, State string
}

func (b box) diskWith(input io.Reader, args ...string) outcome {
	b.t.Helper()
	_, port, _ := net.SplitHostPort(b.Addr())
	return kedge(b.t, input, append([]string{"disk", "--socket", "@kedge/" + port}, args...)...)
}

func (b box) disk(args ...string) outcome {
	b.t.Helper()
	return b.diskWith(nil, args...)
}

func (b box) listed(path string) (disks []listedDisk) {
	b.t.Helper()
	var report struct{ Disks []listedDisk }
	harness.Must(b.t, json.Unmarshal([]byte(b.disk("list", "--json").want(0).output), &report))
	return slices.DeleteFunc(report.Disks, func(d listedDisk) bool { return d.Path != path })
}

// awaitListed waits for `kedge disk list` to say the phrases. It leaves some out while a disk is slow.
func (b box) awaitListed(phrases ...string) {
	b.t.Helper()
	var listing string
	defer func() { wantPhrases(b.t, listing, phrases...) }()
	harness.Eventually(b.t, "the list of disks", func() bool {
		listing = b.disk("list").want(0).output
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(listing, phrase) })
	})
}

// typed returns a terminal on which a line has been typed.
func typed(t *testing.T, line string) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Must(t, err)
	t.Cleanup(func() { keyboard.Close() })
	harness.Must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	harness.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Must(t, err)
	t.Cleanup(func() { terminal.Close() })
	_, err = fmt.Fprintln(keyboard, line)
	harness.Must(t, err)
	return terminal
}

func TestSwapADisk(t *testing.T) {
	t.Parallel()
	old, fresh := filepath.Join(t.TempDir(), strings.Repeat("long", 50)), newDirs(t, 1)[0]
	b := start(t, []string{old}, "log.checkpoint.interval.ms=7000", "log.checkpoint.interval.overrides="+fresh+"/=90000")
	topic := b.create("readings", 2, nil)
	b.fill(topic, 20, 10_000)
	b.awaitListed(old+": online", "checkpoint every 7s", "readings-0: 1 of 2 copies")
	b.disk("drain", old).want(1, "add one first")
	b.disk("retire", "--yes", old).want(1, "drain it first")
	b.disk("drain", fresh).want(1, "neither the path nor the id")

	b.disk("add", fresh).want(0, fresh+": online", "checkpoint every 1m30s", "shares the device")
	b.disk("drain", b.listed(old)[0].ID).want(0, "drained")
	wantCode(t, "a move onto a drained disk", b.move(2, topic.Name, 0, old), kerr.InvalidReplicaAssignment)
	for _, dir := range b.logDirs(5, nil) {
		if dir.IsCordoned != (dir.Dir == old) {
			t.Errorf("%s is cordoned: %v", dir.Dir, dir.IsCordoned)
		}
	}
	b.disk("add", old).want(0, old+": online")
	b.disk("drain", old+"/").want(0, "drained")
	b.disk("retire", old).want(0, "retired")
	b.wantFilled(topic, 20)

	harness.Crash(t, b.Broker)
	b.wantFilled(topic, 20)
	b.awaitListed(old+": unused", "it was retired", fresh+": online")
	wantPhrases(t, b.Log(), "checkpoint_interval=7s", "checkpoint_interval=1m30s", "shares the device")
}

// withLostDisk returns a broker that lacks the disk which alone has "single", and one of the two copies of "mirrored".
func withLostDisk(t *testing.T, settings ...string) (b box, lost string) {
	dirs := newDirs(t, 2)
	b = start(t, dirs, settings...)
	single := b.create("single", 1, nil)
	b.fill(single, 3, 100)
	b.fill(b.create("mirrored", 2, nil), 3, 100)
	harness.Must(t, b.Stop())
	lost = holder(t, dirs, single)
	harness.Must(t, os.RemoveAll(lost))
	harness.Must(t, b.Start())
	return b, lost
}

func TestRetiringALostDiskAsks(t *testing.T) {
	t.Parallel()
	b, lost := withLostDisk(t)
	b.awaitListed(lost+": missing", "mirrored-0: 1 of 2 copies", "single-0: 0 of 1 copy; it waits for "+lost)
	wantCode(t, "a move onto it", b.move(2, "mirrored", 0, lost), kerr.KafkaStorageError)
	b.disk("drain", lost).want(1, "nothing can be moved")
	if listing := b.diskWith(strings.NewReader("yes\n"), "retire", lost).want(1, "single-0: all of them", "no --yes").output; strings.Contains(listing, "mirrored") {
		t.Errorf("a mirrored partition is said to be lost:\n%s", listing)
	}
	b.diskWith(typed(t, "no"), "retire", lost).want(1, "nothing was changed")
	b.awaitListed(lost + ": missing")
	b.diskWith(typed(t, "yes"), "retire", lost).want(0, "single-0: all of them", "retired "+lost)
	b.fill(harness.Topic{Name: "single"}, 1, 100)
	b.wantFilled(harness.Topic{Name: "mirrored"}, 3)
}

func TestRetiringAStandInKeepsWhatTheFirstLostDiskHas(t *testing.T) {
	t.Parallel()
	dirs := newDirs(t, 3)
	b := start(t, dirs, "disk.failover.ms=0")
	single := b.create("single", 1, nil)
	var lost []string
	for range 2 {
		b.fill(single, 3, 100)
		harness.Must(t, b.Stop())
		lost = append(lost, holder(t, dirs, single))
		dir := lost[len(lost)-1]
		harness.Must(t, os.Rename(dir, dir+".away"))
		harness.Must(t, b.Start())
		b.awaitListed("single-0: 1 of 1 copy; older records wait for", dir+": missing")
	}
	b.disk("retire", "--yes", lost[1]).want(0, fmt.Sprintf("single-0: offsets %d to ", 1<<30))
	harness.Must(t, os.Rename(lost[0]+".away", lost[0]))
	harness.Eventually(t, "the first disk to rejoin", func() bool {
		listing := b.disk("list").want(0).output
		return strings.Contains(listing, "copies") && !strings.Contains(listing, "single-0")
	})
	kept := slices.DeleteFunc(b.read(single, 0), func(batch kmsg.RecordBatch) bool { return batch.NumRecords == 0 })
	if len(kept) != 3 || kept[2].FirstOffset != 2 {
		t.Errorf("the topic has %d batches of records, want the first disk's 3", len(kept))
	}
}

func TestReplaceALostDiskAtItsPath(t *testing.T) {
	t.Parallel()
	b, lost := withLostDisk(t, "disk.failover.ms=0")
	id := b.listed(lost)[0].ID
	b.awaitListed("single-0: 1 of 1 copy; older records wait for " + lost)
	b.disk("add", lost).want(0, lost+": online")
	if dirs := b.logDirs(5, nil); len(dirs) != 2 || dirs[0].ErrorCode != 0 || dirs[1].ErrorCode != 0 {
		t.Errorf("the log directories are %+v", dirs)
	}
	b.disk("retire", "--yes", lost).want(1, "name one by its id", id+" (missing)")
	b.disk("retire", "--yes", id).want(0, "single-0: offsets 0 to ")
	harness.Eventually(t, "every copy to be restored", func() bool { return !strings.Contains(b.disk("list").want(0).output, "short of copies") })
	b.wantFilled(harness.Topic{Name: "mirrored"}, 3)
}

func TestAddRefusesWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	b, other := start(t, newDirs(t, 1)), start(t, newDirs(t, 1))
	b.disk("add", other.DataDirs()[0]).want(1, "in use by another")
	harness.Must(t, other.Stop())
	b.disk("add", other.DataDirs()[0]).want(1, "another broker")
	b.disk("add", filepath.Join(other.DataDirs()[0], "disk.id")).want(1, "not a directory")
	b.disk("add", "").want(1, "not a path")
	if disks := b.listed(other.DataDirs()[0]); len(disks) != 0 {
		t.Errorf("a refused disk is listed: %v", disks)
	}
}

func TestPathsAreEscaped(t *testing.T) {
	t.Parallel()
	odd := filepath.Join(t.TempDir(), "a\x1b[2J\u009b\u202e\nb")
	b := start(t, newDirs(t, 1))
	for _, o := range []outcome{
		b.disk("add", odd).want(0, `a\x1b[2J\u009b\u202e\nb: online`), b.disk("list"), b.disk("list", "--json"), b.disk("retire", odd+"c").want(1),
		kedge(t, nil, "verify", odd).want(1),
	} {
		if strings.ContainsAny(o.output, "\x1b\u009b\u202e") {
			t.Errorf("not escaped: %q", o.output)
		}
	}
	if len(b.listed(odd)) != 1 {
		t.Error("the JSON does not give the path back")
	}
}

func TestSocketAtAPath(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	options := harness.Options{Args: []string{"--socket", socket}}
	first := harness.StartKedge(t, options)
	harness.Crash(t, first)

	// A second broker can neither take the socket nor be stopped by that.
	second := box{harness.StartKedge(t, options), t}
	second.fill(second.create("served", 1, nil), 1, 100)
	harness.Must(t, second.Stop())
	wantPhrases(t, second.Log(), "local commands cannot reach this broker")
	kedge(t, nil, "disk", "list", "--socket", socket).want(0, first.DataDirs()[0])

	harness.Must(t, first.Stop())
	kedge(t, nil, "disk", "list", "--socket", socket).want(5, "nothing listens there")
}
