package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"

	"kedge/store/disk"
)

const (
	magic = "KDGM"

	// A broker that cannot be sure that its catalog is the newest goes this far past what a newer one may have given out.
	unsureEpochStep    = 1000
	unsureCeilingStep  = 1 << 36
	unsureProducerStep = 1 << 32
	// The producer ids skip a random number of steps, up to this, so that two such brokers do not land together.
	unsureProducerSteps = 1 << 16
)

// ledgerNames gives every disk two copies, so that a box with one disk also survives damage to either.
var ledgerNames = []string{"catalog-a", "catalog-b"}

// A record is a change, the state that it applies to if it opens a lap, and the sequence number that results.
type record struct {
	Sequence uint64 `json:"sequence"`
	State    *State `json:"state,omitempty"`
	Change   Change `json:"change"`
}

// Catalog keeps a State on every disk.
type Catalog struct {
	// State is for reading. Only Commit changes it.
	*State
	clock  *disk.Clock
	copies []*replica
}

type replica struct {
	disk    *disk.Disk
	ledger  *disk.Ledger
	current bool // it holds State, so a change can be appended
}

// Start begins an era on the disks that were found, making the rest of a change in the same step. stale says that they
// are known to lack later changes.
func (c *Catalog) Start(found []*Found, change Change, stale bool) error {
	var present, inService int
	for _, entry := range c.Disks {
		if !entry.Retired {
			inService++
		}
	}
	for _, f := range found {
		if _, known := c.Disks[f.disk.Identity.Disk]; known {
			present++
		}
	}
	change.Start = &Start{Era: disk.NewID(), EpochStep: 1, Doubts: c.doubts(found)}
	c.attach(found, &change)
	if stale || change.Forked != nil || inService > 0 && 2*present <= inService {
		change.Start.EpochStep, change.Start.CeilingStep = unsureEpochStep+rand.Int32N(unsureEpochStep), unsureCeilingStep
		change.Start.EpochStep += c.epochLead(found)
		change.NextProducerID = max(change.NextProducerID, c.NextProducerID) + unsureProducerStep*(1+rand.Int64N(unsureProducerSteps))
	}
	return c.Commit(change)
}

// Attach takes in a disk that has come, or come back, since Start.
func (c *Catalog) Attach(found *Found, change Change) error {
	c.attach([]*Found{found}, &change)
	return c.Commit(change)
}

func (c *Catalog) attach(found []*Found, change *Change) {
	if change.Disks == nil {
		change.Disks = make(map[disk.ID]Disk)
	}
	for _, f := range found {
		d, id := f.disk, f.disk.Identity.Disk
		if c.Forked(f) {
			c.overrule(f, change)
		}
		// The ledgers' files may be new.
		if d.Await(func() error { return d.Sync(d.Root()) }) == nil {
			entry := c.Disks[id]
			entry.Path, entry.Added = MountPoint(d.Path), entry.Added || change.Disks[id].Added
			entry.Absent, entry.LeftAt = false, 0
			change.Disks[id], c.copies = entry, append(c.copies, f.replicas...)
		}
	}
}

// MountPoint is a log directory as State.Disks spells it.
func MountPoint(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// Departed lists the disks that can no longer take changes, and are not yet known to be absent. Any Commit notes them.
func (c *Catalog) Departed() (ids []disk.ID) {
	c.copies = slices.DeleteFunc(c.copies, func(r *replica) bool { return r.disk.Err() != nil })
	for id, entry := range c.Disks {
		if !entry.Absent && !slices.ContainsFunc(c.copies, func(r *replica) bool { return r.disk.Identity.Disk == id }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Commit makes a change durable on every disk that can take it, and applies it if any could.
func (c *Catalog) Commit(change Change) error {
	for _, id := range c.Departed() {
		if change.Disks == nil {
			change.Disks = make(map[disk.ID]Disk)
		}
		entry, edited := change.Disks[id]
		if !edited {
			entry = c.Disks[id]
		}
		entry.Absent, entry.LeftAt = true, c.clock.Now()
		change.Disks[id] = entry
	}
	encode := func(state *State) []byte {
		data, err := json.Marshal(record{Sequence: c.Sequence + 1, State: state, Change: change})
		if err != nil {
			panic(fmt.Sprintf("catalog: a record cannot be encoded: %v", err))
		}
		return data
	}
	alone := encode(nil)
	withState := sync.OnceValue(func() []byte { return encode(c.State) })

	failures := make([]error, len(c.copies))
	var writers sync.WaitGroup
	for i, r := range c.copies {
		data, write := alone, r.ledger.Append
		if !r.current || !r.ledger.Fits(alone) {
			data, write = withState(), r.ledger.Restart
		}
		writers.Go(func() {
			failures[i] = r.disk.Await(func() error { return write(data) })
			r.current = failures[i] == nil
		})
	}
	writers.Wait()
	for _, r := range c.copies {
		if r.current {
			c.apply(change)
			return nil
		}
	}
	// A failed disk may hold this change all the same, so the next one must outrank it.
	c.Sequence++
	return fmt.Errorf("%w: none took the catalog's change: %w", disk.ErrOffline, errors.Join(failures...))
}
