package store_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"kedge/io/vfs"
	"kedge/io/vfs/simfs"
	"kedge/store"
	"kedge/store/batch"
)

// A copy takes its source's jumps in offsets, which until a checkpoint look to recovery like lost records.
func TestACrashWhileACopyCatchesUpIsNotCalledDamage(t *testing.T) {
	for _, policy := range []string{"cleanup.policy=compact", "retention.bytes=300"} {
		for calls, finished := int64(0), false; !finished; calls++ {
			onDisks(t, 2, func(r *rig) {
				r.boot()
				name := r.createOn(0, "t", policy, "segment.ms=1000")
				var last int64
				for _, segment := range [][]string{{"a", "often", "often", "b"}, {"often", "often", "often"}, {"last"}} {
					for _, key := range segment {
						var err error
						last, err = r.offer(name, batch.Record{Key: []byte(key), Value: make([]byte, 100)})
						r.must(err)
					}
					r.sleep(2 * aMoment)
				}
				r.stop()

				var said bytes.Buffer
				var left atomic.Int64 // the calls that still succeed
				boot := func() {
					left.Store(1 << 40)
					var err error
					r.Store, err = store.Open(store.Options{
						Settings: r.settings, Logger: slog.New(slog.NewTextHandler(&said, nil)), MaxOpenFiles: 1000,
						FS: r.machine.Boot(func(op simfs.Op, _ string) error {
							if op != simfs.Read && left.Add(-1) < 0 {
								return syscall.EIO
							}
							return nil
						}),
					})
					r.must(err)
					r.sleep(time.Second)
				}
				boot()
				left.Store(calls)
				_ = r.MoveCopy(r.partition(name), dir(1)) // the disks may stop before it is begun
				r.sleep(time.Second)
				finished = left.Load() >= 0
				r.crash(r.machine.Kill)
				for _, finding := range r.verify() {
					if strings.HasPrefix(finding.What, "offsets") {
						t.Errorf("with %s, after %d calls, verify says of %s: %s", policy, calls, finding.Path, finding.What)
					}
				}
				boot()
				r.sleep(aMoment)
				if key, err := r.keyAt(name, last); key != "last" || err != nil {
					t.Errorf("with %s, after %d calls, the last record is %q (%v)", policy, calls, key, err)
				}
				if r.stop(); bytes.Contains(said.Bytes(), []byte("damaged")) {
					t.Errorf("with %s, after %d calls, the log says:\n%s", policy, calls, &said)
				}
			})
		}
	}
}

// verify checks a copy of a stopped store's disks, since Verify reads only real files.
func (r *rig) verify() []store.Finding {
	r.files = r.machine.Boot(r.fault)
	defer r.machine.Kill()
	root := r.t.TempDir()
	var dirs []string
	for _, dir := range r.settings.LogDirs {
		dirs = append(dirs, filepath.Join(root, dir))
		for _, path := range r.tree(dir) {
			if filepath.Ext(path) == "" {
				continue // an empty directory, or the reserve
			}
			data, err := vfs.ReadFile(r.files, path)
			r.must(err)
			r.must(os.MkdirAll(filepath.Join(root, filepath.Dir(path)), 0o700))
			r.must(os.WriteFile(filepath.Join(root, path), data, 0o600))
		}
	}
	findings, err := store.Verify(dirs, new(store.Progress))
	r.must(err)
	return findings
}
