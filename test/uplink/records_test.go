package uplink_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

func describe(r *kgo.Record) string {
	return fmt.Sprintf("%d %d %#v %#v %#v", r.Partition, r.Timestamp.UnixMilli(), r.Key, r.Value, append([]kgo.RecordHeader{}, r.Headers...))
}

// eachWay runs a test for a push and for a pull, with the topic's name at each end.
func eachWay(t *testing.T, test func(t *testing.T, s *site, direction string, from end, source string, to end, target string)) {
	t.Parallel()
	t.Run("push", func(t *testing.T) {
		t.Parallel()
		s := startSite(t)
		test(t, s, "push", s.end, "up", s.hq, s.prefix+"up")
	})
	t.Run("pull", func(t *testing.T) {
		t.Parallel()
		s := startSite(t)
		test(t, s, "pull", s.hq, s.prefix+"down", s.end, s.prefix+"down")
	})
}

func TestCommittedRecordsArriveAsTheyWere(t *testing.T) {
	eachWay(t, func(t *testing.T, s *site, direction string, from end, source string, to end, target string) {
		s.awaitState(direction, "idle") // so that the topic is a new one
		from.create(source, 3, "cleanup.policy=compact")
		then := time.Now().Add(-time.Hour)
		odd := func() (records []*kgo.Record) {
			records = []*kgo.Record{
				{Key: []byte("tombstone"), Timestamp: then},
				{Key: []byte{}, Value: []byte{}, Timestamp: then.Add(-time.Minute)},
				{Key: []byte{0xff}, Value: []byte("v"), Timestamp: time.UnixMilli(1), Headers: []kgo.RecordHeader{
					{Key: "twice", Value: []byte("1")}, {Key: "twice"}, {Key: "", Value: []byte{}},
				}},
			}
			for _, r := range records {
				r.Topic, r.Partition = source, 2
			}
			return records
		}
		var want []*kgo.Record
		write := func(client *kgo.Client) []*kgo.Record {
			records := odd()
			harness.Must(t, client.ProduceSync(patient(t), records...).FirstErr())
			return records
		}
		for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
			want = append(want, write(from.newClient(kgo.ProducerBatchCompression(codec)))...)
		}
		writer := from.newClient(kgo.TransactionalID(harness.Name(t)))
		for _, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryAbort, kgo.TryCommit} {
			harness.Must(t, writer.BeginTransaction())
			if records := write(writer); outcome == kgo.TryCommit {
				want = append(want, records...)
			}
			want = append(want, write(from.client)...)
			harness.Must(t, writer.EndTransaction(patient(t), outcome))
		}
		last := &kgo.Record{Topic: source, Partition: 2, Key: []byte("last")}
		from.produce(last)

		arrived := to.reader(target)
		for i, r := range append(want, last) {
			if got := describe(arrived.next()); got != describe(r) {
				t.Fatalf("record %d is %s, want %s", i, got, describe(r))
			}
		}
		described, err := to.admin.DescribeTopicConfigs(patient(t), target)
		harness.Must(t, err)
		for _, setting := range described[0].Configs {
			if setting.Key == "cleanup.policy" && setting.MaybeValue() != "compact" {
				t.Errorf("%s was made with cleanup.policy=%s", target, setting.MaybeValue())
			}
		}
	})
}

func TestWhatIsSentAndHow(t *testing.T) {
	t.Parallel()
	hostname, err := os.Hostname()
	harness.Must(t, err)
	for number, codec := range []string{"none", "gzip", "snappy", "lz4", ""} {
		t.Run("compression "+codec, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, harness.Shared(t))
			table := fmt.Sprintf("brokers = [%q]\npush = ['up', '__.*']\nprefix = '%s${hostname}.'\n", s.link.Addr(), s.prefix)
			if codec != "" {
				table += fmt.Sprintf("compression.type = %q", codec)
			}
			s.box = startBox(t, harness.Options{}, table)
			target := s.prefix + hostname + ".up"
			s.hq.create(target, 2)
			for _, topic := range []string{"upper", "cup", "up"} {
				s.create(topic, 4)
				s.produce(&kgo.Record{Topic: topic, Partition: 3})
			}
			if got := s.hq.reader(target).next(); got.Partition != 1 || int(got.Attrs.CompressionType()) != number {
				t.Errorf("the record is in partition %d with codec %d, want 1 and %d", got.Partition, got.Attrs.CompressionType(), number)
			}
			if made := slices.DeleteFunc(s.hq.topics(), func(name string) bool { return !strings.HasPrefix(name, s.prefix) }); len(made) != 1 {
				t.Errorf("the upstream has %q", made)
			}
		})
	}
}

func TestARefusedRecordStopsOnlyItsPartition(t *testing.T) {
	eachWay(t, func(t *testing.T, s *site, direction string, from end, source string, to end, target string) {
		to.create(target, 2, "max.message.bytes=20000", "cleanup.policy=compact")
		from.create(source, 2)
		large := &kgo.Record{Topic: source, Key: []byte("large"), Value: make([]byte, 50_000)}
		rand.Read(large.Value)
		keyless, sent := &kgo.Record{Topic: source}, &series{name: "sent", partitions: 2, noise: 100}
		s.link.Cut()
		for _, refused := range []*kgo.Record{large, keyless} {
			from.write(source, sent, 600)
			from.produce(refused)
		}
		from.write(source, sent, 600)
		s.link.Mend()

		arrived := to.reader(target)
		stoppedAt := func(r *kgo.Record, reason string) []string {
			t.Helper()
			stopped := s.await(direction, "a partition to stop, and the other to finish", func(now status) bool {
				return now.Blocked == 1 && now.Partitions[0].Position == r.Offset && now.Partitions[1].Position == int64(sent.written/2) &&
					strings.Contains(now.Partitions[0].Problem, fmt.Sprint("offset ", r.Offset))
			}).Partitions[0]
			out, code := s.kedge("uplink", "status")
			if wantIn(t, "the status", out, "blocked", reason, stopped.Fix); code != 3 {
				t.Errorf("the exit status is %d, want 3", code)
			}
			_, command, _ := strings.Cut(stopped.Fix, ": kedge ")
			return strings.Fields(command)
		}
		skip := stoppedAt(large, "MESSAGE_TOO_LARGE")
		out, code := s.kedge("status", "--config", s.file)
		if wantIn(t, "kedge status", out, strings.Join(skip, " ")); code != 3 {
			t.Errorf("kedge status exits with %d, want 3", code)
		}
		for _, wrong := range [][]string{{"hq", source, "0", "7"}, {"hq", source, "1", "300"}, {"qh", source, "0", "300"}, {"hq", source, "0", "300", "--through=9999", "-y"}} {
			if out, code := s.kedge(append([]string{"uplink", "skip"}, wrong...)...); code != 1 {
				t.Errorf("skip %q exits with %d: %s", wrong, code, out)
			}
		}
		if out, code := s.kedge(skip...); code != 0 {
			t.Fatalf("%q exits with %d: %s", skip, code, out)
		}

		// The second is not skipped, but made acceptable.
		stoppedAt(keyless, "INVALID_RECORD")
		to.alter(target, "cleanup.policy", "delete")
		var all []*kgo.Record
		for range sent.written + 1 {
			all = append(all, arrived.next())
		}
		arrived.pending = slices.DeleteFunc(all, func(r *kgo.Record) bool { return r.Key == nil })
		arrived.want(sent)
		s.awaitState(direction, "idle")
		harness.Crash(t, s.Broker)
		s.await(direction, "the skip to be counted", func(now status) bool { return now.State == "idle" && now.Skipped == 1 && now.Lost == 0 })
	})
}

func TestAClientDoesNotGetAheadOfAPull(t *testing.T) {
	onlyKedge(t)
	s := newSite(t, harness.Shared(t))
	topic := s.prefix + "down"
	s.box = startBox(t, harness.Options{Settings: map[string]string{"auto.create.topics.enable": "true"}}, s.table())
	asked := &kmsg.MetadataRequest{Version: 4, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}, {Topic: new("own")}}}
	harness.Do[*kmsg.MetadataResponse](harness.Dial(t, s.Addr()), asked)

	s.hq.create(topic, 3, "cleanup.policy=compact")
	harness.Eventually(t, "the topic to be made", func() bool { return slices.Contains(s.topics(), topic) })
	described, _ := s.kedge("topic", "describe", topic)
	wantIn(t, "the pulled topic", described, "compact")
	wantIn(t, "the box's topics", strings.Join(s.topics(), " "), "own")
}
