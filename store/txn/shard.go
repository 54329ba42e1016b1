package txn

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"kedge/store/batch"
	"kedge/store/partition"
)

const (
	// retryInterval is how soon a log that could not be loaded, or a marker that could not be written, is tried again.
	retryInterval  = time.Second
	maxIDsPerShard = 50_000
)

// A shard holds the ids of one partition of __transaction_state. After a failed write it cannot know what the log holds,
// so it forgets them all and reads it again.
type shard struct {
	*Coordinator
	log    *partition.Partition
	logger *slog.Logger

	// inUse is held for reading while an id is worked on, so that no write is under way while the log is read.
	inUse sync.RWMutex

	mu      sync.Mutex        // guards the four below
	entries map[string]*entry // nil while the log has to be read
	lease   partition.Lease   // under which they were read
	reload  *time.Timer
	closed  bool
}

// An entry is one id. Its lock is held while a step is made durable, so its state is never ahead of what a crash leaves,
// except in having completed.
type entry struct {
	shard *shard

	mu sync.Mutex // guards the rest
	Transaction
	alarm *time.Timer
	// overdue says that the alarm is set for work that is due already.
	overdue bool
	gone    bool // it has left the shard
}

// load does nothing if the shard is loaded, or another box leads its log.
func (sh *shard) load(first bool) {
	sh.inUse.Lock()
	defer sh.inUse.Unlock()
	lease, err := sh.log.Lease()
	sh.mu.Lock()
	if lease != sh.lease {
		for _, e := range sh.entries {
			e.stopAlarm()
		}
		sh.entries, sh.lease = nil, lease
	}
	wanted := err == nil && sh.entries == nil && !sh.closed
	sh.mu.Unlock()
	if !wanted {
		return
	}
	entries := make(map[string]*entry)
	now := sh.clock.Now()
	err = lease.Replay(func(b batch.Batch) error {
		return b.EachRecord(func(record batch.Record) error {
			t, err := decode(record, now)
			if entries[t.ID] = (&entry{shard: sh, Transaction: t}); t.Producer.ID == none {
				delete(entries, t.ID)
			}
			return err
		})
	})

	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.closed {
		return
	}
	if err != nil {
		if first && !lease.Lacking(err) {
			sh.logger.Error("transactions are unavailable until their log can be loaded", "error", err)
		}
		sh.reloadLater()
		return
	}
	sh.entries = entries
	for _, e := range entries {
		e.setAlarm(0)
	}
}

// reloadLater needs mu. It does not wait for a request, because consumers wait for the transactions that are in the log.
func (sh *shard) reloadLater() {
	if sh.reload != nil {
		sh.reload.Stop()
	}
	sh.entries, sh.reload = nil, time.AfterFunc(retryInterval, func() { sh.load(false) })
}

func (sh *shard) fail(cause error) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.lease.Err() != nil {
		return ErrNotCoordinator
	}
	if sh.entries != nil {
		sh.logger.Error("transactions will be reloaded, since their log could not be written", "error", cause)
		sh.reloadLater()
	}
	return ErrUnavailable
}

func (sh *shard) close() {
	sh.mu.Lock()
	entries := sh.entries
	if sh.entries, sh.closed = nil, true; sh.reload != nil {
		sh.reload.Stop()
	}
	sh.mu.Unlock()
	sh.inUse.Lock()
	defer sh.inUse.Unlock()
	for _, e := range entries {
		e.stopAlarm()
	}
}

// with runs work on an id's entry. Without create, an id that is unknown gives ErrNotFound.
func (sh *shard) with(id string, create bool, work func(*entry) error) error {
	sh.inUse.RLock()
	defer sh.inUse.RUnlock()
	for {
		e, err := sh.find(id, create)
		if err != nil {
			return err
		}
		if e.mu.Lock(); !e.gone {
			defer e.mu.Unlock()
			defer e.setAlarm(retryInterval)
			return work(e)
		}
		e.mu.Unlock()
	}
}

func (sh *shard) find(id string, create bool) (*entry, error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	switch err := sh.err(); {
	case err != nil:
		return nil, err
	case sh.entries[id] != nil:
	case !create:
		return nil, ErrNotFound
	case len(sh.entries) >= maxIDsPerShard:
		return nil, ErrTooMany
	default:
		sh.entries[id] = &entry{shard: sh, Transaction: unused(id)}
	}
	return sh.entries[id], nil
}

// err needs mu.
func (sh *shard) err() error {
	switch lease, err := sh.log.Lease(); {
	case err != nil:
		return ErrNotCoordinator
	case sh.entries == nil, lease != sh.lease:
		return ErrUnavailable
	}
	return nil
}

func (sh *shard) ids() ([]string, error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if err := sh.err(); err != nil {
		return nil, err
	}
	ids := make([]string, 0, len(sh.entries))
	for id := range sh.entries {
		ids = append(ids, id)
	}
	return ids, nil
}

// write appends a record, and with wait returns once it is durable.
func (sh *shard) write(record batch.Record, wait bool) error {
	// Another id's failure may have hidden what this one's last record came to.
	sh.mu.Lock()
	err := sh.err()
	sh.mu.Unlock()
	if err != nil {
		return err
	}
	commit := sh.lease.Write(batch.Build(nil, []batch.Record{record}))
	err = commit.Refused()
	if wait {
		err = commit.Wait()
	}
	if err != nil {
		return sh.fail(err)
	}
	return nil
}

// step makes the next state durable, and takes it.
func (e *entry) step(next Transaction) error {
	err := e.shard.write(next.encode(), true)
	if err == nil {
		e.Transaction = next
	}
	return err
}

func (e *entry) enrol(partitions []TopicPartition) (partition.Serial, error) {
	serial, err := e.shard.lease.Serial()
	if err != nil {
		return serial, ErrNotCoordinator
	}
	for _, tp := range partitions {
		e.shard.host.Enrol(tp, e.Producer, serial)
	}
	return serial, nil
}

// finish writes the markers of a transaction whose outcome is decided. It gives ErrBusy while some are missing.
func (e *entry) finish() error {
	if !e.ending() {
		return nil
	}
	serial, err := e.shard.lease.Serial()
	if err != nil {
		return ErrNotCoordinator
	}
	waits := make([]func() error, len(e.Partitions))
	for i, tp := range e.Partitions {
		waits[i] = e.shard.host.Mark(e.ID, tp, e.Producer, e.Status == PrepareCommit, serial)
	}
	var unmarked []TopicPartition
	var cause error
	for i, wait := range waits {
		if err := wait(); err != nil {
			unmarked, cause = append(unmarked, e.Partitions[i]), err
		}
	}
	if e.Partitions = unmarked; cause != nil {
		return fmt.Errorf("%w (%v)", ErrBusy, cause) //nolint:errorlint // the cause must not choose the client's error code
	}
	// This need not be waited for. If it is lost the markers are written again, which is harmless until the producer begins
	// another transaction, and the record of that would be durable and newer.
	next := e.complete(e.shard.now())
	if err = e.shard.write(next.encode(), false); err == nil {
		e.Transaction = next
	}
	return err
}

// fence aborts the transaction under a new epoch, which its producer does not have. Only one that claims retryEpoch may
// ask for it.
func (e *entry) fence(retryEpoch int16) error {
	next := e.decide(false, true, none, e.shard.now())
	next.retryEpoch = retryEpoch
	if err := e.step(next); err != nil {
		return err
	}
	return e.finish()
}

// setAlarm arranges for what is due next, waiting for at least pause if that is now.
func (e *entry) setAlarm(pause time.Duration) {
	delay := e.due() - e.shard.clock.Now()
	// Or else a producer that keeps retrying would put off the very work that it waits for.
	if e.gone || e.overdue && delay <= 0 {
		return
	}
	if e.overdue = delay <= 0; e.overdue {
		delay = pause
	}
	if e.alarm != nil {
		e.alarm.Reset(delay)
		return
	}
	sh, id := e.shard, e.ID
	// An alarm from before a reload only makes the id's present entry look at the time.
	e.alarm = time.AfterFunc(delay, func() { _ = sh.with(id, false, (*entry).tend) })
}

func (e *entry) stopAlarm() {
	if e.alarm != nil {
		e.alarm.Stop()
	}
}

// due is the running time at which the id needs tending.
func (e *entry) due() time.Duration {
	switch {
	case e.Producer.ID == none, e.ending():
		return 0
	case e.Status == Ongoing:
		return e.started.running + e.Timeout
	}
	return e.updated.running + e.shard.settings.IDExpiry
}

// tend ends a transaction that has timed out or lacks markers, and forgets an id that is no longer used.
func (e *entry) tend() error {
	sh := e.shard
	e.overdue = false
	switch {
	case e.due() > sh.clock.Now():
		return nil
	case e.ending():
		return e.finish()
	case e.Status == Ongoing:
		sh.logger.Info("aborting a transaction that has timed out", "transactional_id", e.ID, "timeout", e.Timeout)
		return e.fence(e.Producer.Epoch)
	case e.Producer.ID != none:
		if err := sh.write(batch.Record{Timestamp: sh.now().wall, Key: encodeKey(e.ID)}, true); err != nil {
			return err
		}
	}
	e.gone = true
	e.stopAlarm()
	sh.mu.Lock()
	defer sh.mu.Unlock()
	delete(sh.entries, e.ID)
	return nil
}
