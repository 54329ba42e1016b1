package server

import (
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestALongPollEndsWhenItsClientGoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	poll := &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MinBytes: 1, MaxBytes: 1 << 20, MaxWaitMillis: int32(5 * rigPatience.Milliseconds()), Topics: []kmsg.FetchRequestTopic{
		{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20}}},
	}}
	stays, closes, resets := r.dial(), r.dial(), r.dial()
	fetched := make(chan int, 1)
	go func() {
		defer close(fetched)
		if response, err := stays.ask(poll); err == nil {
			fetched <- len(response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches)
		}
	}()
	r.must(resets.Conn.(*net.TCPConn).SetLinger(0))
	for _, c := range []caller{closes, resets} {
		_, err := c.Write(new(kmsg.RequestFormatter).AppendRequest(nil, poll, 1))
		r.must(err)
		r.must(c.Close())
	}
	r.await("their seats to be free", func() bool { return r.Connections() == 1 })
	r.must(r.dial().produce(0, 1))
	if <-fetched == 0 {
		t.Error("the poll of the client that stayed did not wait for its record")
	}
}
