package faults

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"kedge/test/harness"
)

// Images are sparse. XFS is made no smaller than the second.
const diskBytes, smallDiskBytes = 2 << 30, 300 << 20

var filesystems = []string{"xfs", "ext4"}

// TestMain starts the suite again in a mount namespace of its own, so that its
// mounts and their loop devices go when it does, however it ends.
func TestMain(m *testing.M) {
	const unshared = "KEDGE_TEST_UNSHARED"
	if os.Getenv(unshared) != "" {
		os.Exit(m.Run())
	}
	argv := append([]string{"env", unshared + "=1", "unshare", "--mount"}, os.Args...)
	panic(unix.Exec("/usr/bin/env", argv, os.Environ()))
}

func command(argv ...string) error {
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", argv, err, out)
	}
	return nil
}

// A disk is a file system on a loop device.
type disk struct {
	image, mountPoint, filesystem string
	bytes                         int64
}

func newDisk(t *testing.T, filesystem string) disk {
	t.Helper()
	return newDiskIn(t, t.TempDir(), filesystem, diskBytes)
}

// newDiskIn keeps the disk's image in a directory.
func newDiskIn(t *testing.T, dir, filesystem string, bytes int64) disk {
	t.Helper()
	d := disk{image: filepath.Join(dir, "image"), mountPoint: t.TempDir(), filesystem: filesystem, bytes: bytes}
	d.format(t)
	t.Cleanup(func() {
		// It may have been left unplugged.
		if err := unix.Unmount(d.mountPoint, unix.MNT_DETACH); !errors.Is(err, unix.EINVAL) {
			harness.Must(t, err)
		}
	})
	return d
}

// format makes the image, and mounts it.
func (d disk) format(t *testing.T) {
	t.Helper()
	harness.Must(t, os.WriteFile(d.image, nil, 0o600))
	harness.Must(t, os.Truncate(d.image, d.bytes))
	harness.Must(t, command("mkfs."+d.filesystem, "-q", d.image))
	harness.Must(t, d.mount())
}

// swap puts an empty disk in this one's place.
func (d disk) swap(t *testing.T) {
	t.Helper()
	d.unplug(t)
	harness.Must(t, os.Remove(d.image))
	d.format(t)
}

// dir is the broker's directory on the disk.
func (d disk) dir() string { return filepath.Join(d.mountPoint, "kedge") }

// holds reports whether a partition has written to the disk.
func (d disk) holds(p partition) bool {
	_, err := os.Stat(filepath.Join(d.dir(), fmt.Sprintf("%s-%d", p.topic, p.index)))
	return err == nil
}

func (d disk) mount() error { return command("mount", "-o", "loop", d.image, d.mountPoint) }

// unplug unmounts the disk, as soon as nobody has a file open on it.
func (d disk) unplug(t *testing.T) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("open on the disk: %v", d.openFiles())
		}
	}()
	harness.Eventually(t, d.mountPoint+" to be let go of", func() bool { return unix.Unmount(d.mountPoint, 0) == nil })
}

func (d disk) openFiles() (open []string) {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // only a bad pattern is an error
	for _, descriptor := range descriptors {
		if path, err := os.Readlink(descriptor); err == nil && strings.HasPrefix(path, d.mountPoint) {
			open = append(open, descriptor+" is "+path)
		}
	}
	return open
}

func (d disk) remount(t *testing.T) {
	t.Helper()
	d.unplug(t)
	harness.Must(t, d.mount())
}

// shutDown drops all that was not synced, and fails every later call. It is
// what `xfs_io -x -c shutdown` does, on XFS and ext4 alike, without the delay of
// starting a program.
func (d disk) shutDown() error {
	const goingDown, noLogFlush = 0x8004587d, 2
	root, err := os.Open(d.mountPoint)
	if errors.Is(err, unix.EIO) {
		return nil // it is down already
	} else if err != nil {
		return err
	}
	defer root.Close()
	return os.NewSyscallError("shutdown", unix.IoctlSetPointerInt(int(root.Fd()), goingDown, noLogFlush))
}

// freeze hangs every write to the disk, and so to one whose image it holds. The
// thaw is left to a process that waits for our end of a pipe to close, so that it
// comes however the suite ends.
func (d disk) freeze(t *testing.T) (thaw func()) {
	t.Helper()
	freezer := exec.Command("setsid", "sh", "-c", `fsfreeze -f "$0" && echo && read -r _; fsfreeze -u "$0"`, d.mountPoint)
	hold, err := freezer.StdinPipe()
	harness.Must(t, err)
	frozen, err := freezer.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, freezer.Start())
	thaw = sync.OnceFunc(func() { harness.Must(t, errors.Join(hold.Close(), freezer.Wait())) })
	t.Cleanup(thaw)
	_, err = frozen.Read(make([]byte, 1))
	harness.Must(t, err)
	return thaw
}

// occupy is another program, which takes all of the disk's free space but some.
// It returns what gives the space back.
func (d disk) occupy(t *testing.T, leave int64) (vacate func()) {
	t.Helper()
	file, err := os.CreateTemp(d.mountPoint, "occupant")
	harness.Must(t, err)
	defer file.Close()
	var volume unix.Statfs_t
	harness.Must(t, unix.Statfs(d.mountPoint, &volume))
	harness.Must(t, unix.Fallocate(int(file.Fd()), 0, 0, int64(volume.Bavail)*volume.Bsize-leave))
	harness.Must(t, file.Sync())
	return func() { harness.Must(t, os.Remove(file.Name())) }
}

func (d disk) gluttonFile() string { return filepath.Join(d.mountPoint, "glutton") }

// glutton is another program, which takes every free block each time that gorge is called.
func (d disk) glutton(t *testing.T) (gorge func()) {
	t.Helper()
	harness.Must(t, os.WriteFile(d.gluttonFile(), nil, 0o600))
	return func() { harness.Must(t, exhaust(d.gluttonFile())) }
}

// exhaust extends a file until the disk refuses a single block.
func exhaust(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	for step := int64(16 << 20); err == nil && step >= 1<<10; {
		if err = unix.Fallocate(int(file.Fd()), 0, size, step); err == nil {
			size += step
		} else if errors.Is(err, unix.ENOSPC) {
			step, err = step/2, nil
		}
	}
	return errors.Join(err, file.Sync())
}
