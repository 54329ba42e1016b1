package deb

import (
	"os/exec"
	"strings"
	"sync"
	"testing"

	"kedge/test/harness"
)

const (
	firstDisk  = "/disks/first /var/lib/kedge ext4 nofail 0 0\n"
	secondDisk = "/disks/second /mnt/disk2 ext4 nofail 0 0\n"
)

// An appliance is a machine with its data on disks of their own.
type appliance struct {
	*machine
	local client
	deb   string
}

func testDisks(t *testing.T, deb string) {
	m := boot(t, "appliance", "first", "second", "settings")
	a := &appliance{m, client{m.host, "127.0.0.1:9092"}, deb}
	follow(t, []step{
		{"starts on a new file system", a.startsOnNewFileSystem},
		{"comes up when its only disk does, with no network", a.waitsForOnlyDisk},
		{"gives away no directory that is in use", a.refusesDirectories},
		{"takes a disk mounted after the start", a.takesDisk},
		{"keeps it through a reboot", a.keepsDisk},
		{"counts connections in its status line", a.countsConnections},
		{"is restarted when stuck", a.restartsWhenStuck},
		{"is not restarted for a hung disk", a.outlastsHungDisk},
		{"is not timed out while a disk holds up the stop and the start", a.outlastsSlowRestart},
		{"starts without a disk, and takes it back", a.startsWithoutDisk},
		{"starts with its first disk dead, and takes it back", a.startsWithDeadDisk},
		{"has the settings that it runs on outlive a power cut", a.keepsSettings},
	})
}

func (a *appliance) startsOnNewFileSystem(t *testing.T) {
	a.run(t, "mount", "--mkdir", "/disks/first", "/var/lib/kedge")
	a.install(t, a.deb)
	a.run(t, "systemctl", "start", "kedge")
	a.local.produce(t, "one")
}

func (a *appliance) waitsForOnlyDisk(t *testing.T) {
	a.write(t, "/etc/fstab", strings.Replace(firstDisk, "first", "absent", 1))
	a.write(t, "/etc/systemd/system/no-carrier.service",
		"[Unit]\nWants=network.target\nBefore=network.target\n[Service]\nType=oneshot\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n")
	a.run(t, "systemctl", "enable", "no-carrier")
	a.reboot(t)
	harness.Eventually(t, "the broker to miss its disk", func() bool { return strings.Contains(a.journal(t), "mount its disk") })
	expect(t, "what is in the bare mount point", a.run(t, "ls", "-A", "/var/lib/kedge"), "")

	a.run(t, "mount", "/disks/first", "/var/lib/kedge")
	a.awaitUnit(t, "StatusText", "1 of 1 disk online")
	a.refused(t, "inactive", "systemctl", "is-active", "network.target")
	expect(t, "the records", a.local.readAll(t, "readings"), "one")
}

func (a *appliance) refusesDirectories(t *testing.T) {
	a.run(t, "sh", "-ec", `
		mount --mkdir -t tmpfs -o mode=755 other /mnt/other
		mount --mkdir -t tmpfs -o mode=755 home /home/disk
		mkdir /mnt/unmounted /etc/empty.d
		cd /mnt/other
		mkdir photos empty private && touch photos/cat.jpg && chmod 700 private
		install -d -o nobody nobodys
		install -d -m 1777 shared
		ln -s /mnt/other/empty link
		ln -s /mnt/other/absent dangling`)
	survey := func() string {
		return a.run(t, "find", "/etc", "/mnt", "/home", "-printf", `%p %u %g %m\n`)
	}
	before := survey()
	for path, reason := range map[string]string{
		"/etc":                     "root file system",
		"/etc/empty.d":             "root file system",
		"/mnt/unmounted":           "mount the disk",
		"/mnt/unmounted/kedge":     "mount the disk",
		"/mnt/other/photos":        `not empty (it holds "cat.jpg")`,
		"/mnt/other/nobodys":       "another user",
		"/mnt/other/shared":        "open to all",
		"/mnt/other/link":          "symbolic link to /mnt/other/empty",
		"/mnt/other/link/kedge":    "symbolic link to /mnt/other/empty",
		"/mnt/other/dangling":      "file exists",
		"/mnt/other/a/b":           "no such file",
		"/mnt/other/private/kedge": "each directory above",
		"/home/disk":               "cannot use /home",
	} {
		a.refused(t, reason, "kedge", "disk", "add", path)
	}
	a.refused(t, "read-only", "setpriv", "--reuid=kedge", "--regid=kedge", "--clear-groups", "kedge", "disk", "add", "/tmp/kedge")
	if after := survey(); after != before {
		t.Errorf("the refusals changed\n%s\ninto\n%s", before, after)
	}

	a.run(t, "kedge", "disk", "add", "/mnt/other/kedge")
	expect(t, "the owners", a.run(t, "stat", "--format=%U", "/mnt/other", "/mnt/other/kedge"), "root\nkedge")
	a.run(t, "kedge", "disk", "drain", "/mnt/other/kedge")
	a.run(t, "kedge", "disk", "retire", "/mnt/other/kedge")
}

func (a *appliance) takesDisk(t *testing.T) {
	a.run(t, "mount", "--mkdir", "/disks/second", "/mnt/disk2")
	for range 2 {
		expectParts(t, "the answer", a.run(t, "kedge", "disk", "add", "/mnt/disk2"), "/mnt/disk2: online")
	}
	expect(t, "the owners and modes", a.run(t, "stat", "--format=%U:%G %a", "/mnt/disk2", "/mnt/disk2/lost+found"), "kedge:kedge 750\nroot:root 700")
}

// keepsDisk also shortens every wait, so that a disk can hang for longer than systemd's patience.
func (a *appliance) keepsDisk(t *testing.T) {
	a.write(t, "/etc/fstab", firstDisk+secondDisk)
	a.override(t, "impatient", "WatchdogSec=6", "TimeoutStartSec=6", "TimeoutStopSec=3")
	a.write(t, settingsFile, a.run(t, "cat", settingsFile)+"\ndisk.hang.ms = 9000\n")
	a.reboot(t)
	a.awaitUnit(t, "StatusText", "2 of 2 disks online")
}

func (a *appliance) countsConnections(t *testing.T) {
	a.run(t, "systemd-run", "--unit=caller", "bash", "-c", "exec sleep infinity </dev/tcp/127.0.0.1/9092")
	a.awaitUnit(t, "StatusText", "Serving 1 connection and 1 topic;")
	a.run(t, "systemctl", "stop", "caller")
}

func (a *appliance) restartsWhenStuck(t *testing.T) {
	stuck := a.unit(t, "MainPID")
	a.run(t, "systemctl", "kill", "--signal=SIGSTOP", "kedge")
	harness.Eventually(t, "another process", func() bool {
		return a.unit(t, "MainPID") != stuck && a.unit(t, "SubState") == "running"
	})
	expectParts(t, "the journal", a.journal(t), "Watchdog timeout", "goroutine ")
}

// freeze hangs every write to the second disk. The thaw is left to a process that waits for our end of a pipe to close,
// so that it comes however the suite ends.
func (a *appliance) freeze(t *testing.T) (thaw func()) {
	t.Helper()
	freezer := exec.Command("setsid", "nsenter", "--mount", "--target", a.init,
		"sh", "-c", `fsfreeze -f "$0" && echo && read -r _; fsfreeze -u "$0"`, "/mnt/disk2")
	hold, err := freezer.StdinPipe()
	harness.Must(t, err)
	frozen, err := freezer.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, freezer.Start())
	thaw = sync.OnceFunc(func() {
		hold.Close()
		harness.Must(t, freezer.Wait())
	})
	t.Cleanup(thaw)
	_, err = frozen.Read(make([]byte, 1))
	harness.Must(t, err)
	return thaw
}

func (a *appliance) outlastsHungDisk(t *testing.T) {
	process := a.unit(t, "MainPID")
	thaw := a.freeze(t)
	// A new topic goes in the catalog on every disk, so the store's main lock is held until the disk is given up.
	_, err := a.local.kcat("", "-L", "-m", "30", "-t", "fresh")
	harness.Must(t, err)
	a.awaitUnit(t, "StatusText", "1 of 2 disks online")
	thaw()
	a.awaitUnit(t, "StatusText", "2 of 2 disks online")
	expect(t, "the process", a.unit(t, "MainPID"), process)
}

func (a *appliance) outlastsSlowRestart(t *testing.T) {
	old := a.unit(t, "MainPID")
	thaw := a.freeze(t)
	a.run(t, "systemctl", "restart", "kedge")
	a.run(t, "test", "-d", "/proc/"+old) // its write is stuck, so it cannot end
	expectParts(t, "what the old process logged", a.journal(t, "_PID="+old), "\nstopped")
	a.awaitUnit(t, "StatusText", "1 of 2 disks online")
	thaw()
	a.awaitUnit(t, "StatusText", "2 of 2 disks online")
}

func (a *appliance) startsWithoutDisk(t *testing.T) {
	a.run(t, "systemctl", "stop", "kedge")
	a.run(t, "umount", "/mnt/disk2")
	a.run(t, "systemctl", "start", "kedge")
	a.awaitUnit(t, "StatusText", "1 of 2 disks online")
	a.run(t, "mount", "/mnt/disk2")
	a.awaitUnit(t, "StatusText", "2 of 2 disks online")
	expect(t, "the records", a.local.readAll(t, "readings"), "one")
}

// kill makes every call on a disk's file system fail until it is mounted afresh. It goes through a mount of its own, so
// that it cannot reach any other file system.
func (a *appliance) kill(t *testing.T, disk string) {
	t.Helper()
	run(t, "unshare", "--mount", "sh", "-ec", `mount "$0" "$1"; xfs_io -x -c shutdown "$1"`, a.devices[disk], t.TempDir())
}

func (a *appliance) keepsSettings(t *testing.T) {
	a.run(t, "sh", "-ec", "cp /etc/kedge/kedge.toml /srv; mount /disks/settings /etc/kedge; cp /srv/kedge.toml /etc/kedge; mkdir /etc/kedge/conf.d")
	for _, command := range []string{"restart", "reload"} {
		file := "/etc/kedge/conf.d/" + command + ".toml"
		a.run(t, "sh", "-ec", "echo 'num.partitions = 2' >"+file+"; systemctl "+command+" kedge")
		a.kill(t, "settings")
		a.run(t, "sh", "-ec", "systemctl stop kedge; umount /etc/kedge; mount /disks/settings /etc/kedge; systemctl start kedge")
		expect(t, "the file after a "+command, a.run(t, "cat", file), "num.partitions = 2")
	}
}

func (a *appliance) startsWithDeadDisk(t *testing.T) {
	a.run(t, "systemctl", "stop", "kedge")
	a.kill(t, "first")
	a.run(t, "systemctl", "start", "kedge")
	a.awaitUnit(t, "StatusText", "1 of 2 disks online")
	if status, _ := a.try("kedge", "status"); strings.Contains(status, " of /var/lib/kedge: ") || !strings.Contains(status, "FAULT: disk /var/lib/kedge ") {
		t.Errorf("want one fault for the disk, got:\n%s", status)
	}
	_, err := a.local.kcat("two\n", "-P", "-t", "meanwhile")
	harness.Must(t, err)

	process := a.unit(t, "MainPID")
	harness.Eventually(t, "the broker to let go of the disk", func() bool {
		_, err := a.try("umount", "/var/lib/kedge")
		return err == nil
	})
	a.run(t, "mount", "/var/lib/kedge")
	a.awaitUnit(t, "StatusText", "2 of 2 disks online")
	expect(t, "the process", a.unit(t, "MainPID"), process)
	expect(t, "the records", a.local.readAll(t, "readings")+" "+a.local.readAll(t, "meanwhile"), "one two")
}
