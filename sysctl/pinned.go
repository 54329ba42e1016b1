package sysctl

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxLinks is the kernel's own bound on the links in one path.
const maxLinks = 40

// pinnedDisks are those that root's own files put the directories on. They depend on nothing that the broker's user can
// change, such as the list of added disks or a link in a directory of theirs, so root can tune by them.
func (h Host) pinnedDisks(dirs []Dir) []*disk {
	configured := slices.DeleteFunc(slices.Clone(dirs), func(dir Dir) bool { return dir.Added })
	return locateAll(configured, func(dir Dir) *disk {
		found, err := patiently("pinned place "+h.path(dir.Path), func() (place, error) {
			return h.placeAt(h.entryHolding(h.pinnedPath(dir.Path))), nil
		})
		found.problem = err
		return &disk{Dir: dir, place: found}
	})
}

// pinnedPath follows links as far as only root could have made them, and takes the rest of the path as it is spelt.
func (h Host) pinnedPath(dir string) string {
	path, rest := h.path("/"), strings.Split(dir, "/")
	for links := 0; len(rest) > 0 && links < maxLinks && h.onlyRootWrites(path); {
		next := filepath.Join(path, rest[0])
		target, err := os.Readlink(next)
		if rest = rest[1:]; err != nil {
			path = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			path = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return filepath.Join(path, filepath.Join(rest...))
}

// onlyRootWrites takes whoever owns the Host for its root. An ACL that lets others write shows in the group's bits.
func (h Host) onlyRootWrites(dir string) bool {
	top, err := os.Stat(h.path("/"))
	if err != nil {
		return false
	}
	info, err := os.Lstat(dir)
	return err == nil && isPrivateTo(ownerOf(top), info)
}

// isPrivateTo says that info is of a directory in which only that user can write.
func isPrivateTo(user uint32, info os.FileInfo) bool {
	return info.IsDir() && ownerOf(info) == user && info.Mode().Perm()&0o022 == 0
}

func ownerOf(info os.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
