package group

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"uuid"

	"kedge/store/group/assign"
)

// The epochs with which a heartbeat says something other than where its member stands.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	pauseEpoch = -2 // a static member is restarting, and keeps its partitions for a session
)

// ConsumerHeartbeat is the one request of the consumer protocol. Its Generation is the member's epoch. What is nil
// or negative has not changed since the last.
type ConsumerHeartbeat struct {
	Caller
	ClientID         string
	ClientHost       string
	RackID           *string
	RebalanceTimeout time.Duration
	Topics           []string
	Regex            *string
	// Visible says which topics a regular expression may match. It must not block.
	Visible  func(topic string) bool
	Assignor *string
	Owned    []TopicShare
}

// ConsumerStatus answers a heartbeat. Assigned is nil if the member knows it already.
type ConsumerStatus struct {
	MemberID string
	Epoch    int32
	Interval time.Duration
	Assigned []TopicShare
}

// ConsumerHeartbeat lets a member of a consumer group join, leave, or take a step towards its target. A newcomer
// that brings no id is given one.
func (c *Coordinator) ConsumerHeartbeat(req ConsumerHeartbeat) (ConsumerStatus, error) {
	if req.MemberID == "" && req.Generation == joinEpoch {
		req.MemberID = uuid.New().String()
	}
	return ask(c.shard(req.Group), func(s *state, now time.Time) (ConsumerStatus, error) { return s.consumerHeartbeat(now, req) })
}

// complete reports whether the request says all that a first one must, as a client's does after an error.
func (r *ConsumerHeartbeat) complete() bool {
	return r.RebalanceTimeout >= 0 && (r.Topics != nil || r.Regex != nil) && r.Owned != nil
}

func (r *ConsumerHeartbeat) check(assignors []string) error {
	invalid := func(reason string) error { return fmt.Errorf("%w: %s", ErrInvalidHeartbeat, reason) }
	switch {
	case strings.TrimSpace(r.Group) == "" || strings.TrimSpace(r.MemberID) == "":
		return invalid("it needs a group id and a member id")
	case r.Generation < pauseEpoch:
		return invalid("the member epoch is below -2")
	case r.Generation == pauseEpoch && r.InstanceID == "":
		return invalid("only a static member can leave for a while")
	case r.Generation == joinEpoch && (!r.complete() || len(r.Owned) > 0):
		return invalid("to join, it needs a rebalance timeout, topics or a regular expression, and an empty list of partitions")
	case r.Assignor != nil && !slices.Contains(assignors, *r.Assignor):
		return fmt.Errorf("%w: %q is not one of %s", ErrUnsupportedAssignor, *r.Assignor, strings.Join(assignors, ", "))
	case len(r.MemberID) > maxMemberIDBytes || max(len(r.InstanceID), len(orEmpty(r.RackID)), len(orEmpty(r.Regex))) > maxNameBytes:
		return ErrTooLarge
	}
	return nil
}

// amend returns t with the request's changes.
func (r *ConsumerHeartbeat) amend(t terms) terms {
	t.protocols, t.sessionTimeout = nil, 0
	t.instanceID = cmp.Or(t.instanceID, strings.Clone(r.InstanceID))
	t.clientID, t.clientHost = cleanClientID(r.ClientID), strings.Clone(r.ClientHost)
	if r.RebalanceTimeout >= 0 {
		t.rebalanceTimeout = r.RebalanceTimeout
	}
	if r.Topics != nil {
		t.topics = sortedCopy(r.Topics)
	}
	for field, given := range map[*string]*string{&t.rackID: r.RackID, &t.regex: r.Regex, &t.assignor: r.Assignor} {
		if given != nil {
			*field = strings.Clone(*given)
		}
	}
	return t
}

func sortedCopy(names []string) []string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = strings.Clone(name)
	}
	return slices.Clone(names) // without the room that repeats took
}

// owned returns nil if the request does not say.
func (r *ConsumerHeartbeat) owned() []assign.Partition {
	if r.Owned == nil {
		return nil
	}
	owned := []assign.Partition{}
	for _, share := range r.Owned {
		for _, index := range share.Partitions {
			owned = append(owned, assign.Partition{Topic: share.TopicID, Index: index})
		}
	}
	return owned
}

func (s *state) consumerHeartbeat(now time.Time, req ConsumerHeartbeat) (ConsumerStatus, error) {
	if err := req.check(s.settings.Consumer.Assignors); err != nil {
		return ConsumerStatus{}, err
	}
	if req.Generation < joinEpoch {
		return ConsumerStatus{MemberID: req.MemberID, Epoch: req.Generation}, s.consumerLeave(now, req.Caller)
	}
	if req.Regex != nil {
		if _, err := CompilePattern(*req.Regex); err != nil {
			return ConsumerStatus{}, err
		}
	}
	g, err := s.groupToHeartbeat(now, req.Caller)
	if err != nil {
		return ConsumerStatus{}, err
	}
	defer s.tidy(now, g)

	owned := req.owned()
	m, err := g.consumers.sender(req.Caller, owned)
	if err != nil {
		return ConsumerStatus{}, err
	}
	g.consumers.lookThrough(req.Visible)
	if m, err = s.seat(now, g, m, req.MemberID, req.amend(cmp.Or(m, &consumer{}).terms)); err != nil {
		return ConsumerStatus{}, err
	}
	before, behind := m.assigned, req.Generation != m.epoch
	s.advance(now, g, m, owned)

	status := ConsumerStatus{MemberID: m.id, Epoch: m.epoch, Interval: s.settings.Consumer.HeartbeatInterval}
	if req.complete() || behind || !maps.Equal(before, m.assigned) {
		status.Assigned = byTopic(m.assigned.sorted())
	}
	return status, nil
}

// groupToHeartbeat returns a consumer group. For a member that joins, it makes or converts one.
func (s *state) groupToHeartbeat(now time.Time, c Caller) (g *group, err error) {
	switch g = s.groups[c.Group]; {
	case g != nil && g.consumers != nil:
		return g, nil
	case c.Generation != joinEpoch:
		return nil, ErrGroupNotFound
	case g == nil:
		if g, err = s.admit(c.Group); err != nil {
			return nil, err
		}
	}
	return g, s.upgrade(now, g)
}

// sender returns the member that a heartbeat continues or replaces, or nil for a newcomer.
func (c *consumerGroup) sender(who Caller, owned []assign.Partition) (*consumer, error) {
	if who.Generation == joinEpoch {
		m := c.instances[who.InstanceID]
		if m != nil && m.id != who.MemberID && m.epoch != pauseEpoch && !m.classic() {
			return nil, ErrUnreleasedInstance
		}
		return c.placeOf(who.Identity)
	}
	m, err := c.identify(who.Identity)
	if err != nil || who.Generation == m.epoch {
		return m, err
	}
	// The reply that raised its epoch may have been lost. That is harmless if it holds nothing that it should not.
	surplus := func(p assign.Partition) bool { return !m.assigned.has(p) }
	if who.Generation != m.previousEpoch || m.epoch == pauseEpoch || owned == nil || slices.ContainsFunc(owned, surplus) {
		return nil, ErrFencedEpoch
	}
	return m, nil
}

// placeOf returns the member that a join continues or replaces, if any.
func (c *consumerGroup) placeOf(who Identity) (*consumer, error) {
	m := c.members[who.MemberID]
	if m != nil && who.InstanceID != "" && m.instanceID != who.InstanceID {
		return nil, ErrFencedInstance
	}
	return cmp.Or(m, c.instances[who.InstanceID]), nil
}

// seat gives the member its id and terms, making it if m is nil, and brings the group's targets up to date.
func (s *state) seat(now time.Time, g *group, m *consumer, id string, t terms) (*consumer, error) {
	c, newcomer := g.consumers, m == nil
	size := c.bytes + t.size()
	if !newcomer {
		size -= m.size()
	}
	switch {
	case newcomer && len(c.members) >= int(s.settings.Consumer.MaxSize):
		return nil, ErrGroupFull
	case size > maxSubscriptionBytes:
		return nil, ErrTooLarge
	}
	if err := s.afford(now, g, size-c.bytes); err != nil {
		return nil, err
	}
	if newcomer {
		m = &consumer{}
		s.watch(g, m)
	}

	changed := newcomer || !slices.Equal(m.topics, t.topics) || m.regex != t.regex || m.assignor != t.assignor
	if renamed := m.id != id; renamed || !bytes.Equal(m.terms.encode(), t.encode()) {
		if !newcomer {
			c.unindex(m)
		}
		if renamed && !newcomer {
			s.eraseConsumer(now, g, m)
		}
		m.id, m.terms = strings.Clone(id), t
		c.index(m)
		s.storeTerms(now, g, m)
		if renamed && !newcomer {
			s.storeTarget(now, g, m)
			s.storeProgress(now, g, m)
		}
	}
	s.refreshTopics(now, g, changed)
	s.retarget(now, g)
	s.renewConsumer(now, m)
	return m, nil
}

func (s *state) consumerLeave(now time.Time, who Caller) error {
	g := s.groups[who.Group]
	if g == nil || g.consumers == nil {
		return ErrGroupNotFound
	}
	m, err := g.consumers.identify(who.Identity)
	switch {
	case err != nil:
		return err
	case who.Generation == pauseEpoch:
		// Its successor starts from nothing, so any epoch of that one's may commit for these partitions.
		kept := holding{}
		for p := range m.assigned {
			kept[p] = 0
		}
		s.moveOn(now, g, m, progress{epoch: pauseEpoch, stage: awaiting, assigned: kept})
	default:
		s.dismiss(now, g, m)
		s.afterDepartures(now, g)
	}
	return nil
}
