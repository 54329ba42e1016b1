package disk

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

// ErrForgotten is the error of a file that was deleted.
var ErrForgotten = errors.New("file was deleted")

// File is a file or directory of the disk. It holds a descriptor only while the cache has room for one, and counts
// its changes, so that syncing it when it is clean costs nothing.
type File struct {
	disk  *Disk
	name  string
	isDir bool

	changes atomic.Uint64 // raised after a change is made
	synced  atomic.Uint64 // the changes known to be durable
	syncing sync.Mutex    // one sync at a time, since only one caller would hear of an error
	// closedDirty says that a descriptor was closed with changes unsynced. The kernel may then forget that their
	// writeback failed, except towards syncfs.
	closedDirty atomic.Bool

	// backlog is about how many bytes before writtenTo are unsynced, if the file is written in order.
	backlog, writtenTo atomic.Int64

	opening   sync.Mutex // held while the file is opened or forgotten
	forgotten atomic.Bool
	handle    *Handle // guarded by the cache's lock

	listedIn uint64 // the last round told to sync this file; guarded by the committer's lock
}

// File names a file of the disk, without touching it. There must be one File for each name.
func (d *Disk) File(name string) *File { return &File{disk: d, name: name} }

// Dir is File for a directory, which can only be touched and synced.
func (d *Disk) Dir(name string) *File { return &File{disk: d, name: name, isDir: true} }

// Path is for messages.
func (f *File) Path() string { return f.disk.path(f.name) }

// Touch notes a change that was made other than through f, such as a new entry in a directory.
func (f *File) Touch() { f.changes.Add(1) }

// Dirty reports whether the file has changes that may not be durable.
func (f *File) Dirty() bool { return f.synced.Load() < f.changes.Load() && !f.forgotten.Load() }

// Create makes the file if it is missing. The caller touches the directory.
func (f *File) Create() error {
	handle, err := f.acquire(true)
	if err != nil {
		return err
	}
	handle.Release()
	return nil
}

// Size asks the file system for the file's size.
func (f *File) Size() (int64, error) {
	size, err := f.disk.fs.Size(f.Path())
	return size, f.disk.Check(err)
}

// WriteAt writes all of data.
func (f *File) WriteAt(data []byte, position int64) error {
	f.backlog.Add(int64(len(data)))
	f.writtenTo.Store(position + int64(len(data)))
	return f.change(func(h *Handle) error {
		_, err := h.file.WriteAt(data, position)
		return err
	})
}

// Truncate sets the file's size and gives back the space preallocated past it.
func (f *File) Truncate(size int64) error {
	return f.change(func(h *Handle) error { return h.file.Truncate(size) })
}

// Preallocate reserves space where the file system can, so that a later write cannot find the disk full.
func (f *File) Preallocate(position, length int64) error {
	if !f.disk.filesystem.Preallocate {
		return nil
	}
	return f.use(func(h *Handle) error { return h.file.Preallocate(position, length) })
}

// DropCache makes the next read from position on come from the device, unless the pages are dirty. After a failed
// sync the kernel keeps pages as clean that the device never got.
func (f *File) DropCache(position int64) error {
	// The kernel drops only whole folios, and none is larger than this.
	const maxFolio = 2 << 20
	return f.use(func(h *Handle) error { return h.file.DropCache(position &^ (maxFolio - 1)) })
}

// Evict makes the next reads come from the device, except of pages that are dirty or being served. The kernel keeps pages
// that are mapped, so the file's idle mapping goes first.
func (f *File) Evict() error {
	handle, err := f.acquire(false)
	if err != nil {
		return err
	}
	cache := &f.disk.files
	cache.mu.Lock()
	if handle.users == 1 && handle.place != nil && !f.Dirty() {
		cache.unlink(handle)
	}
	cache.mu.Unlock()
	handle.Release()
	return f.DropCache(0)
}

// ReadAt reads with pread, which suits long scans. It reads less than asked only at the end of the file.
func (f *File) ReadAt(data []byte, position int64) (n int, err error) {
	err = f.use(func(h *Handle) (err error) {
		if n, err = h.file.ReadAt(data, position); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return n, err
}

// View is Handle.View.
func (f *File) View(position, length int64, visit func([]byte)) error {
	return f.use(func(h *Handle) error { return h.View(position, length, visit) })
}

// Open pins the file's descriptor, and with it the file's bytes, until the handle is released. It returns nil while all the
// descriptors that the disk may have are in use.
func (f *File) Open() (*Handle, error) {
	handle, err := f.acquire(false)
	if err == nil && f.disk.files.crowded() {
		handle.Release()
		return nil, nil
	}
	return handle, err
}

// Forget closes the file once its handles are released, and never opens its name again.
func (f *File) Forget() {
	f.opening.Lock()
	defer f.opening.Unlock()
	f.forgotten.Store(true)
	f.disk.files.drop(f)
}

// Remove forgets and deletes the file. The caller touches the directory.
func (f *File) Remove() error {
	f.Forget()
	return f.disk.Check(f.disk.fs.RemoveAll(f.Path()))
}

// ReplaceWith forgets both files, and renames the other to this one's name. The caller touches the directory.
func (f *File) ReplaceWith(other *File) error {
	f.Forget()
	other.Forget()
	return f.disk.Check(f.disk.fs.Rename(other.Path(), f.Path()))
}

func (f *File) change(do func(*Handle) error) error {
	return f.use(func(h *Handle) error {
		// Counted before the handle is released, so that the cache cannot close it as clean.
		defer f.Touch()
		return do(h)
	})
}

func (f *File) use(do func(*Handle) error) error {
	handle, err := f.acquire(false)
	if err != nil {
		return err
	}
	defer handle.Release()
	return f.disk.Check(do(handle))
}

func (f *File) acquire(create bool) (*Handle, error) {
	d := f.disk
	if err := d.Err(); err != nil {
		return nil, err
	}
	if handle := d.files.get(f); handle != nil {
		return handle, nil
	}
	d.files.makeRoom()

	f.opening.Lock()
	defer f.opening.Unlock()
	if f.forgotten.Load() {
		return nil, ErrForgotten
	}
	if handle := d.files.get(f); handle != nil {
		return handle, nil
	}
	open := d.fs.Open
	if f.isDir {
		open = d.fs.OpenDir
	} else if create {
		open = d.fs.Create
	}
	file, err := open(f.Path())
	if err != nil {
		return nil, d.Check(err)
	}
	return d.files.add(f, file), nil
}
