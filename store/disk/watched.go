package disk

import "kedge/io/vfs"

// watchValue is watch for a call that has a result.
func (d *Disk) watchValue[T any](call func() (T, error)) (result T, err error) {
	err = d.watch(func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

// watchedFS puts every call under the disk's watchdog.
type watchedFS struct {
	disk *Disk
	fs   vfs.FS
}

func (w watchedFS) open(open func(string) (vfs.File, error), path string) (vfs.File, error) {
	file, err := w.disk.watchValue(func() (vfs.File, error) { return open(path) })
	if err != nil {
		return nil, err
	}
	return watchedFile{w.disk, file}, nil
}

func (w watchedFS) Open(path string) (vfs.File, error)    { return w.open(w.fs.Open, path) }
func (w watchedFS) Create(path string) (vfs.File, error)  { return w.open(w.fs.Create, path) }
func (w watchedFS) OpenDir(path string) (vfs.File, error) { return w.open(w.fs.OpenDir, path) }

func (w watchedFS) Mkdir(path string) error {
	return w.disk.watch(func() error { return w.fs.Mkdir(path) })
}

func (w watchedFS) List(path string) ([]string, error) {
	return w.disk.watchValue(func() ([]string, error) { return w.fs.List(path) })
}

func (w watchedFS) Size(path string) (int64, error) {
	return w.disk.watchValue(func() (int64, error) { return w.fs.Size(path) })
}

func (w watchedFS) Rename(from, to string) error {
	return w.disk.watch(func() error { return w.fs.Rename(from, to) })
}

func (w watchedFS) RemoveAll(path string) error {
	return w.disk.watch(func() error { return w.fs.RemoveAll(path) })
}

func (w watchedFS) Volume(path string) (vfs.Volume, error) {
	return w.disk.watchValue(func() (vfs.Volume, error) { return w.fs.Volume(path) })
}

type watchedFile struct {
	disk *Disk
	vfs.File
}

func (w watchedFile) ReadAt(data []byte, offset int64) (int, error) {
	return w.disk.watchValue(func() (int, error) { return w.File.ReadAt(data, offset) })
}

func (w watchedFile) WriteAt(data []byte, offset int64) (int, error) {
	return w.disk.watchValue(func() (int, error) { return w.File.WriteAt(data, offset) })
}

func (w watchedFile) Truncate(size int64) error {
	return w.disk.watch(func() error { return w.File.Truncate(size) })
}

func (w watchedFile) Preallocate(offset, length int64) error {
	return w.disk.watch(func() error { return w.File.Preallocate(offset, length) })
}

func (w watchedFile) Writeback(offset, length int64) error {
	return w.disk.watch(func() error { return w.File.Writeback(offset, length) })
}

func (w watchedFile) DropCache(offset int64) error {
	return w.disk.watch(func() error { return w.File.DropCache(offset) })
}

func (w watchedFile) Sync() error       { return w.disk.watch(w.File.Sync) }
func (w watchedFile) SyncVolume() error { return w.disk.watch(w.File.SyncVolume) }
