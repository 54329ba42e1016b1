// Package disk is one data directory: its identity and health, its open files, the group commit that makes appends
// durable, and the checkpoints that bound recovery. It knows the logs on it only as Copy.
//
// A Disk is opened, loaded and started by one goroutine. After that every method may be called concurrently.
//
// It has four goroutines of its own: the committer (commit.go), the checkpointer (checkpoint.go), the sweeper of deleted
// directories (dirs.go) and the watchdog (watchdog.go). One checkpoint holds the state of every log, so that it costs one
// sync, and a start reads no segment that has not grown since.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"kedge/config"
	"kedge/io/vfs"
	"kedge/sysctl"
)

// ErrOffline is wrapped by every error of a disk that has failed or was closed.
var ErrOffline = errors.New("disk offline")

// Options say how a disk is to be used.
type Options struct {
	FS           vfs.FS
	Host         sysctl.Host
	Logger       *slog.Logger
	Clock        *Clock
	Settings     config.Disks
	MaxOpenFiles int
}

// Disk is one directory of log.dirs.
type Disk struct {
	Path     string
	Identity Identity
	Logger   *slog.Logger
	Clock    *Clock

	settings   config.Disks
	fs         vfs.FS
	filesystem Profile
	lock       vfs.File // the directory itself
	root       *File
	flusher    vfs.File
	pinned     []vfs.File // the files outside the cache, open from Load to Close

	failure atomic.Pointer[error]
	failed  chan struct{}
	// identified says that Open or Format has succeeded. A failure before that is for their caller to report, who may be
	// trying every second.
	identified atomic.Bool

	watchdog    watchdog
	space       space
	files       fileCache
	volumeSync  sync.Mutex // one syncfs at a time, since only one caller would hear of an error
	derived     cache
	crowding    crowding
	commits     committer
	checkpoints checkpointer
	trash       chan struct{} // holds a token while there may be something to sweep

	unlock  func() error
	stop    chan struct{}
	workers sync.WaitGroup
}

// Open locks a directory and reads its identity, changing nothing. A directory that is missing, or holds no broker's
// data, gives ErrBlank.
func Open(path string, options Options) (*Disk, error) {
	d, err := lock(path, options)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrBlank
	}
	if err != nil {
		return nil, err
	}
	if d.Identity, err = d.readIdentity(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.identified.Store(true)
	return d, nil
}

func lock(path string, options Options) (*Disk, error) {
	volume, err := options.FS.Volume(path)
	if err != nil {
		return nil, err
	}
	dir, err := options.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	if err := dir.Lock(); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	d := &Disk{
		Path:       path,
		Logger:     options.Logger.With("disk", path),
		Clock:      options.Clock,
		settings:   options.Settings,
		unlock:     sync.OnceValue(dir.Close),
		filesystem: profileOf(path, volume.Magic, options),
		failed:     make(chan struct{}),
		trash:      make(chan struct{}, 1),
		stop:       make(chan struct{}),
	}
	d.files.limit = options.MaxOpenFiles
	d.fs, d.lock = watchedFS{d, options.FS}, watchedFile{d, dir}
	d.space.init(d, volume)
	d.checkpoints.init(d.filesystem.CheckpointInterval)
	d.commits.init()
	d.watchdog.ended = make(chan struct{}, 1)
	d.root = d.Dir(".")
	go d.watchLoop() // ends when the disk goes offline, as Close makes it
	return d, nil
}

// Start makes all that recovery found durable, and then begins to take commits.
func (d *Disk) Start() error {
	// Directories made before a SIGKILL are visible but need not be durable.
	d.root.Touch()
	if err := d.firstCheckpoint(); err != nil {
		return d.Fail(err)
	}
	d.commits.start(d)
	d.workers.Go(d.checkpointLoop)
	d.workers.Go(d.sweepLoop)
	d.wakeSweeper()
	d.announce()
	return nil
}

// Close finishes the commits under way, takes a last checkpoint and unlocks the directory. On a disk
// that hangs, so does Close.
func (d *Disk) Close() error {
	d.watchdog.awaitZero(&d.watchdog.awaited)
	close(d.stop)
	started := d.commits.close()
	d.workers.Wait()
	var err error
	if started && d.Err() == nil {
		err = d.Checkpoint()
	}
	d.setFailure(fmt.Errorf("%w: %s is closed", ErrOffline, d.Path))
	d.awaitCalls()
	d.files.closeAll()
	d.derived.close()
	for _, file := range d.pinned {
		err = errors.Join(err, file.Close())
	}
	return errors.Join(err, d.closeReserve(), d.Unlock())
}

// Unlock is for a process that must end while Close hangs. One with a stuck write outlives even SIGKILL, and its locks
// would keep its successor out.
func (d *Disk) Unlock() error { return d.unlock() }

// Err is nil while the disk is online.
func (d *Disk) Err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Offline is closed once Err is not nil.
func (d *Disk) Offline() <-chan struct{} { return d.failed }

// Fail takes the disk offline for as long as it is open, and returns the error that its users will see.
func (d *Disk) Fail(cause error) error {
	if d.setFailure(fmt.Errorf("%w: %w", ErrOffline, cause)) && d.identified.Load() {
		d.Logger.Error("disk failed; kedge goes on without it, and takes it back when it works again", "error", cause)
	}
	return d.Err()
}

func (d *Disk) setFailure(err error) (first bool) {
	if first = d.failure.CompareAndSwap(nil, &err); first {
		close(d.failed)
	}
	return first
}

// Check passes an I/O error on, failing the disk if the error says that the device or its file system is broken.
// Running out of space or descriptors passes, so it costs only the one operation.
func (d *Disk) Check(err error) error {
	if err != nil && (errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EUCLEAN)) {
		return d.Fail(err)
	}
	return err
}

func (d *Disk) path(name string) string { return filepath.Join(d.Path, name) }

// nudge leaves a token in a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// drain takes the token, if there is one.
func drain(wake <-chan struct{}) {
	select {
	case <-wake:
	default:
	}
}
