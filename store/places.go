package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
)

const (
	// probeInterval is how often a place is looked at while a disk is missing.
	probeInterval = time.Second
	// A disk that fails again soon after it is taken back is left out for twice as long each time, up to maxRest.
	maxRest = 10 * time.Minute
	// closeGrace is how long a failed disk is given to close when the broker stops.
	closeGrace = time.Second
)

var errRetired = errors.New("it was retired; empty it and add it again to reuse it")

// A place is a directory where a disk may be mounted: one of log.dirs, or one that was added. Its fields are guarded by
// the store's mu.
type place struct {
	path      string
	busy      bool   // a disk is open there, or being opened
	mount     *mount // the last one opened there
	complaint string // why it is not in use, as last logged
	rest      time.Duration
	notBefore time.Time
}

// reserve marks a place busy, adding it if it is new. It returns nil if the place is busy already.
func (s *Store) reserve(path string) *place {
	s.mu.Lock()
	defer s.mu.Unlock()
	pl := s.places[catalog.MountPoint(path)]
	if pl == nil {
		pl = &place{path: path}
		s.places[catalog.MountPoint(path)] = pl
	}
	if pl.busy {
		return nil
	}
	pl.busy = true
	return pl
}

// refuse says, once, why a place is not used.
func (s *Store) refuse(pl *place, reason error) error {
	s.mu.Lock()
	news := pl.complaint != reason.Error()
	pl.complaint = reason.Error()
	s.mu.Unlock()
	switch {
	case !news, errors.Is(reason, disk.ErrBlank):
	case errors.Is(reason, errRetired): // which the operator asked for
		s.logger.Warn("not using a data directory", "disk", pl.path, "error", reason)
	default:
		s.logger.Error("not using a data directory", "disk", pl.path, "error", reason)
	}
	return fmt.Errorf("data directory %s: %w", pl.path, reason)
}

func (s *Store) diskOptions() disk.Options {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return disk.Options{
		FS: s.options.FS, Host: s.options.Host, Logger: s.logger, Clock: s.clock, Settings: s.settings.Disks,
		MaxOpenFiles: s.options.MaxOpenFiles / max(len(s.places), len(s.settings.LogDirs)),
	}
}

// occupy opens or formats the disk at a reserved place, giving up after disk.hang.ms. The place is free again once that
// has failed, or the mount has closed.
func (s *Store) occupy(pl *place, open func(string, disk.Options) (*disk.Disk, error)) (*mount, error) {
	type outcome struct {
		mount *mount
		err   error
	}
	result, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		d, err := open(pl.path, s.diskOptions())
		var m *mount
		if err == nil {
			m = s.newMount(d, pl)
		} else {
			s.vacate(pl, false)
		}
		select {
		case result <- outcome{m, err}:
		case <-abandoned:
			if m != nil {
				_ = m.close() // it was not used
			}
		}
	}()
	var err error
	select {
	case o := <-result:
		if err = o.err; err == nil {
			return o.mount, nil
		}
	case <-time.After(s.settings.Disks.HangTimeout):
		err = fmt.Errorf("%w: it does not answer", disk.ErrOffline)
	case <-s.running.Done():
		err = disk.ErrOffline
	}
	close(abandoned)
	return nil, s.refuse(pl, err)
}

func (s *Store) vacate(pl *place, afterFailure bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pl.busy = false; !afterFailure {
		return
	}
	if time.Since(pl.notBefore) > 2*maxRest {
		pl.rest = 0
	}
	pl.rest = min(max(2*pl.rest, probeInterval), maxRest)
	pl.notBefore = time.Now().Add(pl.rest)
	if pl.rest > probeInterval {
		s.logger.Warn("the disk keeps failing, so it is left out for a while; kedge disk add tries it at once", "disk", pl.path, "for", pl.rest)
	}
}

// restLeft returns for how much longer a disk that keeps failing here is left out.
func (pl place) restLeft() time.Duration {
	if pl.busy || pl.rest <= probeInterval {
		return 0
	}
	return max(time.Until(pl.notBefore), 0)
}

// copyPlaces returns the places as they are now, by path.
func (s *Store) copyPlaces() map[string]place {
	s.mu.RLock()
	defer s.mu.RUnlock()
	places := make(map[string]place, len(s.places))
	for path, pl := range s.places {
		places[path] = *pl
	}
	return places
}

// watchPlaces takes in the disks that come late or come back.
func (s *Store) watchPlaces() {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.running.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		for _, pl := range s.places {
			if !pl.busy && time.Now().After(pl.notBefore) {
				pl.busy = true
				s.workers.Go(func() {
					if m, err := s.occupy(pl, disk.Open); err == nil {
						_ = s.attach(m, false) // it has been logged
					}
				})
			}
		}
		s.mu.Unlock()
	}
}

// openMounts returns the last mount of each place, by path. Unlike onlineMounts it does not need changing.
func (s *Store) openMounts() (mounts []*mount) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, path := range slices.Sorted(maps.Keys(s.places)) {
		if m := s.places[path].mount; m != nil {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func (s *Store) closeDisks() error {
	defer s.awaitStaleNoted()
	return errors.Join(sideBySide(s.openMounts(), (*mount).closeUnlessHung)...)
}
