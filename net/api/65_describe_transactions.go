// DescribeTransactions, version 0.

package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Session) describeTransactions(_ context.Context, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	for id := range distinct(req.TransactionalIDs) {
		if err := s.authorize(transactionKind, id); err != nil {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errorCode(err)})
			continue
		}
		t, err := s.store.Transactions().Describe(id)
		answer := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errorCode(err)}
		if err == nil {
			answer.State, answer.TimeoutMillis = kmsg.TransactionState(t.Status).String(), int32(t.Timeout.Milliseconds())
			answer.ProducerID, answer.ProducerEpoch, answer.StartTimestamp = t.Producer.ID, t.Producer.Epoch, t.StartMillis()
			for topic, partitions := range t.Topics() {
				if s.permits(topicKind, topic) {
					answer.Topics = append(answer.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: partitions})
				}
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, answer)
	}
	return resp
}
