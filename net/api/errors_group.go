package api

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/store/group"
)

// groupErrors gives the code for each way in which the group coordinator refuses a request.
var groupErrors = []errorMapping{
	{group.ErrUnavailable, kerr.CoordinatorNotAvailable},
	{group.ErrNotCoordinator, kerr.NotCoordinator},
	{group.ErrInvalidGroupID, kerr.InvalidGroupID},
	{group.ErrGroupNotFound, kerr.GroupIDNotFound},
	{group.ErrNotEmpty, kerr.NonEmptyGroup},
	{group.ErrSubscribed, kerr.GroupSubscribedToTopic},
	{group.ErrUnknownMember, kerr.UnknownMemberID},
	{group.ErrMemberIDRequired, kerr.MemberIDRequired},
	{group.ErrFencedInstance, kerr.FencedInstanceID},
	{group.ErrIllegalGeneration, kerr.IllegalGeneration},
	{group.ErrStaleEpoch, kerr.StaleMemberEpoch},
	{group.ErrFencedEpoch, kerr.FencedMemberEpoch},
	{group.ErrEpochless, kerr.UnsupportedVersion},
	{group.ErrUnreleasedInstance, kerr.UnreleasedInstanceID},
	{group.ErrInvalidHeartbeat, kerr.InvalidRequest},
	{group.ErrInvalidRegex, kerr.InvalidRegularExpression},
	{group.ErrUnsupportedAssignor, kerr.UnsupportedAssignor},
	{group.ErrRebalancing, kerr.RebalanceInProgress},
	{group.ErrInconsistentProtocol, kerr.InconsistentGroupProtocol},
	{group.ErrInvalidSessionTimeout, kerr.InvalidSessionTimeout},
	{group.ErrGroupFull, kerr.GroupMaxSizeReached},
	{group.ErrOffsetMetadataTooLarge, kerr.OffsetMetadataTooLarge},
	{group.ErrCommitTooLarge, kerr.InvalidCommitOffsetSize},

	// Kafka has no such limits. Pending members soon join or expire, so that one asks the client to back off.
	{group.ErrTooManyGroups, kerr.PolicyViolation},
	{group.ErrNoMemory, kerr.PolicyViolation},
	{group.ErrTooManyPending, kerr.CoordinatorLoadInProgress},
	{group.ErrTooLarge, kerr.MessageTooLarge},
}
