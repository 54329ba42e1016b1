package txn

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"kedge/config"
	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/partition"
)

const maxIDBytes = 4096

// Host is what the coordinator asks of the store that contains it.
type Host interface {
	NewProducerID() (int64, error)
	// Enrol lets a producer write to a partition until its next marker, if this box leads it.
	Enrol(TopicPartition, batch.Producer, partition.Serial)
	// Mark starts writing a marker, and returns a function that waits until it is durable. A partition that no longer
	// exists needs none.
	Mark(id string, tp TopicPartition, producer batch.Producer, commit bool, serial partition.Serial) (wait func() error)
}

// Coordinator serves every transactional id. Any request may fail with ErrUnavailable, ErrNotCoordinator or ErrBusy, and can
// then be retried.
type Coordinator struct {
	host     Host
	clock    *disk.Clock
	settings config.Transactions
	shards   []*shard
}

// Open loads the ids from the partitions of __transaction_state, and sets about ending the transactions that were decided.
func Open(partitions []*partition.Partition, host Host, clock *disk.Clock, settings config.Transactions, logger *slog.Logger) *Coordinator {
	c := &Coordinator{host: host, clock: clock, settings: settings}
	for i, p := range partitions {
		c.shards = append(c.shards, &shard{Coordinator: c, log: p, logger: logger.With("shard", i)})
	}
	for _, sh := range c.shards {
		sh.load(true)
	}
	return c
}

// Close waits for the requests under way, and refuses all later ones.
func (c *Coordinator) Close() {
	for _, sh := range c.shards {
		sh.close()
	}
}

// Reconsider follows a change of a partition's leader, by loading its ids if they have come here.
func (c *Coordinator) Reconsider(partition int32) { c.shards[partition].load(true) }

func (c *Coordinator) now() moment { return moment{c.clock.Now(), time.Now().UnixMilli()} }

func (c *Coordinator) with(id string, create bool, work func(*entry) error) error {
	if id == "" || len(id) > maxIDBytes {
		return ErrInvalidID
	}
	return c.shards[partition.ForKey(id, len(c.shards))].with(id, create, work)
}

// withProducer is with for a request from a producer, to whom an unknown id is one that is no longer its own.
func (c *Coordinator) withProducer(id string, work func(*entry) error) error {
	err := c.with(id, false, work)
	if errors.Is(err, ErrNotFound) {
		return ErrProducerID
	}
	return err
}

// newIDIf returns a new producer id, or none.
func (c *Coordinator) newIDIf(needed bool) (int64, error) {
	if !needed {
		return none, nil
	}
	id, err := c.host.NewProducerID()
	if err != nil {
		return none, fmt.Errorf("%w (%v)", ErrUnavailable, err) //nolint:errorlint // the cause must not choose the client's error code
	}
	return id, nil
}

// Init gives a transactional id to a producer, fencing any other and aborting its transaction. A producer that had the id
// claims its last epoch, and one that is new claims -1.
func (c *Coordinator) Init(id string, timeout time.Duration, claim batch.Producer) (producer batch.Producer, err error) {
	if id != "" && (timeout <= 0 || timeout > c.settings.MaxTimeout) {
		return producer, ErrTimeout
	}
	err = c.with(id, true, func(e *entry) error {
		defer func() { producer = e.Producer }()
		retry, err := e.checkInit(claim)
		switch {
		case err != nil:
			return err
		case e.ending():
			return ErrBusy
		case e.Status == Ongoing:
			if err := e.fence(claim.Epoch); err != nil {
				return err
			}
			// A producer that aborts its own transaction goes on with the epoch of the markers, as it would on a retry.
			retry = claim.ID != none && e.Producer.Epoch <= lastEpoch
		}
		if retry {
			return e.step(e.reset(timeout, c.now()))
		}
		newID, err := c.newIDIf(e.Producer.ID == none || e.needsNewID())
		if err != nil {
			return err
		}
		return e.step(e.init(claim, newID, timeout, c.now()))
	})
	return producer, err
}

// Add makes partitions, which must exist, part of the producer's transaction, beginning one if need be. The serial is for
// enrolling it in those that another box leads.
func (c *Coordinator) Add(id string, producer batch.Producer, partitions []TopicPartition) (serial partition.Serial, err error) {
	err = c.withProducer(id, func(e *entry) (err error) {
		if err := e.checkProducer(producer); err != nil {
			return err
		}
		if next, changed := e.add(partitions, c.now()); changed {
			if err := e.step(next); err != nil {
				return err
			}
		}
		serial, err = e.enrol(partitions)
		return err
	})
	return serial, err
}

// Verify is Add for partitions that the producer must have added before, and else gives ErrNotAdded.
func (c *Coordinator) Verify(id string, producer batch.Producer, partitions []TopicPartition) (serial partition.Serial, err error) {
	err = c.withProducer(id, func(e *entry) (err error) {
		if err := e.checkProducer(producer); err != nil {
			return err
		}
		if slices.ContainsFunc(partitions, func(tp TopicPartition) bool { return !e.has(tp) }) {
			return ErrNotAdded
		}
		serial, err = e.enrol(partitions)
		return err
	})
	return serial, err
}

// End commits or aborts a transaction, and returns the producer's id and epoch for the next, which differ with newEpoch.
// Unless a partition is out of reach, consumers can see the outcome by then.
func (c *Coordinator) End(id string, producer batch.Producer, commit, newEpoch bool) (next batch.Producer, err error) {
	err = c.withProducer(id, func(e *entry) error {
		repeat, err := e.checkEnd(producer, commit, newEpoch)
		if next = e.Producer; repeat || err != nil {
			return err
		}
		nextID, err := c.newIDIf(newEpoch && e.needsNewID())
		if err != nil {
			return err
		}
		if err := e.step(e.decide(commit, newEpoch, nextID, c.now())); err != nil {
			return err
		}
		next = e.complete(c.now()).Producer
		_ = e.finish() // the outcome stands, and the alarm sees to the rest
		return nil
	})
	return next, err
}

// Describe returns an id's state.
func (c *Coordinator) Describe(id string) (t Transaction, err error) {
	err = c.with(id, false, func(e *entry) error {
		if t = e.Transaction; t.Producer.ID == none {
			return ErrNotFound
		}
		return nil
	})
	return t, err
}

// List returns the state of every id whose last transaction began more than olderThan ago, or of all if that is negative.
func (c *Coordinator) List(olderThan time.Duration) (all []Transaction, err error) {
	for _, sh := range c.shards {
		ids, err := sh.ids()
		if err != nil && !errors.Is(err, ErrNotCoordinator) {
			return nil, err
		}
		slices.Sort(ids)
		for _, id := range ids {
			t, err := c.Describe(id)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, err
			}
			if err == nil && (olderThan < 0 || t.started.wall == none || c.clock.Now()-t.started.running > olderThan) {
				all = append(all, t)
			}
		}
	}
	return all, nil
}
