package disk

import (
	"bytes"
	"errors"
	"log/slog"
	"path/filepath"
	"syscall"
	"testing"

	"kedge/config"
	"kedge/io/vfs/simfs"
)

// The store looks at a dead disk every second, and says once what it finds.
func TestOpeningADeadDiskLogsNothing(t *testing.T) {
	machine := simfs.New(1, "d")
	var said bytes.Buffer
	options := Options{FS: machine.Boot(nil), Logger: slog.New(slog.NewTextHandler(&said, nil)), Clock: NewClock(), Settings: config.Default().Disks}
	d, err := Format("/d", ID{1}, options)
	if err != nil || d.Close() != nil {
		t.Fatal("cannot format:", err)
	}
	options.FS = machine.Boot(func(_ simfs.Op, path string) error {
		if filepath.Base(path) == identityName {
			return syscall.EIO
		}
		return nil
	})
	if _, err := Open("/d", options); !errors.Is(err, syscall.EIO) || said.Len() > 0 {
		t.Errorf("it gave %v, and logged %q", err, &said)
	}
}
