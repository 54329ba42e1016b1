package groups

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

// take syncs as a classic consumer, which proposes the given partitions for itself, and returns those that it gets.
func (m *member) take(topic harness.Topic, proposed ...int32) (partitions []int32) {
	m.t.Helper()
	req := m.syncRequest(m)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic.Name, Partitions: proposed}}}
	req.GroupAssignment[0].MemberAssignment = assignment.AppendTo(nil)
	resp := harness.Do[*kmsg.SyncGroupResponse](m.conn, req)
	wantCode(m.t, m.label+"'s sync", resp.ErrorCode, nil)
	harness.Must(m.t, assignment.ReadFrom(resp.MemberAssignment))
	for _, t := range assignment.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

func TestALiveGroupMigratesAndComesBack(t *testing.T) {
	g := sharedGroup(t)
	topic := g.topic(4)
	old, modern := g.member("old").subscribe(topic), g.consumer("modern", topic)
	old.join()
	old.take(topic, 0, 1, 2, 3)
	old.mustCommit(topic, at(0, 7))

	modern.wantBeat(2, 0)
	wantEqual(t, "listed", old.listed(nil, nil), []string{"consumer", "Reconciling", "consumer"})
	old.awaitRebalance()
	old.mustCommit(topic, at(1, 8))

	// A cooperative member takes two rounds: one to learn what to give up, and one to say that it has.
	joined := old.subscribe(topic, 0, 1, 2, 3).join()
	wantEqual(t, "first round", []any{joined.Generation, joined.LeaderID, len(joined.Members)}, []any{int32(1), "", 0})
	kept := old.take(topic)
	wantEqual(t, "partitions kept", len(kept), 2)
	modern.wantBeat(2, 0)
	wantEqual(t, "second round", old.subscribe(topic, kept...).join().Generation, 2)
	wantEqual(t, "partitions", len(old.take(topic)), 2)
	modern.wantBeat(2, 2)
	wantCode(t, "heartbeat", old.heartbeat(), nil)
	behind, lost := old.with(func(m *member) { m.generation-- }), modern.owned[topic.ID][0]
	wantCode(t, "a late commit in a partition that it lost", behind.commit(topic, at(lost, 9))[lost], kerr.IllegalGeneration)
	behind.mustCommit(topic, at(kept[0], 7+int64(kept[0])))
	wantCode(t, "a member that is no consumer", g.member("worker").tryJoin().ErrorCode, kerr.InconsistentGroupProtocol)

	wantCode(t, "leaving", modern.tryEpoch(-1), nil)
	wantEqual(t, "listed", old.listed(nil, nil), []string{"consumer", "PreparingRebalance", "classic"})
	old.awaitRebalance()
	joined = old.join()
	wantEqual(t, "classic again", []any{joined.Generation, joined.LeaderID}, []any{int32(3), old.id})
	wantEqual(t, "partitions", old.take(topic, 0, 1, 2, 3), []int32{0, 1, 2, 3})
	wantEqual(t, "offsets", old.fetch(topic, 0, 1), []position{at(0, 7), at(1, 8)})
}

func TestAnEmptyGroupGoesToEitherProtocolWithItsOffsets(t *testing.T) {
	g := sharedGroup(t)
	topic := g.topic(1)
	worker, modern := g.member("worker"), g.consumer("modern", topic)
	form(worker)
	worker.mustCommit(topic, at(0, 7))
	wantCode(t, "joining a group that is not of consumers", modern.tryEpoch(0), kerr.GroupIDNotFound)
	wantCode(t, "describing it", worker.describeConsumers().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "leaving", worker.leave(), nil)

	modern.wantBeat(2, 1)
	wantCode(t, "leaving", modern.tryEpoch(-1), nil)
	wantEqual(t, "listed", worker.listed(nil, nil), []string{"consumer", "Empty", "consumer"})

	worker = g.member("another")
	form(worker)
	wantEqual(t, "offsets", worker.fetch(topic, 0), []position{at(0, 7)})
}
