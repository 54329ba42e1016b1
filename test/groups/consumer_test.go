package groups

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

// A consumer is a member that speaks the consumer protocol. Its generation is its epoch.
type consumer struct {
	*member
	topics   []string
	regex    *string
	assignor *string
	owned    map[[16]byte][]int32
}

func (g *group) consumer(label string, topics ...harness.Topic) *consumer {
	c := &consumer{member: g.member(label), topics: []string{}}
	c.id, c.generation = label, 0
	for _, topic := range topics {
		c.topics = append(c.topics, topic.Name)
	}
	return c
}

// request says everything, as a client does at first and after an error.
func (c *consumer) request() *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: c.name, MemberID: c.id, MemberEpoch: c.generation, InstanceID: c.instanceID,
		RebalanceTimeoutMillis: int32(c.rebalance.Milliseconds()), SubscribedTopicNames: c.topics, SubscribedTopicRegex: c.regex,
		ServerAssignor: c.assignor, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for id, partitions := range c.owned {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: partitions})
	}
	return req
}

type heartbeat = kmsg.ConsumerGroupHeartbeatRequest

// try sends an edited heartbeat, and takes nothing from the reply.
func (c *consumer) try(edit func(*heartbeat)) *kmsg.ConsumerGroupHeartbeatResponse {
	c.t.Helper()
	req := c.request()
	edit(req)
	return harness.Do[*kmsg.ConsumerGroupHeartbeatResponse](c.conn, req)
}

func (c *consumer) tryEpoch(epoch int32) int16 {
	c.t.Helper()
	return c.try(func(req *heartbeat) { req.MemberEpoch = epoch }).ErrorCode
}

// beat sends a heartbeat and obeys the reply. It returns how many partitions the consumer then has.
func (c *consumer) beat() (count int) {
	c.t.Helper()
	resp := c.try(func(*heartbeat) {})
	wantCode(c.t, c.label+"'s heartbeat", resp.ErrorCode, nil)
	c.generation, c.owned = resp.MemberEpoch, map[[16]byte][]int32{}
	for _, topic := range resp.Assignment.Topics {
		c.owned[topic.TopicID] = slices.Sorted(slices.Values(topic.Partitions))
		count += len(topic.Partitions)
	}
	return count
}

// wantBeat checks the epoch and the number of partitions that a heartbeat leads to.
func (c *consumer) wantBeat(epoch int32, partitions int) {
	c.t.Helper()
	wantEqual(c.t, c.label+"'s partitions", c.beat(), partitions)
	wantEqual(c.t, c.label+"'s epoch", c.generation, epoch)
}

func (c *consumer) await(partitions int) {
	c.t.Helper()
	harness.Eventually(c.t, c.label+"'s partitions", func() bool { return c.beat() == partitions })
}

func (m *member) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	m.t.Helper()
	req := &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{m.name}}
	return harness.Do[*kmsg.ConsumerGroupDescribeResponse](m.conn, req).Groups[0]
}

// topic makes one, and waits until the coordinator assigns it. Kafka's hears of a topic a moment after its leaders do.
func (g *group) topic(partitions int) harness.Topic {
	g.t.Helper()
	topic := g.dial().CreateTopic(int32(partitions), nil)
	scout := newGroup(g.t, g.broker, g.level).consumer("scout", topic)
	scout.await(partitions)
	wantCode(g.t, "the scout's leaving", scout.tryEpoch(-1), nil)
	return topic
}

// pair returns two consumers of a topic of four partitions. The first holds them all, and the second has just joined.
func pair(g *group) (a, b *consumer, topic harness.Topic) {
	g.t.Helper()
	topic = g.topic(4)
	a, b = g.consumer("a", topic), g.consumer("b", topic)
	a.wantBeat(2, 4)
	b.wantBeat(3, 0)
	return a, b, topic
}

func TestAPartitionMovesOnlyOnceItsOwnerHasGivenItUp(t *testing.T) {
	a, b, topic := pair(sharedGroup(t))
	all := a.owned
	a.wantBeat(2, 2)
	wantEqual(t, "listed", a.listed(nil, nil), []string{"consumer", "Reconciling", "consumer"})
	kept := a.owned
	a.owned = all
	a.wantBeat(2, 2)
	b.wantBeat(3, 0)

	a.wantBeat(3, 2)
	b.wantBeat(3, 2)
	wantEqual(t, "a's partitions", a.owned, kept)
	wantEqual(t, "partitions", slices.Sorted(slices.Values(slices.Concat(a.owned[topic.ID], b.owned[topic.ID]))), []int32{0, 1, 2, 3})

	quiet := a.try(func(req *heartbeat) { req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = -1, nil, nil })
	wantEqual(t, "a heartbeat with no news", *quiet,
		kmsg.ConsumerGroupHeartbeatResponse{Version: 1, MemberID: new("a"), MemberEpoch: 3, HeartbeatIntervalMillis: 100})

	left := b.try(func(req *heartbeat) { req.MemberEpoch = -1 })
	wantEqual(t, "leaving", *left, kmsg.ConsumerGroupHeartbeatResponse{Version: 1, MemberID: new("b"), MemberEpoch: -1})
	wantEqual(t, "state", a.describeConsumers().State, "Assigning")
	a.wantBeat(4, 4)
}

func TestDescribingAConsumerGroup(t *testing.T) {
	g := sharedGroup(t)
	wantCode(t, "a missing group", g.member("tool").describeConsumers().ErrorCode, kerr.GroupIDNotFound)
	a, _, topic := pair(g)
	d := a.describeConsumers()
	wantEqual(t, "group", []any{d.State, d.Epoch, d.AssignmentEpoch, d.AssignorName}, []any{"Reconciling", int32(3), int32(3), "uniform"})
	m := d.Members[slices.IndexFunc(d.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool { return m.MemberID == "a" })]
	wantEqual(t, "member", []any{m.MemberEpoch, m.SubscribedTopics, m.SubscribedTopicRegex, m.InstanceID, m.MemberType},
		[]any{int32(2), a.topics, new(""), (*string)(nil), int8(1)})
	assigned, target := m.Assignment.TopicPartitions[0], m.TargetAssignment.TopicPartitions[0]
	wantEqual(t, "partitions", []any{assigned.Topic, len(assigned.Partitions), len(target.Partitions)}, []any{topic.Name, 4, 2})

	wantCode(t, "describing it as a classic group", a.describe().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "deleting it", a.deleteGroup(), kerr.NonEmptyGroup)
	wantEqual(t, "deleting an offset", a.deleteOffset(topic.Name, 0), []int16{0, kerr.GroupSubscribedToTopic.Code})
}

func TestThePreviousEpochIsForgivenOnlyWithoutSurplusPartitions(t *testing.T) {
	a, _, _ := pair(sharedGroup(t))
	all := a.owned
	a.wantBeat(2, 2)
	a.wantBeat(3, 2)
	wantCode(t, "after a lost reply", a.tryEpoch(2), nil)
	wantCode(t, "an older epoch", a.tryEpoch(1), kerr.FencedMemberEpoch)
	wantCode(t, "a later epoch", a.tryEpoch(4), kerr.FencedMemberEpoch)
	a.owned = all
	wantCode(t, "with partitions that it gave up", a.tryEpoch(2), kerr.FencedMemberEpoch)
	a.generation, a.owned = 0, nil
	a.wantBeat(3, 2)
}

func TestBadHeartbeatsAreRefused(t *testing.T) {
	g := sharedGroup(t)
	a := g.consumer("a", g.topic(1))
	wantCode(t, "a missing group", a.tryEpoch(5), kerr.GroupIDNotFound)
	wantCode(t, "leaving a missing group", a.tryEpoch(-1), kerr.GroupIDNotFound)
	for what, edit := range map[string]func(*heartbeat){
		"no group id":            func(req *heartbeat) { req.Group = "" },
		"no member id":           func(req *heartbeat) { req.MemberID = "" },
		"an empty instance id":   func(req *heartbeat) { req.InstanceID = new("") },
		"an empty rack id":       func(req *heartbeat) { req.RackID = new("") },
		"no rebalance timeout":   func(req *heartbeat) { req.RebalanceTimeoutMillis = -1 },
		"no subscription":        func(req *heartbeat) { req.SubscribedTopicNames = nil },
		"no list of partitions":  func(req *heartbeat) { req.Topics = nil },
		"a dynamic member pause": func(req *heartbeat) { req.MemberEpoch = -2 },
		"an epoch below -2":      func(req *heartbeat) { req.MemberEpoch = -3 },
	} {
		wantCode(t, what, a.try(edit).ErrorCode, kerr.InvalidRequest)
	}
	wantCode(t, "assignor", a.try(func(req *heartbeat) { req.ServerAssignor = new("mine") }).ErrorCode, kerr.UnsupportedAssignor)
	wantCode(t, "regex", a.try(func(req *heartbeat) { req.SubscribedTopicRegex = new("(") }).ErrorCode, kerr.InvalidRegularExpression)
	wantEqual(t, "listed after refusals", a.listed(nil, nil), nil)

	unnamed := func(req *heartbeat) { req.Version, req.MemberID = 0, "" }
	ids := map[string]bool{}
	for i := range maxGroupSize {
		if i > 0 {
			wantCode(t, "a stranger", a.tryEpoch(2), kerr.UnknownMemberID)
		}
		ids[*a.try(unnamed).MemberID] = true
	}
	wantEqual(t, "ids handed out", len(ids), maxGroupSize)
	wantCode(t, "one member too many", a.tryEpoch(0), kerr.GroupMaxSizeReached)
	wantCode(t, "a stranger leaving", a.tryEpoch(-1), kerr.UnknownMemberID)
}

func TestAMemberThatDoesNotGiveUpItsPartitionsIsRemoved(t *testing.T) {
	a, b, _ := pair(sharedGroup(t))
	a.rebalance = shortestSession / 10
	a.wantBeat(2, 2)
	b.await(4)
	wantCode(t, "its next heartbeat", a.tryEpoch(2), kerr.UnknownMemberID)
}

func TestCommitsAndFetchesAreCheckedAgainstTheMembersEpoch(t *testing.T) {
	g := sharedGroup(t)
	a, b, topic := pair(g)
	a.wantBeat(2, 2)
	a.mustCommit(topic, at(0, 1), at(1, 1), at(2, 1), at(3, 1))
	a.wantBeat(3, 2)
	b.wantBeat(3, 2)
	kept, lost := a.owned[topic.ID][0], b.owned[topic.ID][0]

	behind, ahead := a.with(func(m *member) { m.generation-- }), a.with(func(m *member) { m.generation++ })
	wantCode(t, "behind, in a partition that it kept", behind.commit(topic, at(kept, 2))[kept], nil)
	wantCode(t, "behind, in one that it lost", behind.commit(topic, at(lost, 2))[lost], kerr.StaleMemberEpoch)
	wantCode(t, "from before it gained one", b.with(func(m *member) { m.generation-- }).commit(topic, at(lost, 2))[lost], kerr.StaleMemberEpoch)
	wantCode(t, "ahead", ahead.commit(topic, at(kept, 2))[kept], kerr.StaleMemberEpoch)
	wantCode(t, "a tool", g.member("tool").commit(topic, at(kept, 2))[kept], kerr.UnknownMemberID)
	old := a.commitRequest(topic, at(kept, 2))
	old.Version = 8
	wantCode(t, "an old version", harness.Do[*kmsg.OffsetCommitResponse](a.conn, old).Topics[0].Partitions[0].ErrorCode, kerr.UnsupportedVersion)

	fetch := func(id *string, epoch int32) int16 {
		req := &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{{Group: g.name, MemberID: id, MemberEpoch: epoch}}}
		return harness.Do[*kmsg.OffsetFetchResponse](a.conn, req).Groups[0].ErrorCode
	}
	wantCode(t, "a tool's fetch", fetch(nil, -1), nil)
	wantCode(t, "a member's fetch", fetch(&a.id, 3), nil)
	wantCode(t, "a stale fetch", fetch(&a.id, 2), kerr.StaleMemberEpoch)
	wantCode(t, "a stranger's fetch", fetch(new("z"), 3), kerr.UnknownMemberID)
}

func TestAStaticConsumerKeepsItsPartitionsOverARestart(t *testing.T) {
	g := sharedGroup(t)
	topic := g.topic(2)
	a, b, again := g.consumer("a", topic), g.consumer("b", topic), g.consumer("again", topic)
	a.instanceID, again.instanceID = new("i"), new("i")
	a.wantBeat(2, 2)
	b.wantBeat(3, 0)
	a.wantBeat(2, 1)
	a.wantBeat(3, 1)

	wantCode(t, "joining in a live member's place", again.tryEpoch(0), kerr.UnreleasedInstanceID)
	wantCode(t, "pausing", a.tryEpoch(-2), nil)
	b.wantBeat(3, 1)
	again.wantBeat(3, 1)
	wantEqual(t, "partitions", again.owned, a.owned)
	wantCode(t, "the former member", a.tryEpoch(3), kerr.FencedInstanceID)
}

func TestSubscriptionsFollowTopicsThatComeAndGo(t *testing.T) {
	g := sharedGroup(t)
	a := g.consumer("a")
	create := func(suffix string, partitions int32) {
		resp := harness.Do[*kmsg.CreateTopicsResponse](a.conn, harness.CreateTopicsRequest(g.name+suffix, partitions, nil))
		wantCode(t, "creating", resp.Topics[0].ErrorCode, nil)
	}
	create("-r1", 1)
	create("-r1x", 16)
	a.topics, a.regex = []string{g.name + "-named"}, new(g.name+"-(r|r[0-9])")
	a.await(1)
	create("-named", 2)
	a.await(3)

	grow := &kmsg.CreatePartitionsRequest{TimeoutMillis: int32(harness.Patience.Milliseconds()), Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: a.topics[0], Count: 4}}}
	wantCode(t, "growing", harness.Do[*kmsg.CreatePartitionsResponse](a.conn, grow).Topics[0].ErrorCode, nil)
	a.await(5)
	remove := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: int32(harness.Patience.Milliseconds()), TopicNames: a.topics}
	wantCode(t, "deleting", harness.Do[*kmsg.DeleteTopicsResponse](a.conn, remove).Topics[0].ErrorCode, nil)
	a.await(1)
	a.regex = new("")
	a.await(0)
}

func TestTheRangeAssignorKeepsLikePartitionsTogether(t *testing.T) {
	g := sharedGroup(t)
	left, right := g.topic(3), g.topic(3)
	a, b := g.consumer("a", left, right), g.consumer("b", left, right)
	a.assignor = new("range")
	a.await(6)
	b.beat()
	a.await(4)
	wantEqual(t, "a's partitions", slices.Collect(maps.Values(a.owned)), [][]int32{{0, 1}, {0, 1}})
}

func TestAConsumerGroupCarriesOnAfterACrashInMidHandover(t *testing.T) {
	g := privateGroup(t)
	a, b, _ := pair(g)
	a.wantBeat(2, 2)
	before := a.describeConsumers()

	g.crash(a.member, b.member)
	wantEqual(t, "description", a.describeConsumers(), before)
	b.wantBeat(3, 0)
	a.wantBeat(3, 2)
	b.wantBeat(3, 2)
}
