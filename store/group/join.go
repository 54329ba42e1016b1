package group

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
)

// JoinRequest asks for a place in a group's next generation. A newcomer has no MemberID.
type JoinRequest struct {
	Group string
	Identity
	ClientID         string
	ClientHost       string
	SessionTimeout   time.Duration
	RebalanceTimeout time.Duration
	ProtocolType     string
	Protocols        []Protocol

	// RequireMemberID has a dynamic newcomer told its id, with ErrMemberIDRequired, before it is let in.
	RequireMemberID bool
	// CanSkipAssignment says that the client understands JoinResult.SkipAssignment.
	CanSkipAssignment bool
}

// JoinResult describes the generation that was joined. Beside an error, only MemberID is set.
type JoinResult struct {
	MemberID       string
	Generation     int32
	ProtocolType   string
	Protocol       string
	Leader         string
	Members        []Subscription // for the leader only
	SkipAssignment bool           // the leader is to keep the assignments as they are
}

// Subscription is a member's metadata for the protocol that the group chose.
type Subscription struct {
	Identity
	Metadata []byte
}

func (r *JoinRequest) oversized() bool {
	return max(len(r.InstanceID), len(r.ProtocolType)) > maxNameBytes || len(r.Protocols) > maxProtocols ||
		slices.ContainsFunc(r.Protocols, func(p Protocol) bool { return len(p.Name) > maxNameBytes })
}

// cleanClientID copies a client id. It may become part of a member id, which must come back unchanged from clients
// that decode it.
func cleanClientID(id string) string {
	return strings.Clone(strings.ToValidUTF8(id[:min(len(id), maxNameBytes)], ""))
}

// profile copies what a member keeps out of the request.
func (r *JoinRequest) profile() profile {
	p := profile{
		instanceID:       strings.Clone(r.InstanceID),
		clientID:         cleanClientID(r.ClientID),
		clientHost:       strings.Clone(r.ClientHost),
		sessionTimeout:   r.SessionTimeout,
		rebalanceTimeout: r.RebalanceTimeout,
	}
	for _, offered := range r.Protocols {
		if indexOfProtocol(p.protocols, offered.Name) < 0 {
			p.protocols = append(p.protocols, Protocol{strings.Clone(offered.Name), bytes.Clone(offered.Metadata)})
		}
	}
	return p
}

// join answers t now or when the rebalance completes. If a member id is needed, it is made from unique.
func (s *state) join(now time.Time, t ticket, req JoinRequest, unique string) {
	g, err := s.groupToJoin(req)
	if err != nil {
		s.refuseJoin(t, req.MemberID, err)
		return
	}
	defer s.tidy(now, g)
	if g.hasConsumers() {
		result, err := s.joinConsumers(now, g, req, unique)
		s.reply(reply{to: t, join: result, err: err})
		return
	}

	p := req.profile()
	if s.full(g, req.Identity) {
		s.refuseJoin(t, "", ErrGroupFull)
		s.leave(now, g.id, []Identity{{MemberID: req.MemberID}}) // or a rebalance would wait for it
		return
	}
	if err := s.checkJoin(now, g, req, p); err != nil {
		s.refuseJoin(t, req.MemberID, err)
		return
	}
	if g.consumers != nil {
		s.eraseConsumerGroup(now, g) // an empty group goes to whichever protocol joins it
	}
	if len(g.members) == 0 {
		g.protocolType = strings.Clone(req.ProtocolType)
	}

	newID := p.newMemberID(unique)
	switch {
	case g.pending[req.MemberID] != nil && !p.static():
		s.dropPending(g, req.MemberID)
		s.joinAsNew(now, t, g, strings.Clone(req.MemberID), p)
	case req.MemberID != "":
		s.joinAgain(now, t, g, req.Identity, p)
	case g.instances[p.instanceID] != nil:
		s.joinInPlace(now, t, g, newID, p, req.CanSkipAssignment)
	case req.RequireMemberID && !p.static():
		s.handOutID(now, t, g, newID, p.sessionTimeout)
	default:
		s.joinAsNew(now, t, g, newID, p)
	}
}

func (s *state) groupToJoin(req JoinRequest) (*group, error) {
	switch g := s.groups[req.Group]; {
	case req.SessionTimeout < s.settings.MinSessionTimeout || req.SessionTimeout > s.settings.MaxSessionTimeout:
		return nil, ErrInvalidSessionTimeout
	case req.oversized():
		return nil, ErrTooLarge
	case g != nil:
		return g, nil
	case req.MemberID != "":
		return nil, ErrUnknownMember
	default:
		return s.admit(req.Group)
	}
}

// placeOf returns the member that a join would continue or replace, if any.
func (g *group) placeOf(who Identity) *member {
	return cmp.Or(g.instances[who.InstanceID], g.members[who.MemberID])
}

func (s *state) full(g *group, who Identity) bool {
	m, limit := g.placeOf(who), int(s.settings.MaxSize)
	// During a rebalance places go to whoever joins first, which is how a group shrinks to a lowered limit.
	if g.phase == joining {
		return g.joined >= limit && (m == nil || m.join == 0)
	}
	return len(g.members) >= limit && m == nil
}

// checkJoin reports why the group cannot take a member with this profile.
func (s *state) checkJoin(now time.Time, g *group, req JoinRequest, p profile) error {
	size := g.bytes + p.size()
	if m := g.placeOf(req.Identity); m != nil {
		size -= m.size()
	}
	switch {
	case req.ProtocolType == "" || !slices.ContainsFunc(p.protocols, g.shared):
		return ErrInconsistentProtocol
	case len(g.members) > 0 && req.ProtocolType != g.protocolType:
		return ErrInconsistentProtocol
	case size > maxSubscriptionBytes:
		return ErrTooLarge
	}
	return s.afford(now, g, size-g.bytes)
}

// handOutID lets a newcomer learn its id before it waits, so that a retried join does not add a second member.
func (s *state) handOutID(now time.Time, t ticket, g *group, id string, validity time.Duration) {
	if len(g.pending) >= maxPendingMembers {
		s.refuseJoin(t, "", ErrTooManyPending)
		return
	}
	if g.pending == nil {
		g.pending = map[string]*timer{}
	}
	g.pending[id] = &timer{fire: func(now time.Time) {
		s.dropPending(g, id)
		s.completeJoinIfReady(now, g)
		s.tidy(now, g)
	}}
	s.timers.set(g.pending[id], now.Add(validity))
	s.refuseJoin(t, id, ErrMemberIDRequired)
}

func (s *state) dropPending(g *group, id string) {
	s.timers.stop(g.pending[id])
	delete(g.pending, id)
}

func (s *state) joinAsNew(now time.Time, t ticket, g *group, id string, p profile) {
	m := s.enrol(g, id, p)
	m.firstJoin = true
	s.timers.set(&m.session, now.Add(firstJoinTimeout))
	if g.warmup != nil {
		g.warmup.grew = true
	}
	s.storeInstance(now, g, m)
	s.awaitJoin(g, m, t)
	s.rebalance(now, g)
}

func (s *state) joinAgain(now time.Time, t ticket, g *group, who Identity, p profile) {
	m, err := g.identify(who)
	if err != nil {
		s.refuseJoin(t, who.MemberID, err)
		return
	}
	// A member with nothing new to say has lost our reply. A stable group's leader, though, joins in order to
	// assign again, as when a topic has gained partitions.
	if m.sameProtocols(p) && (g.phase == syncing || g.phase == stable && m.id != g.leader) {
		s.reply(reply{to: t, join: g.joinResult(m)})
		return
	}
	g.remove(m)
	p.instanceID = m.instanceID
	m.profile = p
	g.add(m)
	s.awaitJoin(g, m, t)
	s.rebalance(now, g)
}

// joinInPlace gives a restarted static member the place and assignment of its former self, which is fenced.
func (s *state) joinInPlace(now time.Time, t ticket, g *group, id string, p profile, canSkipAssignment bool) {
	m, formerLeader := g.instances[p.instanceID], g.leader
	s.refuseWaiting(g, m, ErrFencedInstance)
	if m.id == g.leader {
		g.leader = id
	}
	g.remove(m)
	m.id, m.profile, m.firstJoin, m.owesSync = id, p, false, false
	g.add(m)
	s.renewSession(now, m)

	// While syncing, the leader may be assigning to the old id, so only a stable group is spared a rebalance.
	if g.phase != stable || g.electProtocol() != g.protocol {
		s.storeInstance(now, g, m)
		s.awaitJoin(g, m, t)
		s.rebalance(now, g)
		return
	}

	s.storeGroup(now, g)
	result := g.joinResult(m)
	if canSkipAssignment {
		result.SkipAssignment = m.id == g.leader
	} else {
		// An older client can only be kept from assigning by not being told that it leads.
		result.Leader, result.Members = formerLeader, nil
	}
	s.reply(reply{to: t, join: result})
}

func (g *group) joinResult(m *member) JoinResult {
	result := JoinResult{
		MemberID:     m.id,
		Generation:   g.generation,
		ProtocolType: g.protocolType,
		Protocol:     g.protocol,
		Leader:       g.leader,
	}
	if m.id == g.leader {
		for _, each := range g.bySeniority() {
			result.Members = append(result.Members, Subscription{Identity{each.id, each.instanceID}, each.subscription(g.protocol)})
		}
	}
	return result
}

// awaitJoin holds t until the rebalance completes, in place of any request that the member has given up on.
func (s *state) awaitJoin(g *group, m *member, t ticket) {
	s.refuseWaiting(g, m, ErrRebalancing)
	m.join = t
	g.joined++
}

// answerJoin replies to the join that m waits on, if any.
func (s *state) answerJoin(g *group, m *member, result JoinResult, err error) {
	if m.join != 0 {
		s.reply(reply{to: m.join, join: result, err: err})
		m.join = 0
		g.joined--
	}
}

func (s *state) refuseJoin(t ticket, memberID string, err error) {
	s.reply(reply{to: t, join: JoinResult{MemberID: memberID}, err: err})
}
