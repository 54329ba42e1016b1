package group

import (
	"bytes"
	"log/slog"
	"time"
)

// SyncRequest asks for the caller's assignment. The leader's also brings everyone's.
type SyncRequest struct {
	Caller
	ProtocolType *string // checked against the group's, if given
	Protocol     *string // likewise
	Assignments  []Assignment
}

func (r *SyncRequest) contradicts(protocolType, protocol string) bool {
	return r.ProtocolType != nil && *r.ProtocolType != protocolType || r.Protocol != nil && *r.Protocol != protocol
}

// Assignment is one member's share of the work. Only members read Data.
type Assignment struct {
	MemberID string
	Data     []byte
}

// SyncResult is the caller's assignment.
type SyncResult struct {
	ProtocolType string
	Protocol     string
	Assignment   []byte
}

// sync answers t now or when the leader has assigned.
func (s *state) sync(now time.Time, t ticket, req SyncRequest) {
	if g := s.groups[req.Group]; g != nil && g.consumers != nil {
		result, err := s.syncConsumers(now, g, req)
		s.reply(reply{to: t, sync: result, err: err})
		return
	}
	g, m, err := s.current(req.Caller)
	if err == nil {
		err = s.checkSync(now, g, req)
	}
	if err != nil {
		s.reply(reply{to: t, err: err})
		return
	}

	s.answerSync(m, SyncResult{}, ErrRebalancing) // one that the member has given up on
	m.sync, m.owesSync = t, false
	switch {
	case g.phase == stable:
		s.answerSync(m, g.syncResult(m), nil)
		s.renewSession(now, m)
	case m.id == g.leader:
		s.assign(now, g, req.Assignments)
	}
}

func (s *state) checkSync(now time.Time, g *group, req SyncRequest) error {
	size := 0
	for _, a := range req.Assignments {
		size += len(a.Data)
	}
	switch {
	case req.contradicts(g.protocolType, g.protocol):
		return ErrInconsistentProtocol
	case g.phase == joining:
		return ErrRebalancing
	case size > maxAssignmentBytes:
		return ErrTooLarge
	case size > 0: // only the leader's has any
		return s.afford(now, g, size-g.assignmentBytes())
	}
	return nil
}

// assign completes the rebalance. A member that the leader left out gets an empty assignment.
func (s *state) assign(now time.Time, g *group, assignments []Assignment) {
	for _, m := range g.members {
		m.assignment = nil
	}
	for _, a := range assignments {
		if m := g.members[a.MemberID]; m != nil {
			m.assignment = bytes.Clone(a.Data)
		}
	}
	g.phase = stable
	s.storeGroup(now, g)
	s.answerSyncs(now, g, nil)
	s.note(slog.LevelInfo, g, "group rebalanced", "generation", g.generation, "members", len(g.members), "protocol", g.protocol)
}

// passSyncDeadline removes the members that joined but never asked for their assignment.
func (s *state) passSyncDeadline(now time.Time, g *group) {
	before := len(g.members)
	for _, m := range g.bySeniority() {
		if m.owesSync {
			s.evict(g, m, "it did not ask for its assignment in time")
		}
	}
	if len(g.members) < before {
		s.rebalance(now, g)
	}
}

func (g *group) syncResult(m *member) SyncResult {
	return SyncResult{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.assignment}
}

// answerSyncs replies to every waiting sync, with err or else with its assignment.
func (s *state) answerSyncs(now time.Time, g *group, err error) {
	for _, m := range g.bySeniority() {
		if m.sync != 0 {
			s.answerSync(m, g.syncResult(m), err)
			s.renewSession(now, m)
		}
	}
}

// answerSync replies to the sync that m waits on, if any.
func (s *state) answerSync(m *member, result SyncResult, err error) {
	if m.sync != 0 {
		s.reply(reply{to: m.sync, sync: result, err: err})
		m.sync = 0
	}
}
