package api

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/config"
	"kedge/store"
	"kedge/store/batch"
	"kedge/store/catalog"
	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/group"
	"kedge/store/log"
	"kedge/store/partition"
	"kedge/store/txn"
)

// maxErrorMessage keeps a message that quotes a client's text within the protocol's strings.
const maxErrorMessage = 1024

// errorCodes gives each of the store's errors its code. An error may wrap several, and the first here counts.
var errorCodes = []struct {
	err  error
	code *kerr.Error
}{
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

	{txn.ErrInvalidID, kerr.InvalidRequest},
	{txn.ErrTimeout, kerr.InvalidTransactionTimeout},
	{txn.ErrTooMany, kerr.PolicyViolation},
	{txn.ErrNotFound, kerr.TransactionalIDNotFound},
	{txn.ErrProducerID, kerr.InvalidProducerIDMapping},
	{txn.ErrFenced, kerr.ProducerFenced},
	{txn.ErrBusy, kerr.ConcurrentTransactions},
	{txn.ErrState, kerr.InvalidTxnState},
	{txn.ErrNotAdded, kerr.TransactionAbortable},
	{txn.ErrNotCoordinator, kerr.NotCoordinator},
	{txn.ErrUnavailable, kerr.CoordinatorNotAvailable},

	{control.ErrAssignment, kerr.InvalidReplicaAssignment},
	{control.ErrUnknownPartition, kerr.UnknownTopicOrPartition},
	{control.ErrNotNeeded, kerr.ElectionNotNeeded},
	{control.ErrNotPreferred, kerr.PreferredLeaderNotAvailable},
	{control.ErrNoCandidate, kerr.EligibleLeadersNotAvailable},
	{control.ErrNotReassigning, kerr.NoReassignmentInProgress},
	{control.ErrStale, kerr.NotLeaderForPartition},

	{store.ErrUnknownDisk, kerr.LogDirNotFound},
	{store.ErrCannotMove, kerr.InvalidReplicaAssignment},
	{store.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{store.ErrUnknownTopicID, kerr.UnknownTopicID},
	{store.ErrInternalTopic, kerr.InvalidTopicException},
	{store.ErrTooMuchAccess, kerr.PolicyViolation},
	{store.ErrNoMajority, kerr.RequestTimedOut},
	{config.ErrInvalid, kerr.InvalidConfig},

	{catalog.ErrTopicExists, kerr.TopicAlreadyExists},
	{catalog.ErrInvalidName, kerr.InvalidTopicException},
	{catalog.ErrPartitions, kerr.InvalidPartitions},
	{catalog.ErrTooMany, kerr.PolicyViolation},
	{catalog.ErrReplication, kerr.InvalidReplicationFactor},

	{partition.ErrNotLeader, kerr.NotLeaderForPartition},
	{partition.ErrTooFewReplicas, kerr.NotEnoughReplicasAfterAppend},
	{partition.ErrFencedEpoch, kerr.FencedLeaderEpoch},
	{partition.ErrUnknownEpoch, kerr.UnknownLeaderEpoch},
	{partition.ErrOutOfRange, kerr.OffsetOutOfRange},
	{partition.ErrTooFewCopies, kerr.NotEnoughReplicas},
	{partition.ErrCompactOnly, kerr.PolicyViolation},
	{partition.ErrNotEnrolled, kerr.InvalidTxnState},

	{partition.ErrBacklog, kerr.RequestTimedOut},

	{log.ErrTooManyProducers, kerr.RequestTimedOut},
	{log.ErrClosed, kerr.UnknownTopicOrPartition},
	{log.ErrInTransaction, kerr.InvalidTxnState},
	{log.ErrOutOfOrder, kerr.OutOfOrderSequenceNumber},
	{log.ErrStaleProducer, kerr.InvalidProducerEpoch},
	{log.ErrLargerThanSegment, kerr.RecordListTooLarge},

	{batch.ErrCorrupt, kerr.CorruptMessage},
	{batch.ErrTimestamp, kerr.InvalidTimestamp},
	{batch.ErrInvalid, kerr.InvalidRecord},
	{batch.ErrTooLarge, kerr.MessageTooLarge},
	{batch.ErrBusy, kerr.RequestTimedOut},
	{batch.ErrCodec, kerr.UnsupportedCompressionType},

	{disk.ErrOffline, kerr.KafkaStorageError},
	{disk.ErrDamaged, kerr.KafkaStorageError},
}

// errorCode is the one place where errors become Kafka's codes. An error that wraps a *kerr.Error has that one's.
func errorCode(err error) int16 {
	if err == nil {
		return 0
	}
	if kafka, ok := errors.AsType[*kerr.Error](err); ok {
		return kafka.Code
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			return known.code.Code
		}
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return kerr.KafkaStorageError.Code
	}
	return kerr.UnknownServerError.Code
}

// errorCodeFor is errorCode for a request whose older versions do not know the storage error.
func errorCodeFor(err error, knowsStorageError bool) int16 {
	code := errorCode(err)
	if code == kerr.KafkaStorageError.Code && !knowsStorageError {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}

// transactionCode is errorCode for a request whose older versions do not know PRODUCER_FENCED.
func transactionCode(err error, knowsFenced bool) int16 {
	if errors.Is(err, txn.ErrFenced) && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return errorCode(err)
}

// writeRefusal turns the coordinator's error into one that a client expects of a write: retry if it is to try again, and
// TRANSACTION_ABORTABLE only if it knows that.
func writeRefusal(err error, retry *kerr.Error, knowsAbortable bool) error {
	switch {
	case errors.Is(err, txn.ErrFenced):
		return refusal{kerr.InvalidProducerEpoch, err.Error()}
	case errors.Is(err, txn.ErrBusy), errors.Is(err, txn.ErrUnavailable), errors.Is(err, txn.ErrNotCoordinator):
		return refusal{retry, err.Error()}
	case errors.Is(err, txn.ErrNotAdded) && !knowsAbortable:
		return refusal{kerr.InvalidTxnState, err.Error()}
	}
	return err
}

// errorMessage is what a client is told beside the code. The box's paths are not its business.
func errorMessage(err error) *string {
	if err == nil {
		return nil
	}
	message := err.Error()
	if disk.IsFull(err) {
		message = "the broker's disk is full"
	} else if errorCode(err) == kerr.KafkaStorageError.Code {
		message = "the broker cannot use the disk; its log says why"
	}
	message = strings.ToValidUTF8(message[:min(len(message), maxErrorMessage)], "?")
	return &message
}

var errNamedTwice = refusal{kerr.InvalidRequest, "the request names the topic twice"}

// A refusal is a Kafka error with our own explanation.
type refusal struct {
	code   *kerr.Error
	reason string
}

func (r refusal) Error() string { return r.reason }
func (r refusal) Unwrap() error { return r.code }
