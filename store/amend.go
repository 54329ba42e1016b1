package store

import (
	"context"
	"errors"
	"slices"

	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/partition"
)

// amend is the one way in which topics, settings and access change. It commits what plan decides, unless that is nil, and
// puts it into effect. plan runs under changing, and in a cluster runs again if another box gets in first.
func (s *Store) amend(plan func() *control.Edit) error {
	if s.member != nil {
		return s.amendCluster(plan)
	}
	aftermath, err := func() (func(), error) {
		s.changing.Lock()
		defer s.changing.Unlock()
		if edit := plan(); edit != nil {
			return s.enact(edit.Change)
		}
		return func() {}, nil
	}()
	aftermath()
	return err
}

func (s *Store) amendCluster(plan func() *control.Edit) error {
	m := s.member
	ctx, cancel := s.patience()
	defer cancel()
	select {
	case m.amending <- struct{}{}:
		defer func() { <-m.amending }()
	case <-ctx.Done():
		return ErrNoMajority
	}
	for {
		if err := m.peers.CatchUp(ctx); err != nil {
			return err
		}
		s.changing.Lock()
		edit, basis := plan(), m.mirrored
		s.changing.Unlock()
		if edit == nil {
			return nil
		}
		edit.Basis = basis
		if err := s.decide(ctx, control.Command{Edit: edit}); !errors.Is(err, control.ErrStale) {
			return err
		}
	}
}

// decide has the cluster apply a command, and waits until a client would find it in effect on any box that is live.
func (s *Store) decide(ctx context.Context, command control.Command) error {
	err := s.member.peers.Propose(ctx, command)
	if err == nil {
		s.member.peers.Spread(ctx)
	}
	return err
}

// enact commits a change to the box's own catalog, and brings the topics in step. It needs changing. The aftermath may have
// to wait for the steward, so the caller runs it after unlocking.
func (s *Store) enact(change catalog.Change) (aftermath func(), err error) {
	doomed := make(map[*Topic][]catalog.Partition)
	for _, name := range change.Delete {
		doomed[s.Topic(name)] = slices.Clone(s.catalog.Topics[name].Partitions)
	}
	if err := s.catalog.Commit(change); err != nil {
		return func() {}, err
	}
	s.withdraw(doomed)
	for _, entry := range change.Create {
		topic := s.newTopic(entry)
		s.giveCopies(topic.Partitions)
		s.publish(topic)
		s.logger.Info("created topic", "topic", topic.Name, "partitions", len(topic.Partitions))
		s.warnOfIneffective(topic.Overrides, "topic", topic.Name)
	}
	for name := range change.Grow {
		topic := *s.Topic(name)
		added := s.newPartitions(s.catalog.Topics[name], len(topic.Partitions))
		s.giveCopies(added)
		topic.Partitions = slices.Concat(topic.Partitions, added)
		s.publish(&topic)
		s.logger.Info("added partitions", "topic", name, "partitions", len(topic.Partitions))
	}
	tightened := s.enactSettings(change)
	if !change.Access.Empty() {
		s.access.Store(new(s.catalog.Access))
		s.Groups().TopicsChanged() // for subscriptions by pattern, which match only what their member may describe
	}
	return func() {
		secure(tightened)
		for topic := range doomed {
			s.Groups().TopicDeleted(topic.Name, topic.ID)
		}
	}, nil
}

// giveCopies brings new partitions online.
func (s *Store) giveCopies(partitions []*partition.Partition) {
	for _, p := range partitions {
		// If a disk has just failed, the steward is waiting to deal with it.
		if r := s.newReview(nil, p); len(r.live) == len(r.entry.Copies) {
			r.rearrange = true
			r.carryOut(nil)
		}
	}
}

// plan starts placing partitions. In a cluster that is left until the boxes have been chosen.
func (s *Store) plan(mounts []*mount) *catalog.Plan {
	if s.member != nil {
		return s.catalog.PlanUnplaced()
	}
	return s.catalog.Plan(s.spaces(mounts))
}
