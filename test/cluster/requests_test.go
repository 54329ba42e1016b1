package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

var openToTests = map[string]string{"super.users": "User:ANONYMOUS"}

var aBatch = harness.Seal(harness.NewBatch(harness.None, harness.Record{Value: []byte("a")}))

func TestReplicasGoWhereAClientPutsThem(t *testing.T) {
	s := three(t, openToTests)
	s.wantCode("creating", s.create("t", []int32{3, 1}, []int32{2, 3}), nil)
	for what, replicas := range map[string][][]int32{
		"an unknown box": {{1, 4}}, "a box twice": {{1, 1}}, "no box": {{}}, "uneven factors": {{1, 2}, {3}},
	} {
		s.wantCode(what, s.create("bad", replicas...), kerr.InvalidReplicaAssignment)
	}
	grow := func(replicas ...int32) int16 {
		topic := kmsg.CreatePartitionsRequestTopic{Topic: "t", Count: 3, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: replicas}}}
		return ask[*kmsg.CreatePartitionsResponse](s, 2, &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{topic}}).Topics[0].ErrorCode
	}
	s.wantCode("growing by another factor", grow(1), kerr.InvalidReplicaAssignment)
	s.wantCode("growing", grow(1, 2), nil)
	var replicas [][]int32
	for _, p := range s.describe("t") {
		replicas = append(replicas, p.Replicas)
	}
	equal(t, "the replicas", replicas, [][]int32{{3, 1}, {2, 3}, {1, 2}})

	// Box 1 follows partition 0, and is no replica of partition 1.
	for _, dir := range s.Node(1).DataDirs() {
		moved := ask[*kmsg.AlterReplicaLogDirsResponse](s, 1, &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
			{Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: "t", Partitions: []int32{0, 1}}}},
		}}).Topics[0].Partitions
		s.wantCode("moving a follower's copy", moved[0].ErrorCode, nil)
		s.wantCode("moving no copy", moved[1].ErrorCode, kerr.ReplicaNotAvailable)
		asked := &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
		harness.Eventually(t, "the copy to be in "+dir, func() bool {
			return !slices.ContainsFunc(ask[*kmsg.DescribeLogDirsResponse](s, 1, asked).Dirs, func(d kmsg.DescribeLogDirsResponseDir) bool {
				return (d.Dir == dir) != (len(d.Topics) > 0)
			})
		})
	}
}

func (s *site) reassign(topic string, mayChangeFactor bool, replicas []int32) int16 {
	s.t.Helper()
	return ask[*kmsg.AlterPartitionAssignmentsResponse](s, 2, &kmsg.AlterPartitionAssignmentsRequest{
		Version: 1, AllowReplicationFactorChange: mayChangeFactor, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}},
		},
	}).Topics[0].Partitions[0].ErrorCode
}

func (s *site) reassignments() []kmsg.ListPartitionReassignmentsResponseTopic {
	s.t.Helper()
	return ask[*kmsg.ListPartitionReassignmentsResponse](s, 1, new(kmsg.ListPartitionReassignmentsRequest)).Topics
}

const preferred, unclean = 0, 1

func (s *site) elect(topic string, kind int8) int16 {
	s.t.Helper()
	return ask[*kmsg.ElectLeadersResponse](s, 2, &kmsg.ElectLeadersRequest{
		Version: 2, ElectionType: kind, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func TestReassignmentsAndElections(t *testing.T) {
	s := three(t, openToTests)
	s.wantCode("creating", s.create("moved", []int32{1, 2}), nil)
	s.wantCode("creating", s.create("pair", []int32{3, 1}), nil)
	s.wantCode("creating", s.create("single", []int32{3}), nil)
	s.patientlyOn(1).Feed("a\nb\n", "produce moved").Exits(0)
	s.wantCode("an election that is not needed", s.elect("pair", preferred), kerr.ElectionNotNeeded)
	s.wantCode("an unknown kind of election", s.elect("pair", 2), kerr.InvalidRequest)
	s.wantCode("cancelling nothing", s.reassign("moved", true, nil), kerr.NoReassignmentInProgress)
	s.wantCode("another factor", s.reassign("moved", false, []int32{3}), kerr.InvalidReplicationFactor)
	s.wantCode("an unknown box", s.reassign("moved", true, []int32{4}), kerr.InvalidReplicaAssignment)

	// A reassignment to a box that is down stays open.
	harness.Must(t, s.Node(3).Stop())
	harness.Must(t, s.Settle())
	s.wantCode("a preferred leader that is down", s.elect("pair", preferred), kerr.PreferredLeaderNotAvailable)
	s.wantCode("an election with no candidate", s.elect("single", unclean), kerr.EligibleLeadersNotAvailable)
	s.wantCode("a new partition that nobody could lead", s.create("dead", []int32{3}), kerr.InvalidReplicaAssignment)
	single := s.describe("single")[0]
	equal(t, "the leader, eligible and offline replicas", []any{single.LeaderID, single.EligibleLeaderReplicas, single.OfflineReplicas}, "[-1 [3] [3]]")
	s.wantCode("reassigning", s.reassign("moved", false, []int32{3, 2}), nil)
	open := s.reassignments()[0].Partitions[0]
	equal(t, "the replicas, added and removed", [][]int32{open.Replicas, open.AddingReplicas, open.RemovingReplicas}, "[[3 2 1] [3] [1]]")
	s.wantCode("cancelling", s.reassign("moved", false, nil), nil)
	equal(t, "the open reassignments and the replicas", []any{len(s.reassignments()), s.describe("moved")[0].Replicas}, "[0 [1 2]]")
	s.wantCode("reassigning again", s.reassign("moved", false, []int32{3, 2}), nil)

	for fenced, want := range map[bool]string{false: "[1 false 2 false]", true: "[1 false 2 false 3 true]"} {
		var listed []any
		for _, b := range ask[*kmsg.DescribeClusterResponse](s, 2, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: fenced}).Brokers {
			listed = append(listed, b.NodeID, b.IsFenced)
		}
		equal(t, "the brokers, and whether each is fenced", listed, want)
	}

	harness.Must(t, s.Start())
	s.awaitPartition("moved", "be reassigned", func(p described) bool { return slices.Equal(p.Replicas, []int32{3, 2}) })
	s.patientlyOn(1).Run("consume moved --from start --exit").Prints("a\nb\n")
	all := ask[*kmsg.ElectLeadersResponse](s, 3, &kmsg.ElectLeadersRequest{Version: 2}).Topics
	for _, topic := range all {
		if want, known := map[string]int{"pair": 1, "single": 0}[topic.Topic]; known {
			equal(t, "the elections in "+topic.Topic, len(topic.Partitions), want)
		}
	}
	equal(t, "the leader", s.describe("pair")[0].LeaderID, 3)
}

func TestOnlyTheRightBoxAnswersForAPartitionOrAGroup(t *testing.T) {
	s := three(t, openToTests)
	s.wantCode("creating", s.create("t", []int32{2, 1}), nil)
	producers := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
	s.wantCode("a follower's producers", ask[*kmsg.DescribeProducersResponse](s, 1, producers).Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	topic := harness.Topic{Name: "t", ID: ask[*kmsg.MetadataResponse](s, 1, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}).Topics[0].TopicID}
	want := []any{kerr.NotLeaderForPartition.Code, 2, 0, 2, s.Node(2).Addr()}
	for _, node := range []int32{1, 3} { // a follower, and no replica
		produce, fetch := harness.ProduceRequest(topic, aBatch), harness.FetchRequest(topic, 0)
		produce.Version, fetch.Version = 10, 16
		produced := ask[*kmsg.ProduceResponse](s, node, produce)
		p, at := produced.Topics[0].Partitions[0], produced.Brokers[0]
		equal(t, "where a producer is sent", []any{p.ErrorCode, p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch, at.NodeID, fmt.Sprint(at.Host, ":", at.Port)}, want)
		fetched := ask[*kmsg.FetchResponse](s, node, fetch)
		f, from := fetched.Topics[0].Partitions[0], fetched.Brokers[0]
		equal(t, "where a consumer is sent", []any{f.ErrorCode, f.CurrentLeader.LeaderID, f.CurrentLeader.LeaderEpoch, from.NodeID, fmt.Sprint(from.Host, ":", from.Port)}, want)
	}

	elsewhere := func(kind int8) int32 {
		return ask[*kmsg.FindCoordinatorResponse](s, 1, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "x", CoordinatorType: kind}).NodeID%3 + 1
	}
	groups, transactions := elsewhere(0), elsewhere(1)
	for what, code := range map[string]int16{
		"OffsetFetch":    ask[*kmsg.OffsetFetchResponse](s, groups, &kmsg.OffsetFetchRequest{Version: 7, Group: "x"}).ErrorCode,
		"DeleteGroups":   ask[*kmsg.DeleteGroupsResponse](s, groups, &kmsg.DeleteGroupsRequest{Groups: []string{"x"}}).Groups[0].ErrorCode,
		"DescribeGroups": ask[*kmsg.DescribeGroupsResponse](s, groups, &kmsg.DescribeGroupsRequest{Groups: []string{"x"}}).Groups[0].ErrorCode,
		"EndTxn":         ask[*kmsg.EndTxnResponse](s, transactions, &kmsg.EndTxnRequest{TransactionalID: "x"}).ErrorCode,
		"InitProducerId": ask[*kmsg.InitProducerIDResponse](s, transactions, &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 1000}).ErrorCode,
		"DescribeTransactions": ask[*kmsg.DescribeTransactionsResponse](s, transactions,
			&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}).TransactionStates[0].ErrorCode,
	} {
		s.wantCode(what, code, kerr.NotCoordinator)
	}
}

func TestANewLeaderGivesNoEndUntilItsFollowersHaveSpoken(t *testing.T) {
	s := three(t, map[string]string{"super.users": "User:ANONYMOUS", "broker.session.timeout.ms": "20000", "replica.lag.time.max.ms": "600000"})
	s.wantCode("creating", s.create("t", []int32{1, 2, 3}), nil)
	s.wantCode("preferring another leader", s.reassign("t", false, []int32{2, 1, 3}), nil)
	// Box 1 founded the cluster, and so is its controller.
	harness.Must(t, syscall.Kill(s.Node(3).Pid(), syscall.SIGSTOP))
	produce := harness.ProduceRequest(harness.Topic{Name: "t"}, aBatch)
	produce.Version, produce.Acks = 9, 1
	// The answers to this and to the election would wait for box 3.
	harness.Dial(t, s.Node(1).Addr()).Send(produce)
	s.await(2, "/api/topic?name=t", http.StatusOK, `"records":1,`)

	harness.Dial(t, s.Node(1).Addr()).Send(&kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{0}}}})
	list := func(version int16, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
		asked := kmsg.ListOffsetsRequestTopicPartition{CurrentLeaderEpoch: -1, Timestamp: timestamp}
		return ask[*kmsg.ListOffsetsResponse](s, 2, &kmsg.ListOffsetsRequest{
			Version: version, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}},
		}).Topics[0].Partitions[0]
	}
	const latest, earliest = -1, -2
	harness.Eventually(t, "box 2 to lead", func() bool { return list(5, earliest).ErrorCode == 0 })
	s.wantCode("the end", list(5, latest).ErrorCode, kerr.OffsetNotAvailable)
	s.wantCode("the end, for an old client", list(4, latest).ErrorCode, kerr.LeaderNotAvailable)
	s.wantCode("a time", list(5, 0).ErrorCode, kerr.OffsetNotAvailable)
	harness.Must(t, syscall.Kill(s.Node(3).Pid(), syscall.SIGCONT))
	harness.Eventually(t, "the end", func() bool { return list(5, latest).Offset == 1 })
}

// Each edit is planned on what its box knows, so all but one of those that meet are planned again.
func TestChangesToAccessOnSeveralBoxesAtOnceAreEachReportedOnce(t *testing.T) {
	s := three(t, map[string]string{"super.users": "User:ANONYMOUS", "acl.enable": "true"})
	names := []string{"a", "b", "c"}
	var conns []*harness.Conn
	for i, name := range names {
		conns = append(conns, harness.Dial(t, s.Brokers[i].Addr()))
		conns[i].Allow("User:"+name, name)
	}
	everything := kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	for i, c := range conns {
		filter := everything
		filter.Principal, filter.ResourceType = new("User:"+names[i]), kmsg.ACLResourceTypeTopic
		c.Send(&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{filter}})
	}
	for i, c := range conns {
		equal(t, "the ACLs deleted by way of box "+names[i], len(harness.Receive[*kmsg.DeleteACLsResponse](c).Results[0].MatchingACLs), 1)
	}
}
