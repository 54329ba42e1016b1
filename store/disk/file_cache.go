package disk

import (
	"container/list"
	"sync"

	"kedge/io/vfs"
	"kedge/mmap"
)

// fileCache bounds a disk's descriptors and mappings, closing the least recently used.
type fileCache struct {
	limit int

	mu      sync.Mutex // guards all below, each File's handle and each Handle's count; never held during I/O
	handles list.List  // most recently used first
	closed  bool
}

func (c *fileCache) get(f *File) *Handle {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.handle != nil {
		f.handle.users++
		c.handles.MoveToFront(f.handle.place)
	}
	return f.handle
}

func (c *fileCache) add(f *File, file vfs.File) *Handle {
	handle := &Handle{owner: f, file: file, users: 1}
	if f.disk.filesystem.Map && file.Descriptor() >= 0 {
		handle.mapping = mmap.New(file.Descriptor())
	}
	if f.disk.filesystem.WideReadahead {
		file.WidenReadahead()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// An open may end as the disk closes, and a handle kept then would stop it from being unmounted.
	if !c.closed {
		f.handle, handle.place = handle, c.handles.PushFront(handle)
	}
	return handle
}

// makeRoom closes idle handles until one more fits. Handles in use may exceed the limit for as long as they are.
func (c *fileCache) makeRoom() {
	for {
		handle := c.oldestIdle()
		if handle == nil {
			return
		}
		f := handle.owner
		if !f.disk.filesystem.SyncVolume {
			// Nothing could report a lost write once the descriptor is gone. A failure here fails the disk.
			if f.syncWith(handle) != nil {
				handle.Release()
				return
			}
		}
		c.mu.Lock()
		if handle.users == 1 && handle.place != nil && (f.disk.filesystem.SyncVolume || !f.Dirty()) {
			if f.Dirty() {
				f.closedDirty.Store(true)
			}
			c.unlink(handle)
		}
		c.mu.Unlock()
		handle.Release()
	}
}

// oldestIdle returns, acquired, the handle to close next, or nil if there is room or all are in use.
func (c *fileCache) oldestIdle() *Handle {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handles.Len() < c.limit {
		return nil
	}
	for place := c.handles.Back(); place != nil; place = place.Prev() {
		if handle := place.Value.(*Handle); handle.users == 0 {
			handle.users++
			return handle
		}
	}
	return nil
}

func (c *fileCache) crowded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.handles.Len() > c.limit
}

func (c *fileCache) unlink(handle *Handle) {
	c.handles.Remove(handle.place)
	handle.owner.handle, handle.place = nil, nil
}

// drop lets go of a file's handle, which closes when its last user is done.
func (c *fileCache) drop(f *File) {
	c.mu.Lock()
	handle := f.handle
	if handle != nil {
		handle.users++
		c.unlink(handle)
	}
	c.mu.Unlock()
	if handle != nil {
		handle.Release()
	}
}

func (c *fileCache) closeAll() {
	c.mu.Lock()
	c.closed = true
	var files []*File
	for place := c.handles.Front(); place != nil; place = place.Next() {
		files = append(files, place.Value.(*Handle).owner)
	}
	c.mu.Unlock()
	for _, f := range files {
		c.drop(f)
	}
}
