package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"kedge/config"
	"kedge/io/vfs/simfs"
	"kedge/net/cluster"
	"kedge/store"
)

// A box outlives its processes.
type box struct {
	id       int32
	volumes  []string
	settings *config.Broker
	machine  *simfs.Machine
	// The last of several disks may be lost, and always comes back.
	diskLost atomic.Bool
	// missing has the volumes that its next process is without.
	missing  []string
	*process // nil while it is down
}

type process struct {
	id    int32
	store *store.Store
	node  *cluster.Node
	// Nothing that it does once its life has ended reaches a disk or the network.
	life context.Context
	die  context.CancelFunc
	dark atomic.Bool // it ended by a power cut
	// fuse counts down the writes and syncs that are left before one.
	fuse atomic.Int64
	// busy says that it is carrying out an operator's command.
	busy atomic.Bool
}

func address(id int32) string { return fmt.Sprintf("box%d:9093", id) }

func (w *world) newBox(id int32, disks int, settings []string) *box {
	b := &box{id: id, volumes: []string{"d0", "d1", "d2"}[:disks]}
	dirs := "/" + strings.Join(b.volumes, "/kedge,/") + "/kedge"
	var err error
	b.settings, err = config.Load("", slices.Concat(settings, []string{fmt.Sprint("node.id=", id), "log.dirs=" + dirs}))
	w.must(err)
	w.empty(b)
	return b
}

func (w *world) empty(b *box) {
	b.machine = simfs.New(w.random.Uint64(), b.volumes...)
	b.diskLost.Store(false)
}

func (w *world) boot(b *box) {
	p := &process{id: b.id}
	p.life, p.die = context.WithCancel(w.network.ctx)
	machine, logger := b.machine, slog.New(slog.NewTextHandler(w.t.Output(), nil)).With("box", b.id)
	missing := b.missing
	files := machine.Boot(func(op simfs.Op, path string) error {
		if op == simfs.Sync {
			runtime.Gosched() // a follower may get what is being synced
		}
		if op != simfs.Read && p.fuse.Add(-1) == 0 && p.life.Err() == nil {
			for range 100 {
				runtime.Gosched()
			}
			p.cutPower(machine)
		}
		if b.diskLost.Load() && strings.HasPrefix(path[1:], b.volumes[len(b.volumes)-1]) || slices.Contains(missing, path[1:min(3, len(path))]) {
			return syscall.EIO
		}
		return nil
	})
	var err error
	p.store, err = store.Open(store.Options{FS: files, Settings: b.settings, Logger: logger, MaxOpenFiles: 1000})
	w.must(err)
	p.node, err = cluster.Start(cluster.Options{Store: p.store, Network: port{w.network, p}, Logger: logger})
	w.must(err)
	w.network.change(func() { w.network.listening[address(b.id)] = p })
	b.process = p
}

func (p *process) cutPower(machine *simfs.Machine) {
	p.dark.Store(true)
	p.die()
	machine.PowerCut()
}

func (b *box) kill() {
	b.die()
	b.machine.Kill()
}

func (b *box) running() bool { return b.process != nil && b.life.Err() == nil }

// bury ends the goroutines of a process whose life has. If its disks still work, that is a clean stop.
func (b *box) bury() {
	if b.process != nil && !b.running() {
		b.node.Close()
		_ = b.store.Close() // after a crash its disks are gone
		b.process = nil
	}
}

// command runs what an operator asks, beside the simulation. The outcome does not matter: any may fail amid faults.
func (p *process) command(work func(*process)) {
	if p.busy.CompareAndSwap(false, true) {
		go func() {
			defer p.busy.Store(false)
			work(p)
		}()
	}
}

func (p *process) leave() {
	p.node.Leave()
	p.die()
}
