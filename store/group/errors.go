package group

import "errors"

// The reasons for which a request is refused.
var (
	ErrUnavailable            = errors.New("the group's coordinator is not available")
	ErrNotCoordinator         = errors.New("another box coordinates the group")
	ErrInvalidGroupID         = errors.New("the group id is empty or too long")
	ErrGroupNotFound          = errors.New("no such group")
	ErrNotEmpty               = errors.New("the group has members")
	ErrSubscribed             = errors.New("a member of the group reads the topic")
	ErrUnknownMember          = errors.New("no such member")
	ErrMemberIDRequired       = errors.New("the member must join again with the id it was given")
	ErrFencedInstance         = errors.New("another member has taken this instance id")
	ErrIllegalGeneration      = errors.New("not the group's current generation")
	ErrStaleEpoch             = errors.New("not the member's current epoch")
	ErrFencedEpoch            = errors.New("the member has fallen behind, and must give up its partitions and join again")
	ErrEpochless              = errors.New("the request's version is too old for a member of the consumer protocol")
	ErrUnreleasedInstance     = errors.New("the member that has this instance id has not left")
	ErrInvalidHeartbeat       = errors.New("invalid heartbeat")
	ErrInvalidRegex           = errors.New("invalid regular expression")
	ErrUnsupportedAssignor    = errors.New("unsupported assignor")
	ErrRebalancing            = errors.New("the group is rebalancing")
	ErrInconsistentProtocol   = errors.New("no protocol is shared with the rest of the group")
	ErrInvalidSessionTimeout  = errors.New("the session timeout is out of range")
	ErrGroupFull              = errors.New("the group has as many members as it may")
	ErrTooManyGroups          = errors.New("there are too many groups")
	ErrNoMemory               = errors.New("the groups have taken their share of memory.limit.bytes")
	ErrTooManyPending         = errors.New("too many members are about to join the group")
	ErrTooLarge               = errors.New("the member's names, subscriptions or assignments are too large")
	ErrOffsetMetadataTooLarge = errors.New("the offset's metadata is too large")
	ErrCommitTooLarge         = errors.New("the commit is too large")
)

// The reasons for which a classic group cannot become a consumer group.
var (
	errUpgradeOff   = errors.New("group.consumer.migration.policy forbids it")
	errNotConsumers = errors.New("its members are not consumers")
	errNoRoom       = errors.New("it has as many members as group.consumer.max.size allows")
	errUnreadable   = errors.New("a member's subscription or assignment is malformed")
	errOwnAssignor  = errors.New("its assignor passes data of its own to the members")
)
