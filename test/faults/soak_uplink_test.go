package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

// ordersTopic is written upstream, and pulled.
const ordersTopic = "orders"

// An upstream is a second kedge, and the bad line to it.
type upstream struct {
	hq   *box
	link *harness.Link
}

func newUpstream(t *testing.T) *upstream {
	t.Helper()
	// It keeps all that it is sent.
	hq := harness.StartKedge(t, harness.Options{Settings: map[string]string{"disk.reserve.bytes": "0", "auto.create.topics.enable": "false"}})
	keepLog(t, "upstream.log", hq)
	link, err := harness.NewLink(hq.Addr())
	harness.Must(t, err)
	t.Cleanup(link.Close)
	link.SetRoundTrip(10 * time.Millisecond)
	return &upstream{&box{Broker: hq}, link}
}

func (u *upstream) uplinkFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kedge.toml")
	harness.Must(t, os.WriteFile(path, fmt.Appendf(nil, `[[uplink]]
name = 'hq'
brokers = [%q]
push = [%q, %q, %q, %q, '%s.*']
pull = [%q]
linger.ms = 100
timeout.ms = 2000
refresh.ms = 500
`, u.link.Addr(), eventsTopic, ledgerTopic, compactedTopic, agedTopic, briefPrefix, ordersTopic), 0o600))
	return path
}

// useUplink writes orders upstream, and has flows wait for records to cross each way.
func (s *soak) useUplink(l *soakLoad) {
	direct := reach{seeds: []string{s.hq.Addr()}, dial: new(net.Dialer).DialContext, clientLog: l.clientLog}
	orders, writer := newWitness().create(s.t, s.hq, ordersTopic, loadPartitions, 1, nil), l.lasting(direct)
	l.repeat("orderer", 100*time.Millisecond, func(random *rand.Rand) error {
		return writer.ProduceSync(s.t.Context(), oneForEach(orders, random, uniqueRecord(200))...).FirstErr()
	})
	watch := func(worker string, to reach, topic string) {
		client := l.lasting(to, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		l.enlist(&l.readers, worker, func() {
			for l.reading.Err() == nil {
				if ended := l.attempt(worker); len(l.poll(l.reading, worker, client.PollFetches)) > 0 {
					ended(nil)
				}
			}
		})
	}
	watch("push", direct, eventsTopic)
	watch("pull", l.reach, ordersTopic)
}

// uplinkDelivers waits for each side to have just what the other has committed, in the same order. No load may be running.
func (s *soak) uplinkDelivers() {
	t := s.t
	t.Helper()
	here, there := harness.Dial(t, s.Addr()), harness.Dial(t, s.hq.Addr())
	arrives := func(p partition, sent []content, far *harness.Conn, digest func([]content) []content) {
		t.Helper()
		sent = digest(sent)
		settles(t, fmt.Sprint(p, " to cross the uplink"), func() error {
			got := digest(contents(readAll(t, far, p)))
			if same := alike(sent, got, func(a, b content) bool { return a.key == b.key && a.checksum == b.checksum }); same < max(len(sent), len(got)) {
				return fmt.Errorf("after %d records, the source goes on with %v and the target with %v", same, few(sent[same:]), few(got[same:]))
			}
			return nil
		})
	}
	for index := range int32(loadPartitions) {
		for _, p := range []partition{{eventsTopic, index}, {ledgerTopic, index}} {
			arrives(p, contents(readAll(t, here, p)), there, slices.Clone)
		}
		orders := partition{ordersTopic, index}
		arrives(orders, contents(readAll(t, there, orders)), here, slices.Clone)
	}
	for index := range int32(sidePartitions) {
		aged, compacted := partition{agedTopic, index}, partition{compactedTopic, index}
		arrives(aged, s.load.mirrored.inOrder(aged), there, slices.Clone)
		arrives(compacted, s.load.mirrored.inOrder(compacted), there, lastValues)
	}
}

func contents(records []*kgo.Record) (all []content) {
	for _, r := range records {
		all = append(all, contentOf(r))
	}
	return all
}

// inOrder returns all that a partition has ever had.
func (w *witness) inOrder(p partition) (all []content) {
	for _, offset := range slices.Sorted(maps.Keys(w.records[p])) {
		all = append(all, w.records[p][offset])
	}
	return all
}

// lastValues is what compaction would leave at last.
func lastValues(log []content) (left []content) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(log) {
		if !seen[c.key] && !c.tombstone {
			left = append(left, c)
		}
		seen[c.key] = true
	}
	return left
}
