package settings

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

func TestReload(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	broker := startOn(t, write(t, dir, "kedge.toml", `message.max.bytes = "1KiB"`))
	conn := harness.Dial(t, broker.Addr())
	topic, large := conn.CreateTopic(1, nil), harness.Record{Value: make([]byte, 2000)}
	if err := produce(conn, topic, large); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("before the reload: got %v", err)
	}

	write(t, dir, "conf.d/site.toml", "message.max.bytes = '4KiB'\nnum.partitions = 3\nnode.id = 9")
	wantPhrases(t, reload(t, broker), `until a restart" names=[node.id]`, `changed="[message.max.bytes num.partitions]"`)
	harness.Must(t, produce(conn, topic, large))
	made := harness.Do[*kmsg.CreateTopicsResponse](conn, harness.CreateTopicsRequest("by-default", -1, nil)).Topics[0]
	if id := harness.Do[*kmsg.MetadataResponse](conn, &kmsg.MetadataRequest{Version: 12}).Brokers[0].NodeID; made.NumPartitions != 3 || id != 1 {
		t.Errorf("a new topic has %d partitions on broker %d, want 3 on 1", made.NumPartitions, id)
	}

	bad := write(t, dir, "conf.d/site.toml", "message.max.bytes = 1\nnum.partitions = 0")
	wantPhrases(t, reload(t, broker), "the old ones stay in force", bad+":2")
	harness.Must(t, produce(conn, topic, large))
}

func TestReloadSaysWhenAClientsSettingWins(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	broker := startOn(t, write(t, dir, "kedge.toml", "super.users = 'User:ANONYMOUS'"))
	answer := harness.Do[*kmsg.IncrementalAlterConfigsResponse](harness.Dial(t, broker.Addr()), &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker,
			Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "log.retention.ms", Value: new("5000")}},
		}},
	})
	harness.Must(t, kerr.ErrorForCode(answer.Resources[0].ErrorCode))
	write(t, dir, "kedge.toml", "log.retention.hours = 1")
	wantPhrases(t, reload(t, broker), `wins over the file" name=log.retention.ms value=5000`)
}

func TestReloadWakesTheJanitorAndTheCleaner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	broker := startOn(t, write(t, dir, "kedge.toml", "log.retention.check.interval.ms = '1d'\nlog.cleaner.backoff.ms = '1d'"))
	conn := harness.Dial(t, broker.Addr())
	expiring := conn.CreateTopic(1, nil)
	compacted := conn.CreateTopic(1, map[string]string{"cleanup.policy": "compact", "max.compaction.lag.ms": "1"})
	record := harness.Record{Key: []byte("key"), Value: []byte("value")}
	harness.Must(t, errors.Join(produce(conn, expiring, record), produce(conn, compacted, record), produce(conn, compacted, record)))

	write(t, dir, "kedge.toml", "log.retention.check.interval.ms = 20\nlog.cleaner.backoff.ms = 20\nlog.retention.ms = 1")
	reload(t, broker)
	harness.Eventually(t, "the record to expire", func() bool { return fetch(conn, expiring, 1).LogStartOffset == 1 })
	harness.Eventually(t, "the older record to be compacted away", func() bool {
		batches, err := harness.SplitBatches(fetch(conn, compacted, 0).RecordBatches)
		harness.Must(t, err)
		var records int32
		for _, batch := range batches {
			records += batch.NumRecords
		}
		return records == 1
	})
}

func TestASettingThatDoesNothingSaysSo(t *testing.T) {
	t.Parallel()
	broker := startOn(t, write(t, t.TempDir(), "kedge.toml", "leader.replication.throttled.rate = 5"))
	_, notes := kedge(t, 0, "topic", "create", "t", "--set", "segment.jitter.ms=5", "--set", "preallocate=false", "--brokers", broker.Addr())
	wantPhrases(t, notes, "segment.jitter.ms has no effect")
	harness.Eventually(t, "the warning", func() bool { return strings.Contains(broker.Log(), "segment.jitter.ms has no effect") })
	wantPhrases(t, broker.Log(), "kedge.toml:1: leader.replication.throttled.rate has no effect")
	if strings.Contains(notes+broker.Log(), "preallocate has") {
		t.Error("a setting at its default is spoken of")
	}
}
