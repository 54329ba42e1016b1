package catalog

import (
	"fmt"

	"kedge/store/disk"
)

// A Correction is what has become of a copy while its disk ran apart.
type Correction struct {
	Topic string `json:"topic"`
	Index int32  `json:"index"`
	Copy
}

// overrule sets aside the history of a disk that ran apart, and adds to a change all that this one must allow for.
func (c *Catalog) overrule(f *Found, change *Change) {
	f.setAside()
	id := f.disk.Identity.Disk
	change.Forked = append(change.Forked, id)
	change.NextProducerID = max(change.NextProducerID, f.state.NextProducerID)
	change.Ceiling = max(change.Ceiling, f.state.HighestCeiling())
	for name, topic := range c.Topics {
		for i, entry := range topic.Partitions {
			if ours := entry.On(id); ours != nil {
				if corrected := ours.after(f.state.copyOn(id, topic, i)); corrected != *ours {
					change.Corrections = append(change.Corrections, Correction{name, int32(i), corrected})
				}
			}
		}
	}
}

// after returns a copy as the other history has left it. That one has it as theirs, or has dropped it.
func (c Copy) after(theirs *Copy) Copy {
	if theirs == nil {
		theirs = &Copy{Generation: c.Generation, Role: Behind}
	}
	// Under any other generation recovery would find no checkpoint, and take a jump in offsets for a torn tail.
	c.Generation = theirs.Generation
	if c.Role == InSync && theirs.Role != InSync {
		// This may leave no copy in sync. The partition then fails over at once, as when its disk is retired.
		c.Role, c.End, c.Forked = Behind, theirs.End, theirs.Forked || theirs.End == 0
	}
	return c
}

// copyOn returns a disk's copy of another history's partition, or nil.
func (s *State) copyOn(id disk.ID, topic *Topic, index int) *Copy {
	if own := s.Topics[topic.Name]; own != nil && own.ID == topic.ID && index < len(own.Partitions) {
		return own.Partitions[index].On(id)
	}
	return nil
}

// setAside keeps a history that ran while the State's disks were away.
func (f *Found) setAside() {
	dir := fmt.Sprintf("%s.%d.forked", f.state.Eras[len(f.state.Eras)-1].ID, f.state.Sequence)
	f.disk.Logger.Error("this disk ran apart from the others; what it alone knows of is set aside", "saved_in", dir)
	if err := f.disk.Await(func() error { return f.disk.SetAsideLedgers(dir, ledgerNames...) }); err != nil {
		_ = f.disk.Fail(err)
	}
}

// epochLead is the most that a partition's leader epoch is ahead in any other history. Clients ignore an epoch lower than
// one that they have seen.
func (c *Catalog) epochLead(found []*Found) (lead int32) {
	for _, f := range found {
		for name, theirs := range f.state.Topics {
			if ours := c.Topics[name]; ours != nil && ours.ID == theirs.ID {
				for i := range min(len(ours.Partitions), len(theirs.Partitions)) {
					lead = max(lead, theirs.Partitions[i].LeaderEpoch-ours.Partitions[i].LeaderEpoch)
				}
			}
		}
	}
	return lead
}

func (s *State) markForked(id disk.ID) {
	for _, topic := range s.Topics {
		for _, partition := range topic.Partitions {
			if c := partition.On(id); c != nil && c.Role != InSync {
				c.Forked = true
			}
		}
	}
	for i, t := range s.Tombstones {
		s.Tombstones[i].Forked = t.Forked || t.Disk == id
	}
}

func (s *State) raiseCeilings(least int64) {
	for _, topic := range s.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].Ceiling = max(topic.Partitions[i].Ceiling, least)
		}
	}
}

func (s *State) correct(c Correction) {
	entry := &s.Topics[c.Topic].Partitions[c.Index]
	c.Forked = c.Forked || entry.On(c.Disk).Forked
	*entry.On(c.Disk), entry.Generation = c.Copy, max(entry.Generation, c.Generation)
}
