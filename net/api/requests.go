package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/meter"
)

// Each kind of request is held to the size that real use needs.
const (
	// loginRequest holds for every kind until the client has logged in. It fits in a connection's own buffer.
	loginRequest = 4000
	smallRequest = 64 << 10
	// listRequest has room to name every partition that a broker can have.
	listRequest = 8 << 20
	// unlimited leaves it to socket.request.max.bytes.
	unlimited = 1<<31 - 1
)

// A request is one row of what the broker serves.
type request struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	firstFlexible          int16
	maxBytes               int32
	handle                 handler
}

type handler func(context.Context, *Session, kmsg.Request) (*Reply, error)

// requests is in the order of its keys. ApiVersions is made from it, so what is advertised is what is served.
var requests = slices.SortedFunc(slices.Values([]request{
	// Versions 0 to 2 are refused, but older librdkafka compresses nothing unless they are advertised.
	{kmsg.Produce, 0, 13, 9, unlimited, nil},
	{kmsg.Fetch, 4, 18, 12, listRequest, handleFetch},
	{kmsg.ListOffsets, 1, 11, 6, listRequest, typed((*Session).listOffsets)},
	{kmsg.ApiVersions, 0, maxAPIVersions, 3, smallRequest, typed((*Session).apiVersions)},
	{kmsg.OffsetForLeaderEpoch, 0, 4, 4, listRequest, typed((*Session).offsetForLeaderEpoch)},

	{kmsg.OffsetCommit, 1, 10, 8, listRequest, typed((*Session).offsetCommit)},
	{kmsg.OffsetFetch, 1, 10, 6, listRequest, typed((*Session).offsetFetch)},
	{kmsg.FindCoordinator, 0, 6, 3, listRequest, typed((*Session).findCoordinator)},
	{kmsg.JoinGroup, 0, 9, 6, listRequest, typed((*Session).joinGroup)},
	{kmsg.Heartbeat, 0, 4, 4, smallRequest, typed((*Session).heartbeat)},
	{kmsg.LeaveGroup, 0, 5, 4, listRequest, typed((*Session).leaveGroup)},
	{kmsg.SyncGroup, 0, 5, 4, listRequest, typed((*Session).syncGroup)},
	{kmsg.DescribeGroups, 0, 6, 5, listRequest, typed((*Session).describeGroups)},
	{kmsg.ListGroups, 0, 5, 3, smallRequest, typed((*Session).listGroups)},
	{kmsg.DeleteGroups, 0, 3, 2, listRequest, typed((*Session).deleteGroups)},
	{kmsg.OffsetDelete, 0, 0, 1, listRequest, typed((*Session).offsetDelete)},
	{kmsg.ConsumerGroupHeartbeat, 0, 1, 0, listRequest, typed((*Session).consumerGroupHeartbeat)},
	{kmsg.ConsumerGroupDescribe, 0, 1, 0, listRequest, typed((*Session).consumerGroupDescribe)},

	{kmsg.InitProducerID, 0, 5, 2, smallRequest, typed((*Session).initProducerID)},
	{kmsg.AddPartitionsToTxn, 0, 3, 3, listRequest, typed((*Session).addPartitionsToTxn)},
	{kmsg.AddOffsetsToTxn, 0, 4, 3, smallRequest, typed((*Session).addOffsetsToTxn)},
	{kmsg.EndTxn, 0, 5, 3, smallRequest, typed((*Session).endTxn)},
	{kmsg.WriteTxnMarkers, 0, 2, 1, smallRequest, typed((*Session).writeTxnMarkers)},
	{kmsg.TxnOffsetCommit, 0, 6, 3, listRequest, typed((*Session).txnOffsetCommit)},
	{kmsg.DescribeProducers, 0, 0, 0, listRequest, typed((*Session).describeProducers)},
	{kmsg.DescribeTransactions, 0, 0, 0, listRequest, typed((*Session).describeTransactions)},
	{kmsg.ListTransactions, 0, 2, 0, smallRequest, typed((*Session).listTransactions)},

	{kmsg.Metadata, 0, 13, 9, listRequest, typed((*Session).metadata)},
	{kmsg.CreateTopics, 0, 7, 5, listRequest, typed((*Session).createTopics)},
	{kmsg.DeleteTopics, 0, 6, 4, listRequest, typed((*Session).deleteTopics)},
	{kmsg.CreatePartitions, 0, 3, 2, listRequest, typed((*Session).createPartitions)},
	{kmsg.DescribeTopicPartitions, 0, 0, 0, listRequest, typed((*Session).describeTopicPartitions)},
	{kmsg.DescribeCluster, 0, 2, 0, smallRequest, typed((*Session).describeCluster)},
	{kmsg.DescribeConfigs, 0, 4, 4, listRequest, typed((*Session).describeConfigs)},
	{kmsg.AlterConfigs, 0, 2, 2, listRequest, typed((*Session).alterConfigs)},
	{kmsg.IncrementalAlterConfigs, 0, 1, 1, listRequest, typed((*Session).incrementalAlterConfigs)},
	{kmsg.ListConfigResources, 0, 1, 0, smallRequest, typed((*Session).listConfigResources)},

	{kmsg.ElectLeaders, 0, 2, 2, listRequest, typed((*Session).electLeaders)},
	{kmsg.AlterPartitionAssignments, 0, 1, 0, listRequest, typed((*Session).alterPartitionReassignments)},
	{kmsg.ListPartitionReassignments, 0, 0, 0, listRequest, typed((*Session).listPartitionReassignments)},
	{kmsg.DescribeQuorum, 0, 2, 0, smallRequest, typed((*Session).describeQuorum)},

	{kmsg.DeleteRecords, 0, 2, 2, listRequest, typed((*Session).deleteRecords)},
	{kmsg.AlterReplicaLogDirs, 0, 2, 2, listRequest, typed((*Session).alterReplicaLogDirs)},
	{kmsg.DescribeLogDirs, 0, 5, 2, listRequest, typed((*Session).describeLogDirs)},

	{kmsg.SASLHandshake, 0, 1, 2, loginRequest, typed((*Session).saslHandshake)},
	{kmsg.SASLAuthenticate, 0, 2, 2, loginRequest, typed((*Session).saslAuthenticate)},
	{kmsg.DescribeACLs, 0, 3, 2, smallRequest, typed((*Session).describeACLs)},
	{kmsg.CreateACLs, 0, 3, 2, listRequest, typed((*Session).createACLs)},
	{kmsg.DeleteACLs, 0, 3, 2, smallRequest, typed((*Session).deleteACLs)},
	{kmsg.DescribeClientQuotas, 0, 1, 1, smallRequest, typed((*Session).describeClientQuotas)},
	{kmsg.AlterClientQuotas, 0, 1, 1, listRequest, typed((*Session).alterClientQuotas)},
	{kmsg.DescribeUserSCRAMCredentials, 0, 0, 0, smallRequest, typed((*Session).describeUserSCRAMCredentials)},
	{kmsg.AlterUserSCRAMCredentials, 0, 0, 0, listRequest, typed((*Session).alterUserSCRAMCredentials)},
}), func(a, b request) int { return cmp.Compare(a.key, b.key) })

// typed makes a handler of a method that takes and returns kmsg's types.
func typed[Request kmsg.Request, Response kmsg.Response](method func(*Session, context.Context, Request) Response) handler {
	return func(ctx context.Context, s *Session, request kmsg.Request) (*Reply, error) {
		response := method(s, ctx, request.(Request))
		response.SetVersion(request.GetVersion())
		return s.encode(response)
	}
}

func lookUp(key kmsg.Key) *request {
	for i := range requests {
		if requests[i].key == key {
			return &requests[i]
		}
	}
	return nil
}

func errUnserved(key kmsg.Key) error {
	return fmt.Errorf("request type %d (%s) is not served", key, key.Name())
}

// CheckSize says from a frame's size alone whether it could be a request.
func (s *Session) CheckSize(size int32) error {
	const minRequest = 8 // key, version, correlation id
	switch configured := s.store.Settings().RequestMaxBytes; {
	case size < 0, size < minRequest && s.login.stage != bareTokens:
		return fmt.Errorf("a request cannot have %d bytes", size)
	case size > loginRequest && !s.LoggedIn():
		return meter.WrongProtocol.Because("it sent a large request without logging in, and this listener needs SASL")
	case size > configured:
		return meter.TooLarge.Because("a request is larger than socket.request.max.bytes (%d)", configured)
	case size > s.limits.request:
		return meter.TooLarge.Because("a request is larger than a quarter of memory.limit.bytes (%d)", s.limits.request)
	}
	return nil
}

// CheckKind says from a frame's first two bytes whether the rest is worth reading.
func (s *Session) CheckKind(key int16, size int32) error {
	served := lookUp(kmsg.Key(key))
	switch {
	case s.login.stage == bareTokens:
	case served == nil:
		return errUnserved(kmsg.Key(key))
	case size > served.maxBytes:
		return meter.TooLarge.Because("a %s request is over the limit of %d bytes", served.key.Name(), served.maxBytes)
	}
	return nil
}
