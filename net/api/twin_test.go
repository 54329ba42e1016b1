package api

import (
	"bytes"
	"context"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/io/vfs/simfs"
	"kedge/net/auth"
	"kedge/net/meter"
	"kedge/store"
	"kedge/store/batch"
)

// Produce and Fetch have their own codecs. These tests hold them to kmsg's.

func newSession(t testing.TB, settings ...string) *Session {
	broker, err := config.Load("", append(settings, "log.dirs=/d/kedge"))
	if err != nil {
		t.Fatal(err)
	}
	data, err := store.Open(store.Options{
		FS: simfs.New(1, "d").Boot(nil), Settings: broker, Logger: slog.New(slog.DiscardHandler), MaxOpenFiles: 100,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = data.Close() })
	if err := data.CreateTopics([]store.NewTopic{{Name: "t", Partitions: 2, ReplicationFactor: 1}}, false)[0].Err; err != nil {
		t.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	guard, err := auth.NewGuard(data, logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(guard.Close)
	return sessionOf(NewBroker(data, nil, nil, guard, meter.New(logger), logger, 4<<30), new(guard.Anonymous(netip.IPv6Loopback())))
}

type plenty struct{}

func (plenty) Reserve(int, bool) error                         { return nil }
func (plenty) Release()                                        {}
func (plenty) UntilWanted(ctx context.Context) context.Context { return ctx }

func sessionOf(b *Broker, caller *auth.Caller) *Session {
	return b.NewSession(Client{
		Address: netip.IPv6Loopback(), Advertised: Endpoint{"localhost", 9092}, Caller: caller,
		Peer: b.meter.Connect(netip.AddrPort{}, "test"), Memory: plenty{},
	})
}

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)[4:]
}

// produce sends a frame and returns the reply's.
func produce(s *Session, frame []byte) ([]byte, error) {
	done := make(chan struct{}, 1)
	ack := NewAck(func() { done <- struct{}{} })
	if err := s.Produce(frame, 0, ack); err != nil {
		return nil, err
	}
	if !ack.Done() {
		<-done
	}
	return ack.AppendReply(nil)
}

// decodeExactly fails unless kmsg would have written the very same frame.
func decodeExactly(t *testing.T, frame []byte, response kmsg.Response) {
	t.Helper()
	twin := appendReplyHeader(nil, 7, response.IsFlexible())
	if err := response.ReadFrom(frame[len(twin):]); err != nil {
		t.Fatalf("version %d: %v", response.GetVersion(), err)
	}
	twin = response.AppendTo(twin)
	if setFrameSize(twin, 0); !bytes.Equal(frame, twin) {
		t.Fatalf("version %d:\nours   %x\nkmsg's %x", response.GetVersion(), frame, twin)
	}
}

func produceRequest(s *Session, version int16, sizes ...int) *kmsg.ProduceRequest {
	topic := kmsg.ProduceRequestTopic{Topic: "t", TopicID: s.store.Topic("t").ID}
	for i, size := range sizes {
		records := batch.Build(nil, []batch.Record{{Value: make([]byte, size)}})
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: records})
	}
	return &kmsg.ProduceRequest{Version: version, Acks: -1, Topics: []kmsg.ProduceRequestTopic{topic}}
}

func TestProduceAgreesWithKmsg(t *testing.T) {
	s := newSession(t)
	for version := int16(3); version <= lookUp(kmsg.Produce).maxVersion; version++ {
		request := produceRequest(s, version, 10, 2<<20, 10)
		request.Topics[0].UnknownTags.Set(9, []byte("ignored"))
		frame, err := produce(s, frameOf(request))
		if err != nil {
			t.Fatal(err)
		}
		response := &kmsg.ProduceResponse{Version: version}
		decodeExactly(t, frame, response)
		var got [][2]int64
		for _, p := range response.Topics[0].Partitions {
			got = append(got, [2]int64{int64(p.ErrorCode), p.BaseOffset})
		}
		if want := [][2]int64{{0, int64(version - 3)}, {10, -1}, {3, -1}}; !reflect.DeepEqual(got, want) {
			t.Errorf("version %d: codes and offsets are %v, want %v", version, got, want)
		}
	}
}

func TestFetchAgreesWithKmsg(t *testing.T) {
	s := newSession(t)
	if _, err := produce(s, frameOf(produceRequest(s, 9, 10, 100_000))); err != nil {
		t.Fatal(err)
	}
	served := lookUp(kmsg.Fetch)
	for version := served.minVersion; version <= served.maxVersion; version++ {
		request := kmsg.NewPtrFetchRequest()
		request.Version, request.Topics = version, []kmsg.FetchRequestTopic{{Topic: "t", TopicID: s.store.Topic("t").ID}}
		for _, index := range []int32{0, 1, 2, 0} {
			asked := kmsg.NewFetchRequestTopicPartition()
			asked.Partition, asked.PartitionMaxBytes = index, 1<<20
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
		}
		diverging := &request.Topics[0].Partitions[3]
		diverging.FetchOffset, diverging.LastFetchedEpoch = 5, 0

		reply, err := s.Handle(t.Context(), frameOf(request))
		if err != nil || len(reply.Files) != 1 {
			t.Fatalf("version %d: %v, with %v", version, err, reply)
		}
		var frame []byte
		spliced := reply.Files[0]
		if err := spliced.File.View(spliced.Position, spliced.Length, func(data []byte) {
			frame = slices.Concat(reply.Bytes[:spliced.At], data, reply.Bytes[spliced.At:])
		}); err != nil {
			t.Fatal(err)
		}
		reply.Release()
		response := &kmsg.FetchResponse{Version: version}
		decodeExactly(t, frame, response)
		parts := response.Topics[0].Partitions
		if !batch.Batch(parts[0].RecordBatches).Intact() || !batch.Batch(parts[1].RecordBatches).Intact() || parts[2].ErrorCode != 3 ||
			version >= 12 && parts[3].DivergingEpoch.EndOffset != 1 {
			t.Errorf("version %d: %+v", version, parts[2:])
		}
	}
}

func TestTableAgreesWithKmsgOnFlexibleVersions(t *testing.T) {
	for _, served := range requests {
		request := served.key.Request()
		for version := served.minVersion; version <= served.maxVersion; version++ {
			if request.SetVersion(version); request.IsFlexible() != (version >= served.firstFlexible) || version > request.MaxVersion() {
				t.Errorf("%s version %d", served.key.Name(), version)
			}
		}
	}
}

func FuzzRequests(f *testing.F) {
	s := newSession(f, "auto.create.topics.enable=false")
	for _, served := range requests {
		request := served.key.Request()
		for _, version := range []int16{served.minVersion, served.maxVersion} {
			request.SetVersion(version)
			f.Add(frameOf(request))
		}
	}
	f.Add(frameOf(produceRequest(s, 3, 10)))
	f.Add(frameOf(produceRequest(s, 13, 10, 10)))
	noWaiting, cancel := context.WithCancel(f.Context())
	cancel()
	f.Fuzz(func(t *testing.T, frame []byte) {
		var answer []byte
		if frame = slices.Clone(frame); s.IsProduce(frame) {
			answer, _ = produce(s, frame)
		} else if reply, err := s.Handle(noWaiting, frame); err == nil {
			defer reply.Release()
			answer = reply.Bytes
		}
		if len(answer) > 0 && !bytes.Equal(answer[4:8], frame[4:8]) {
			t.Errorf("the reply's correlation id is %x, and the request's %x", answer[4:8], frame[4:8])
		}
	})
}
