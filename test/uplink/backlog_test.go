package uplink_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

// startOutage returns a site whose link is down, and whose box applies retention at once.
func startOutage(t *testing.T, settings map[string]string, more ...string) *site {
	s := newSite(t, harness.Shared(t))
	s.link.Cut()
	settings["log.retention.check.interval.ms"] = "50"
	s.box = startBox(t, harness.Options{Settings: settings}, s.table(append(more, "timeout.ms = 4000")...))
	return s
}

func (e end) startOf(topic string) int64 {
	e.t.Helper()
	offsets, err := e.admin.ListStartOffsets(patient(e.t), topic)
	harness.Must(e.t, errors.Join(err, offsets.Error()))
	return offsets[topic][0].Offset
}

func (b *box) get(path string) string {
	b.t.Helper()
	reply, err := http.Get("http://" + b.http + path)
	harness.Must(b.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	harness.Must(b.t, err)
	return string(body)
}

func TestAgeDoesNotDeleteWhatIsUnsent(t *testing.T) {
	onlyKedge(t)
	s := startOutage(t, map[string]string{"log.retention.ms": "1"})
	s.create("up", 1)
	s.create("other", 1)
	sent, other := &series{name: "sent", partitions: 1}, &series{name: "other", partitions: 1}
	// The topic that is not pushed shows that retention has had its turn, and the second time a whole one.
	awaitRetention := func() {
		for range 2 {
			s.write("other", other, 1)
			harness.Eventually(t, "a record to expire", func() bool { return s.startOf("other") == int64(other.written) })
		}
	}
	upstream := s.hq.reader(s.prefix + "up")
	for range 2 {
		from := int64(sent.written)
		s.write("up", sent, 100)
		awaitRetention()
		harness.Crash(t, s.Broker)
		if awaitRetention(); s.startOf("up") != from {
			t.Fatalf("the topic starts at %d, and was sent up to %d", s.startOf("up"), from)
		}
		s.link.Mend()
		upstream.want(sent)
		harness.Eventually(t, "what was sent to expire", func() bool { return s.startOf("up") == int64(sent.written) })
		s.link.Cut()
	}
	if lost := s.status("push").Lost; lost != 0 {
		t.Errorf("%d records count as lost", lost)
	}
}

func TestWhatASizeLimitDeletesIsCounted(t *testing.T) {
	onlyKedge(t)
	for name, limit := range map[string]map[string]string{
		"retention.bytes": {"log.retention.bytes": "1MiB", "log.segment.bytes": "1MiB"},
		"drop-oldest":     {"disk.full.policy": "drop-oldest", "log.dir.max.bytes": "24MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startOutage(t, limit)
			s.create("up", 1)
			sent := &series{name: "sent", partitions: 1, noise: 100_000}
			s.await("push", "the topic to be seen", func(now status) bool { return len(now.Partitions) == 1 })
			for s.startOf("up") == 0 {
				s.write("up", sent, 10)
			}
			// Nothing more is deleted once the limit is lifted.
			s.alter("up", "cleanup.policy", "")
			harness.Restart(t, s.Broker)
			lost := s.startOf("up")
			s.await("push", "the loss to be counted", func(now status) bool { return now.Lost == lost })
			wantIn(t, "the log", s.Log(), "records were deleted or damaged before they could be sent")
			wantIn(t, "/metrics", s.get("/metrics"), fmt.Sprintf(`kedge_uplink_unsent_records_total{direction="push",reason="lost",uplink="hq"} %d`, lost))

			s.link.Mend()
			s.hq.reader(s.prefix + "up").from(&series{name: sent.name, partitions: 1, written: int(lost)}).want(sent)
			if now := s.awaitState("push", "idle"); now.Lost != lost {
				t.Errorf("%d records count as lost, want %d", now.Lost, lost)
			}
		})
	}
}

func TestWhatTheUpstreamDeletesIsCounted(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	down, sent := s.prefix+"down", &series{name: "sent", partitions: 1}
	s.hq.create(down, 1)
	expire := func() {
		s.hq.write(down, sent, 30)
		var before kadm.Offsets
		before.AddOffset(down, 0, int64(sent.written), -1)
		deleted, err := s.hq.admin.DeleteRecords(patient(t), before)
		harness.Must(t, errors.Join(err, deleted.Error()))
	}
	expire() // before the box's time, so not its loss
	s.box = startBox(t, harness.Options{}, s.table("timeout.ms = 4000"))
	s.await("pull", "the start to be found", func(now status) bool { return len(now.Partitions) == 1 && now.Partitions[0].Position == 30 })
	s.link.Cut()
	expire()
	local := s.reader(down).from(sent)
	s.hq.write(down, sent, 5)
	s.link.Mend()
	local.want(sent)
	s.await("pull", "the loss to be counted", func(now status) bool { return now.Lost == 30 })
	out, _ := s.kedge("uplink", "status")
	wantIn(t, "the status", out, "has lost 30 offsets")
}

func TestAFullDiskDoesNotStopTheUplink(t *testing.T) {
	onlyKedge(t)
	s := startOutage(t, map[string]string{})
	s.create("up", 1)
	sent := &series{name: "sent", partitions: 1, noise: 200_000}
	s.write("up", sent, 10)
	s.awaitState("push", "down")
	// The box's own topic now needs a new segment for each write, and the disk is left with no room for one.
	s.alter("__kedge_uplinks", "segment.ms", "1")
	table, err := os.ReadFile(s.file)
	harness.Must(t, errors.Join(err, os.WriteFile(s.file, append([]byte("log.dir.max.bytes = '1MiB'\n"), table...), 0o600)))
	harness.Crash(t, s.Broker)
	impatient := s.newClient(kgo.RecordRetries(1), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err := impatient.ProduceSync(patient(t), &kgo.Record{Topic: "up", Value: make([]byte, 900_000)}).FirstErr(); !errors.Is(err, kerr.KafkaStorageError) {
		t.Fatalf("a record for the full disk got %v", err)
	}
	s.link.Mend()
	s.hq.reader(s.prefix + "up").want(sent)
}

func TestTheBacklogIsShown(t *testing.T) {
	onlyKedge(t)
	const limit, size = 400_000, 4_000_000
	s := startOutage(t, map[string]string{}, fmt.Sprint("max.bytes.per.second = ", limit))
	s.create("up", 1)
	sent := &series{name: "sent", partitions: 1, noise: 1000}
	s.await("push", "a backlog that grows", func(now status) bool {
		if sent.written < size/sent.noise {
			s.write("up", sent, 10)
		}
		return now.State == "down" && now.Age >= 2 && now.DiskFull != nil || sent.written >= size/sent.noise
	})
	s.write("up", sent, size/sent.noise-sent.written)
	now := s.await("push", "the time until the disk is full", func(now status) bool { return now.DiskFull != nil })
	if now.Backlog != int64(sent.written) || now.BacklogBytes < size || now.BacklogBytes > size*11/10 || now.CatchUp != nil {
		t.Errorf("the status is %+v", now)
	}
	out, code := s.kedge("uplink", "status", "--partitions")
	if wantIn(t, "the status", out, "down", " MiB", "up-0", "has been down for", s.link.Addr()); code != 0 {
		t.Errorf("the exit status is %d", code)
	}
	wantIn(t, "/metrics", s.get("/metrics"), `kedge_uplink_state{direction="push",state="down",uplink="hq"} 1`,
		`kedge_uplink_backlog_records{direction="push",uplink="hq"} 4000`, `kedge_uplink_catch_up_seconds{direction="push",uplink="hq"} +Inf`)
	wantIn(t, "the console", s.get("/api/uplinks")+s.get("/api/overview"), `"backlog_records":4000`, "The push of uplink hq is down.")

	began := time.Now()
	s.link.Mend()
	s.await("push", "the time to catch up", func(now status) bool { return now.CatchUp != nil })
	// The first second's worth was saved up. A slow machine can only help this to hold.
	if carried, allowed := s.link.Up.Load(), limit*(time.Since(began).Seconds()+1); float64(carried) > allowed {
		t.Errorf("the link carried %d bytes where the cap allows %.0f", carried, allowed)
	}
}

func TestCompactionKeepsUnsentTombstones(t *testing.T) {
	onlyKedge(t)
	s := startOutage(t, map[string]string{"log.cleaner.backoff.ms": "20"})
	// The topic that is not pushed is written last, and shows that compaction has had its turn.
	for _, topic := range []string{"up", "other"} {
		s.create(topic, 1, "cleanup.policy=compact", "max.compaction.lag.ms=1", "delete.retention.ms=0")
		s.produce(&kgo.Record{Topic: topic, Key: []byte("deleted")}, &kgo.Record{Topic: topic, Key: []byte("kept"), Value: []byte("v")})
	}
	harness.Eventually(t, "a tombstone to expire", func() bool { return string(s.reader("other").next().Key) == "kept" })
	s.link.Mend()
	if first := s.hq.reader(s.prefix + "up").next(); string(first.Key) != "deleted" || first.Value != nil {
		t.Errorf("the first record is %q = %q, want the tombstone", first.Key, first.Value)
	}
}

func TestPositionsGainACopyOnADiskThatIsAdded(t *testing.T) {
	onlyKedge(t)
	s := startSite(t)
	s.await("push", "the link to be up", func(s status) bool { return s.State == "idle" })
	if disks, _ := s.kedge("disk", "list"); strings.Contains(disks, "short of copies") {
		t.Errorf("with one disk: %s", disks)
	}
	added := filepath.Join(t.TempDir(), "added")
	harness.Must(t, os.Mkdir(added, 0o700))
	if out, code := s.kedge("disk", "add", added); code != 0 {
		t.Fatal(out)
	}
	harness.Eventually(t, "the second copy", func() bool {
		described, _ := s.kedge("topic", "describe", "__kedge_uplinks")
		return strings.Contains(described, added)
	})
}
