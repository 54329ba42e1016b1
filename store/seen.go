package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"kedge/io/vfs"
	"kedge/store/catalog"
)

// When every disk is late, no catalog says that their mount points are not to be filled. This file, outside them, does.
const seenName = "disks.seen"

func (s *Store) seenPath() string { return filepath.Join(s.options.StateDir, seenName) }

// readSeen maps each path that has held a disk to whether that was added, and so is not among log.dirs.
func (s *Store) readSeen() (seen map[string]bool, err error) {
	if s.options.StateDir == "" {
		return nil, nil
	}
	data, err := vfs.ReadFile(s.options.FS, s.seenPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &seen)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether log.dirs are new; if they are, delete %s: %w", s.seenPath(), err)
	}
	return seen, nil
}

// addedBefore returns where to look for the disks that were added, when those of log.dirs that led to them are lost.
func (s *Store) addedBefore() (added []string) {
	seen, _ := s.readSeen() // checkUnseen reports it
	var known bool
	for _, path := range s.settings.LogDirs {
		_, held := seen[catalog.MountPoint(path)]
		known = known || held
		delete(seen, catalog.MountPoint(path))
	}
	for _, path := range slices.Sorted(maps.Keys(seen)) {
		if known && seen[path] {
			added = append(added, path)
		}
	}
	return added
}

// checkUnseen refuses to make a new store in a blank directory that has held one.
func (s *Store) checkUnseen(blank []string) error {
	seen, err := s.readSeen()
	for _, path := range blank {
		if _, held := seen[catalog.MountPoint(path)]; held {
			return fmt.Errorf("%s has held this broker's data and is empty now; mount its disk, or to start afresh delete %s", path, s.seenPath())
		}
	}
	return err
}

// noteSeen writes down where the disks are, if that has changed. It needs changing.
func (s *Store) noteSeen() {
	if s.options.StateDir == "" {
		return
	}
	seen := make(map[string]bool)
	for _, entry := range s.catalog.Disks {
		seen[entry.Path] = seen[entry.Path] || entry.Added && !entry.Retired
	}
	data, err := json.Marshal(seen)
	if old, _ := vfs.ReadFile(s.options.FS, s.seenPath()); err == nil && !slices.Equal(old, data) {
		err = s.writeState(seenName, data)
	}
	if err != nil {
		s.logger.Warn("cannot note where the disks are mounted", "error", err)
	}
}

// writeState writes and syncs a file in StateDir.
func (s *Store) writeState(name string, data []byte) error {
	files, path := s.options.FS, filepath.Join(s.options.StateDir, name)
	return errors.Join(vfs.WriteFile(files, path, data), vfs.SyncPath(files.Open, path), vfs.SyncPath(files.OpenDir, s.options.StateDir))
}
