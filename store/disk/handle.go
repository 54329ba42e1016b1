package disk

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"sync"

	"kedge/io/vfs"
	"kedge/mmap"
)

// Handle is a File's descriptor and mapping, shared by reference count.
type Handle struct {
	owner   *File
	file    vfs.File
	mapping *mmap.Mapping // nil where the file system is better read with pread

	// Guarded by the cache's lock.
	users int
	place *list.Element // nil once the cache has let go
}

var viewBuffers = sync.Pool{New: func() any { return new([]byte) }}

// View lends a range of the file to visit, under the rules of mmap.Mapping.View. It may call visit a second time,
// with the same bytes, if the first call was cut short. A range past the file's end gives ErrDamaged.
func (h *Handle) View(position, length int64, visit func([]byte)) error {
	if h.mapping != nil {
		err := h.owner.disk.watch(func() error { return h.mapping.View(position, length, visit) })
		if !errors.Is(err, mmap.ErrUnavailable) {
			return err
		}
	}
	buffer := viewBuffers.Get().(*[]byte)
	defer viewBuffers.Put(buffer)
	if int64(cap(*buffer)) < length {
		*buffer = make([]byte, length)
	}
	data := (*buffer)[:length]
	if n, err := h.file.ReadAt(data, position); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s ends at byte %d: %w", h.owner.Path(), position+int64(n), ErrDamaged)
	} else if err != nil {
		return h.owner.disk.Check(err)
	}
	visit(data)
	return nil
}

// Descriptor lends the descriptor to a system call, such as sendfile, which counts as the disk's own.
func (h *Handle) Descriptor(call func(fd int) error) error {
	d := h.owner.disk
	return d.Check(d.watch(func() error { return call(h.file.Descriptor()) }))
}

// Release ends this use of the handle.
func (h *Handle) Release() {
	cache := &h.owner.disk.files
	cache.mu.Lock()
	h.users--
	last := h.users == 0 && h.place == nil
	cache.mu.Unlock()
	if last {
		h.close()
	}
}

func (h *Handle) close() {
	var err error
	if h.mapping != nil {
		err = h.mapping.Close()
	}
	if err = errors.Join(err, h.file.Close()); err != nil {
		_ = h.owner.disk.Fail(err) // close may be the one to report a failed write
	}
}
