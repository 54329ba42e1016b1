package disk

import (
	"fmt"
	"sync/atomic"
	"time"
)

// A watchdog takes a disk offline when a system call does not return. Calls count themselves into the slot of the
// moment, and a slot that is not empty when its turn comes again holds one that has lasted a whole circle.
type watchdog struct {
	now     atomic.Uint32
	slots   [16]atomic.Int32
	awaited atomic.Int32 // work that Await started
	closing atomic.Bool
	ended   chan struct{} // once closing, holds a token when a call has ended
}

// watch makes a call that may hang. Once the disk is offline it makes none, so the threads lost to a disk are those
// that were already in it.
func (d *Disk) watch(call func() error) error {
	slot := &d.watchdog.slots[d.watchdog.now.Load()]
	slot.Add(1)
	defer d.watchdog.leave(slot)
	if err := d.Err(); err != nil {
		return err
	}
	return call()
}

func (d *Disk) watchLoop() {
	w := &d.watchdog
	ticker := time.NewTicker(d.settings.HangTimeout / time.Duration(len(w.slots)))
	defer ticker.Stop()
	for {
		select {
		case <-d.failed:
			return
		case <-ticker.C:
		}
		next := (w.now.Load() + 1) % uint32(len(w.slots))
		if w.slots[next].Load() > 0 {
			_ = d.Fail(fmt.Errorf("a system call has not returned in %v (disk.hang.ms)", d.settings.HangTimeout))
		}
		w.now.Store(next)
	}
}

// Stalled is the least that the disk's oldest system call has lasted. It counts in sixteenths of disk.hang.ms, and so
// is zero for a disk that is well.
func (d *Disk) Stalled() time.Duration {
	w := &d.watchdog
	now, slots := int(w.now.Load()), len(w.slots)
	for behind := slots - 1; behind > 1; behind-- {
		if w.slots[(now+slots-behind)%slots].Load() > 0 {
			return time.Duration(behind-1) * d.settings.HangTimeout / time.Duration(slots)
		}
	}
	return 0
}

// Awaited reports whether, at this instant, someone waits in Await while the disk has a system call under way. A wait
// for a disk that works, or has yet to be found hung, is often seen so. A deadlock is not.
func (d *Disk) Awaited() bool {
	var calls int32
	for i := range d.watchdog.slots {
		calls += d.watchdog.slots[i].Load()
	}
	return calls > 0 && d.watchdog.awaited.Load() > 0
}

// awaitCalls returns when no call is under way on an offline disk, so that none can land after it is opened again.
func (d *Disk) awaitCalls() {
	for i := range d.watchdog.slots {
		d.watchdog.awaitZero(&d.watchdog.slots[i])
	}
}

func (w *watchdog) leave(count *atomic.Int32) {
	if count.Add(-1) == 0 && w.closing.Load() {
		nudge(w.ended)
	}
}

// awaitZero is for Close alone.
func (w *watchdog) awaitZero(count *atomic.Int32) {
	for w.closing.Store(true); count.Load() > 0; {
		<-w.ended
	}
}

// Await runs work on the disk for a caller who must not hang with it. If the disk goes offline first, Await returns and
// leaves the work to end when it can, so the work must share no variable with what the caller does after an error.
func (d *Disk) Await(work func() error) error {
	result := make(chan error, 1)
	d.watchdog.awaited.Add(1)
	go func() {
		defer d.watchdog.leave(&d.watchdog.awaited)
		if d.Err() == nil {
			result <- work()
		}
	}()
	select {
	case err := <-result:
		return err
	case <-d.failed:
		return d.Err()
	}
}

// AwaitValue is Await for work that has a result, which is zero after an error.
func (d *Disk) AwaitValue[T any](work func() (T, error)) (none T, _ error) {
	var value T
	if err := d.Await(func() (err error) {
		value, err = work()
		return err
	}); err != nil {
		return none, err
	}
	return value, nil
}
