// Package limits tests that the built binary refuses, quickly and clearly, a client that would cost too much.
package limits

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

type box struct {
	*harness.Broker
	t *testing.T
}

// start takes settings as "name=value".
func start(t *testing.T, settings ...string) box {
	t.Parallel()
	options := harness.Options{Settings: map[string]string{"disk.reserve.bytes": "0"}}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		options.Settings[name] = value
	}
	return box{harness.StartKedge(t, options), t}
}

func (b box) dial() *harness.Conn { return harness.Dial(b.t, b.Addr()) }

func (b box) awaitLog(phrase string) {
	b.t.Helper()
	harness.Eventually(b.t, "the log to say "+phrase, func() bool { return strings.Contains(b.Log(), phrase) })
}

// wantRefused expects the connection to be closed, and the log to say why.
func (b box) wantRefused(c *harness.Conn, phrase string) {
	b.t.Helper()
	if !c.Closed() {
		b.t.Fatalf("want it closed, since %s", phrase)
	}
	b.awaitLog(phrase)
}

func announce(key kmsg.Key, size uint32) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, size), uint16(key))
}

func batchOf(codec harness.Codec, size int) []byte {
	return harness.Seal(harness.NewBatch(codec, harness.Record{Value: make([]byte, size)}))
}

func outcomes(c *harness.Conn, topic harness.Topic, batches ...[]byte) (errs []error) {
	for _, p := range harness.Do[*kmsg.ProduceResponse](c, harness.ProduceRequest(topic, batches...)).Topics[0].Partitions {
		errs = append(errs, kerr.ErrorForCode(p.ErrorCode))
	}
	return errs
}

func TestARequestIsRefusedByItsFirstBytes(t *testing.T) {
	b := start(t, "memory.limit.bytes=128MiB")
	for phrase, first := range map[string][]byte{
		"larger than socket.request.max.bytes":        announce(kmsg.Produce, 101<<20),
		"larger than a quarter of memory.limit.bytes": announce(kmsg.Produce, 33<<20),
		"a Heartbeat request is over the limit":       announce(kmsg.Heartbeat, 65<<10),
		"is not served":                               announce(30_000, 100),
	} {
		c := b.dial()
		c.Write(first)
		b.wantRefused(c, phrase)
	}
}

func TestBeforeALoginTimeIsShort(t *testing.T) {
	b := start(t, "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "connections.max.login.ms=500")
	b.wantRefused(b.dial(), "did not log in within connections.max.login.ms")
}

func TestBeforeALoginRequestsAreTiny(t *testing.T) {
	b := start(t, "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT")
	c := b.dial()
	c.Write(announce(kmsg.ApiVersions, 5000))
	b.wantRefused(c, "a large request without logging in")
}

func TestElementsAreCounted(t *testing.T) {
	b := start(t, "memory.limit.bytes=64MiB")
	ask := func(groups int) *harness.Conn {
		c := b.dial()
		c.Send(&kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: make([]string, groups)})
		return c
	}
	if got := len(harness.Receive[*kmsg.FindCoordinatorResponse](ask(20_000)).Coordinators); got != 20_000 {
		t.Errorf("%d were answered", got)
	}
	b.wantRefused(ask(22_000), "FindCoordinator request has more than 20971 elements")
}

func TestWhatABatchDecompressesToIsBounded(t *testing.T) {
	c := start(t, "memory.limit.bytes=64MiB").dial()
	topic, fits, bomb := c.CreateTopic(3, nil), batchOf(harness.Zstd, 7<<20), batchOf(harness.Zstd, 9<<20)
	if got, want := outcomes(c, topic, fits, bomb, fits), []error{nil, kerr.MessageTooLarge, kerr.RequestTimedOut}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestConnectionsAreCounted(t *testing.T) {
	b := start(t, "max.connections=5", "max.connections.per.ip=3")
	from := func(address string) (conn net.Conn, served bool) {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}).Dial("tcp", b.Addr())
		harness.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		_, _ = conn.Write(harness.Frame(kmsg.NewPtrApiVersionsRequest(), 1))
		_, err = conn.Read(make([]byte, 1))
		return conn, err == nil
	}
	var first net.Conn
	for i, want := range []bool{true, true, true, false, true, true, false} {
		conn, served := from(fmt.Sprint("127.0.0.", 2+i/4))
		if first = cmp.Or(first, conn); served != want {
			t.Fatalf("connection %d was served: %t", i, served)
		}
	}
	b.awaitLog("max.connections.per.ip (3)")
	b.awaitLog("max.connections (5)")

	_, port, _ := net.SplitHostPort(b.Addr())
	if output, err := exec.Command(harness.KedgeBinary(), "topic", "list", "--socket", "@kedge/"+port).CombinedOutput(); err != nil {
		t.Errorf("the administrator was kept out too: %s", output)
	}
	first.Close()
	harness.Eventually(t, "the seat to be free", func() bool { _, served := from("127.0.0.2"); return served })
}

func TestATrickleDoesNotKeepARequestOpen(t *testing.T) {
	b := start(t, "connections.max.transfer.ms=300")
	conn, err := net.Dial("tcp", b.Addr())
	harness.Must(t, err)
	defer conn.Close()
	_, err = conn.Write(announce(kmsg.Produce, 1<<20))
	harness.Eventually(t, "the trickle to be cut off", func() bool {
		_, err = conn.Write([]byte{0})
		return err != nil
	})
	b.awaitLog("did not finish a request within connections.max.transfer.ms")
}

func TestAStalledReaderDoesNotKeepADeletedSegment(t *testing.T) {
	b := start(t, "connections.max.transfer.ms=5000")
	c, reader := b.dial(), b.dial()
	topic := c.CreateTopic(1, map[string]string{"durability": "cached"})
	for range 40 {
		harness.Must(t, outcomes(c, topic, batchOf(harness.None, 1_000_000))[0])
	}
	if reader.Send(harness.FetchRequest(topic, 0)); reader.Closed() {
		t.Fatal("the fetch was refused")
	}
	harness.Do[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic.Name}})
	b.awaitLog("did not read a reply within connections.max.transfer.ms")
	harness.Eventually(t, "the segment to be let go", func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.Pid()))
		return !slices.ContainsFunc(descriptors, func(link string) bool {
			target, _ := os.Readlink(link)
			return strings.HasSuffix(target, ".log (deleted)")
		})
	})
}

func TestStalledSendersGiveWayToOneThatSends(t *testing.T) {
	b := start(t, "queued.max.request.bytes=8MiB", "message.max.bytes=20MiB", "connections.max.transfer.ms=1h")
	c := b.dial()
	topic := c.CreateTopic(1, nil)
	for _, size := range []int{900_000, 10 << 20} {
		for range 12 {
			conn, err := net.Dial("tcp", b.Addr())
			harness.Must(t, err)
			defer conn.Close()
			// The write ends when the broker has taken the bytes, or has evicted the sender.
			go conn.Write(append(announce(kmsg.Produce, uint32(size)), make([]byte, 800_000)...)) //nolint:errcheck // see above
		}
		time.Sleep(100 * time.Millisecond)
		harness.Must(t, outcomes(c, topic, batchOf(harness.None, size))[0])
	}
	b.awaitLog("among the slowest to send or read")
}

func TestProducersAreCounted(t *testing.T) {
	c := start(t, "memory.limit.bytes=16MiB").dial()
	const partitions, room = 64, 16 << 20 / 8 / 256
	topic := c.CreateTopic(partitions, nil)
	from := func(id int64, sequence int32) []error {
		b := harness.NewBatch(harness.None, harness.Record{})
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, 0, sequence
		return outcomes(c, topic, slices.Repeat([][]byte{harness.Seal(b)}, partitions)...)
	}
	for id := range int64(room / partitions) {
		harness.Must(t, errors.Join(from(id, 0)...))
	}
	if err := from(room, 0)[0]; !errors.Is(err, kerr.RequestTimedOut) {
		t.Errorf("one producer too many got %v", err)
	}
	harness.Must(t, errors.Join(from(0, 1)...))

	harness.Do[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic.Name}})
	topic = c.CreateTopic(partitions, nil)
	harness.Eventually(t, "the deleted topic's producers to make room", func() bool { return from(room, 0)[0] == nil })
}

// dozing is past the five seconds after which a connection gives up its buffers and its goroutine.
const dozing = 5500 * time.Millisecond

func TestAQuietConnectionWakes(t *testing.T) {
	c := start(t).dial()
	topic := c.CreateTopic(1, nil)
	harness.Must(t, outcomes(c, topic, batchOf(harness.None, 100_000))[0])
	time.Sleep(dozing)
	harness.Must(t, outcomes(c, topic, batchOf(harness.None, 100_000))[0])
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	b := start(t, fmt.Sprint("connections.max.idle.ms=", dozing.Milliseconds()))
	idle, mute := b.dial(), b.dial()
	harness.Must(t, outcomes(idle, idle.CreateTopic(1, nil), batchOf(harness.None, 100_000))[0])
	if !idle.Closed() || !mute.Closed() {
		t.Error("an idle connection was sent something")
	}
}

// librdkafka takes the success of a batch for that of all before it.
func TestABatchCannotOvertakeAFirstOneThatMustBeSentAgain(t *testing.T) {
	c := start(t, "memory.limit.bytes=64MiB").dial()
	topic, bomb := c.CreateTopic(2, nil), batchOf(harness.Zstd, 9<<20)
	send := func(beside []byte, sequence int32, want error) {
		t.Helper()
		b := harness.NewBatch(harness.None, harness.Record{})
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = 7, 0, sequence
		if got := outcomes(c, topic, beside, harness.Seal(b))[1]; !errors.Is(got, want) {
			t.Errorf("sequence %d got %v, want %v", sequence, got, want)
		}
	}
	plain := batchOf(harness.None, 1)
	send(bomb, 0, kerr.RequestTimedOut)
	send(bomb, 1, kerr.RequestTimedOut)
	send(plain, 2, kerr.OutOfOrderSequenceNumber)
	send(plain, 1, kerr.OutOfOrderSequenceNumber)
	for sequence := range int32(3) {
		send(plain, sequence, nil)
	}
}

func TestASmallRequestCannotAskForAHugeReply(t *testing.T) {
	b := start(t, "memory.limit.bytes=256MiB")
	c := b.dial()
	topic := c.CreateTopic(1, nil)
	commit := &kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Metadata: new(strings.Repeat("m", 4000))}}},
	}}
	harness.Do[*kmsg.OffsetCommitResponse](c, commit)
	for _, groups := range [][]kmsg.OffsetFetchRequestGroup{
		slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "g"}}, 50_000),
		{{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic.Name, Partitions: make([]int32, 50_000)}}}},
	} {
		c := b.dial()
		c.Send(&kmsg.OffsetFetchRequest{Version: 8, Groups: groups})
		b.wantRefused(c, "its OffsetFetch reply would take more than")
	}
}

func TestGroupsTogetherKeepToAShareOfMemory(t *testing.T) {
	b := start(t, "memory.limit.bytes=64MiB", "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0")
	c := b.dial()
	for i := range 20 {
		reply := harness.Do[*kmsg.JoinGroupResponse](c, &kmsg.JoinGroupRequest{
			Version: 3, Group: fmt.Sprint(i), SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000, ProtocolType: "consumer",
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: make([]byte, 1<<20)}},
		})
		if err := kerr.ErrorForCode(reply.ErrorCode); i < 15 && err != nil || i >= 15 && !errors.Is(err, kerr.PolicyViolation) {
			t.Fatalf("with %d MiB in other groups: %v", i, err)
		}
	}
}
