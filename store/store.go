// Package store opens the disks and keeps the partitions in step with the catalog. It knows no socket and no request.
// Every method may be called concurrently.
//
// One goroutine, the steward, decides where copies belong whenever something changes. Each disk has its own for the work
// that could hang with it: a copier that catches copies up, a janitor that deletes what has expired, and a cleaner that
// compacts, scrubs and heals.
//
// In a cluster the topics come from store/control, by way of Adopt, and Cast gives the partitions their roles.
package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"kedge/config"
	"kedge/io/vfs"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/group"
	"kedge/store/txn"
	"kedge/sysctl"
)

// Options are what a store needs from its host.
type Options struct {
	FS           vfs.FS
	Host         sysctl.Host
	Settings     *config.Broker
	Logger       *slog.Logger
	MaxOpenFiles int
	// StateDir, if set, is a directory that is there whether or not the disks are mounted.
	StateDir string
}

// Store is all that a broker keeps.
type Store struct {
	options      Options
	settings     *config.Broker // as the broker was started
	live         atomic.Pointer[config.Broker]
	access       atomic.Pointer[catalog.Access]
	reloaded     atomic.Pointer[chan struct{}] // closed, and replaced, by each reload
	logger       *slog.Logger
	clock        *disk.Clock
	cluster      disk.ID
	member       *member                      // nil on a box that runs alone
	coordinators atomic.Pointer[coordinators] // nil while the store boots

	running   context.Context // ends when Close begins
	stop      context.CancelFunc
	workers   sync.WaitGroup // those that cannot hang with a disk
	outranked chan struct{}

	stale      staleList
	awaitsDisk atomic.Bool // while it boots

	producerIDs    sync.Mutex // guards the two below; taken before changing
	nextProducerID int64
	lastProducerID int64

	// changing is held from deciding on a change to the catalog until the partitions match it. It guards the four below.
	// Its holder reaches disks only by way of Disk.Await.
	changing sync.Mutex
	base     *config.Broker // what the files and flags say, as far as reloads have put it into effect
	catalog  *catalog.Catalog
	mounts   map[disk.ID]*mount // the last that each disk had, online or not
	steward  steward

	mu     sync.RWMutex // guards the maps below; never held during I/O
	byName map[string]*Topic
	byID   map[disk.ID]*Topic
	places map[string]*place // by mount point
}

// Open recovers the store from log.dirs, or makes a new one if they are all blank. It fails only if no disk can be used,
// or another process has one.
func Open(options Options) (*Store, error) {
	s := &Store{
		options:   options,
		settings:  options.Settings,
		base:      options.Settings,
		logger:    options.Logger,
		clock:     disk.NewClock(),
		outranked: make(chan struct{}, 1),
		mounts:    make(map[disk.ID]*mount),
		byName:    make(map[string]*Topic),
		byID:      make(map[disk.ID]*Topic),
		places:    make(map[string]*place),
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.reloaded.Store(new(make(chan struct{})))
	s.steward.init()
	if s.settings.Cluster.Enabled() {
		s.member = newMember()
	}
	if err := s.boot(); err != nil {
		s.stop()
		return nil, errors.Join(err, s.closeDisks())
	}
	s.access.Store(new(s.catalog.Access))
	s.workers.Go(s.runSteward)
	s.openCoordinators()
	s.workers.Go(s.watchPlaces)
	return s, nil
}

type coordinators struct {
	groups       *group.Coordinator
	transactions *txn.Coordinator
}

// openCoordinators returns those that were open before, if any.
func (s *Store) openCoordinators() *coordinators {
	// The transactions that are in the log may at once need the groups.
	shards := s.Topic(OffsetsTopic).Partitions
	c := coordinators{groups: group.Open(shards, s, s.SharedClock(), s.settings.GroupsIn(len(shards)), s.logger)}
	before := s.coordinators.Load()
	if before == nil {
		s.coordinators.Store(new(c))
	}
	c.transactions = txn.Open(s.Topic(TransactionsTopic).Partitions, transactionHost{s}, s.SharedClock(), s.settings.Transactions, s.logger)
	s.coordinators.Store(&c)
	return before
}

func (c *coordinators) close() {
	c.transactions.Close()
	c.groups.Close()
}

// Outranked has a token when a disk has come late with a newer catalog than the one in use. Opening the store again
// takes that one.
func (s *Store) Outranked() <-chan struct{} { return s.outranked }

// Close finishes the commits under way and checkpoints every disk. It does not wait for one that hangs.
func (s *Store) Close() error {
	s.stop()
	s.changing.Lock()
	for _, m := range s.mounts {
		_ = m.AwaitCommits() // a disk that has failed has said so
	}
	s.changing.Unlock()
	for _, topic := range s.Topics() {
		for _, p := range topic.Partitions {
			p.Close()
		}
	}
	s.coordinators.Load().close()
	s.workers.Wait()
	return s.closeDisks()
}

// ClusterID is the cluster's id as Kafka spells it.
func (s *Store) ClusterID() string {
	id := s.cluster
	if s.member != nil {
		id = cmp.Or(s.View().Cluster, id)
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// Clock is the running time, by which things expire.
func (s *Store) Clock() *disk.Clock { return s.clock }

// Groups is the coordinator of consumer groups.
func (s *Store) Groups() *group.Coordinator { return s.coordinators.Load().groups }

// nudge leaves a token in a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
