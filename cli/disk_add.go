package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"kedge/io/vfs"
)

func (s diskSession) add(ctx context.Context, args []string) error {
	dir := args[0]
	if dir == "" || !utf8.ValidString(dir) {
		return fmt.Errorf("%q is not a path in UTF-8", dir)
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	given, err := s.handOver(path)
	if err != nil {
		return err
	}
	if err = s.AddDisk(ctx, path); given != nil {
		if err != nil {
			return errors.Join(fmt.Errorf("%w; the broker must be able to enter each directory above, and the service cannot use /home, /root, /tmp, /usr, /boot or /etc", err), given.takeBack())
		}
		s.linef("%s now belongs to the broker's user", path)
		// The disk's line may be only in the page cache, and without it the disk is missing after a power cut.
		_ = vfs.SyncPath(new(vfs.OS).Open, "/etc/fstab") // a box may mount its disks otherwise
		err = given.close()
	}
	if err != nil {
		return err
	}
	report, err := s.Disks(ctx)
	for _, d := range report.Disks {
		if d.Path == path && d.IO != nil {
			s.showDisk(d, report.Partial)
		}
	}
	return err
}

// handOver returns nil if it leaves the directory as it is.
func (s diskSession) handOver(path string) (*handover, error) {
	// Any user can listen on an abstract name, and must not be given directories for it.
	if os.Geteuid() != 0 || strings.HasPrefix(string(s.socket), "@") {
		return nil, nil
	}
	broker, err := listenerOn(string(s.socket))
	if err != nil || broker.Uid == 0 {
		return nil, err
	}
	return handOver(path, broker.Uid, broker.Gid)
}
