package sysctl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// patience is how long a disk has to answer. Even its files in sysfs can hang with it.
	patience     = 2 * time.Second
	maxHintBytes = 64 * kib
)

var (
	errSilent = errors.New("does not answer")
	// underWay has the calls that may be stuck, so that asking a hung disk again costs no further thread.
	underWay singleflight.Group
)

// patiently gives up on a call that takes too long, and leaves it running. Calls with one key must be alike.
func patiently[T any](key string, call func() (T, error)) (none T, err error) {
	select {
	case result := <-underWay.DoChan(key, func() (any, error) { return call() }):
		return result.Val.(T), result.Err
	case <-time.After(patience):
		return none, errSilent
	}
}

// sideBySide keeps the waits for several hung disks from adding up.
func sideBySide[T any](items []T, do func(i int, item T)) {
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { do(i, item) })
	}
	all.Wait()
}

// ReadHint reads a small file that a less privileged user may have written. It does not follow a link, wait on a pipe or
// a hung disk, or read without end.
func (h Host) ReadHint(file string) ([]byte, error) {
	return patiently("hint "+h.path(file), func() (text []byte, err error) {
		f, err := os.OpenFile(h.path(file), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		info, err := f.Stat()
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() || info.Size() > maxHintBytes {
			return nil, fmt.Errorf("%s is not a plain file of at most %s", file, size(maxHintBytes))
		}
		return io.ReadAll(io.LimitReader(f, maxHintBytes))
	})
}
