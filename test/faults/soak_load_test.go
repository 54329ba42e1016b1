package faults

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

const (
	agedTopic, agedLife = "aged", 10 * time.Second
	// loneTopic has one copy, so it fails over, and loses what is on a disk that is replaced.
	loneTopic = "lone"
	// briefPrefix begins the names of topics that are soon deleted.
	briefPrefix = "brief-"
	soakKeys    = 1000
)

var rightlyGone = []string{compactedAway, deletedAway, trimmedAway, agedAway}

// A soakLoad is a crowd, with clients for all else that a box does.
type soakLoad struct {
	*crowd
	soak *soak
	// What the broker deletes by itself cannot wait for the history's ending, so witnesses check it after each fault.
	mirrored, lone     *witness
	mirroredAt, loneAt []partition
	// audited is held by an audit, and for reading by each step that writes to those partitions.
	audited sync.RWMutex
}

func (s *soak) startLoad() *soakLoad {
	t := s.t
	l := &soakLoad{soak: s, mirrored: newWitness(), lone: newWitness()}
	l.mirrored.complete, l.lone.skips = true, true
	for topic, copies := range map[string]int16{eventsTopic: 3, ledgerTopic: 2, copiesTopic: 2, ordersTopic: 2} {
		newWitness().create(t, s.box, topic, loadPartitions, copies, map[string]*string{"segment.ms": new(fmt.Sprint((24 * time.Hour).Milliseconds()))})
	}
	l.crowd = startCrowd(t, s.secureReach(), s.random, s.diagnose)

	compacted := l.mirrored.create(t, s.box, compactedTopic, sidePartitions, 2, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1000")})
	trimmed := l.mirrored.create(t, s.box, trimmedTopic, sidePartitions, 2, map[string]*string{"retention.bytes": new(fmt.Sprint(trimmedBytes))})
	aged := l.mirrored.create(t, s.box, agedTopic, sidePartitions, 3, map[string]*string{"retention.ms": new(fmt.Sprint(agedLife.Milliseconds())), "segment.ms": new("1000")})
	l.mirroredAt, l.loneAt = slices.Concat(compacted, trimmed, aged), l.lone.create(t, s.box, loneTopic, 3, 1, nil)
	l.feed(l.mirrored, compacted, keyedRecord)
	l.feed(l.mirrored, trimmed, uniqueRecord(maxSideBytes))
	l.feed(l.mirrored, aged, uniqueRecord(1<<10))
	l.feed(l.lone, l.loneAt, uniqueRecord(4<<10))
	l.repeat("aborter", 300*time.Millisecond, l.abortIn(compacted))

	l.addChurningGroup("classic")
	l.addChurningGroup("modern", kgo.ServerSideBalancer())
	l.repeat("creator", time.Second, l.createAndDelete())
	l.repeat("drifter", 100*time.Millisecond, l.drift)
	l.repeat("scraper", 500*time.Millisecond, l.scrape)
	s.useUplink(l)
	return l
}

// repeat has a worker take a step after each rest, for as long as there is writing.
func (l *soakLoad) repeat(worker string, rest time.Duration, step func(*rand.Rand) error) {
	random := fork(l.soak.random)
	l.enlist(&l.writers, worker, func() {
		for l.rest(rest) {
			l.attempt(worker)(step(random))
		}
	})
}

// lasting returns a client that is closed when the test ends, which frees a worker that waits for it.
func (l *soakLoad) lasting(to reach, options ...kgo.Opt) *kgo.Client {
	client := to.client(options...)
	context.AfterFunc(l.t.Context(), client.Close)
	return client
}

func uniqueRecord(maxBytes int) func(*rand.Rand) *kgo.Record {
	return func(random *rand.Rand) *kgo.Record {
		return &kgo.Record{Key: fmt.Append(nil, namesIssued.Add(1)), Value: noise(random, 1, maxBytes)}
	}
}

// keyedRecord favours the low keys, and leaves the high ones alone for long enough that their tombstones expire.
func keyedRecord(random *rand.Rand) *kgo.Record {
	r := &kgo.Record{Key: fmt.Append(nil, random.IntN(1+random.IntN(soakKeys)))}
	if random.IntN(3) > 0 {
		r.Value = noise(random, 1, 1<<10)
	}
	return r
}

// feed writes to each partition of a topic in every step.
func (l *soakLoad) feed(w *witness, partitions []partition, next func(*rand.Rand) *kgo.Record) {
	client, topic := l.lasting(l.reach), partitions[0].topic
	l.repeat(topic, 60*time.Millisecond, func(random *rand.Rand) error {
		l.audited.RLock()
		defer l.audited.RUnlock()
		results := client.ProduceSync(l.t.Context(), oneForEach(partitions, random, next)...)
		for _, result := range results {
			if result.Err == nil {
				w.sawRecord(topic, result.Record)
			} else if l.t.Context().Err() == nil {
				l.t.Errorf("%s refused a record, though its writer retries for ever: %v", topic, result.Err)
			}
		}
		return results.FirstErr()
	})
}

func oneForEach(partitions []partition, random *rand.Rand, next func(*rand.Rand) *kgo.Record) (records []*kgo.Record) {
	for _, p := range partitions {
		r := next(random)
		r.Topic, r.Partition = p.topic, p.index
		records = append(records, r)
	}
	return records
}

// abortIn writes values and tombstones that must neither be seen, nor make compaction drop a key's last value.
func (l *soakLoad) abortIn(partitions []partition) func(*rand.Rand) error {
	return func(random *rand.Rand) error {
		l.audited.RLock()
		defer l.audited.RUnlock()
		ctx := l.t.Context()
		// An audit would read only as far as an open transaction, so each try ends what the last one left.
		for {
			client := l.client(kgo.TransactionalID("aborter"), kgo.TransactionTimeout(transactionTimeout), kgo.WithContext(ctx))
			err := client.BeginTransaction()
			if err == nil {
				err = client.ProduceSync(ctx, oneForEach(partitions, random, keyedRecord)...).FirstErr()
			}
			if err == nil {
				err = client.EndTransaction(ctx, kgo.TryAbort)
			}
			if client.Close(); err == nil || ctx.Err() != nil {
				return err
			}
			l.attempt("aborter")(err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// audit checks the witnesses' partitions, and then deletes the records of the lone ones.
func (l *soakLoad) audit() {
	t := l.t
	t.Helper()
	withinPatience(t, "the writers to pause", l.audited.Lock)
	defer l.audited.Unlock()
	conn, admin := harness.Dial(t, l.soak.Addr()), l.soak.admin(t)
	defer conn.Close()
	defer admin.Close()
	for _, kind := range rightlyGone {
		delete(l.mirrored.counts, kind) // since each check counts them all again
	}
	for _, p := range l.mirroredAt {
		l.mirrored.checkRecords(t, conn, p)
	}
	for _, p := range l.loneAt {
		if l.lone.checkRecords(t, conn, p); l.soak.random.IntN(4) == 0 {
			l.lone.forfeit[p] = l.lone.end(p)
			deleted, err := admin.DeleteRecords(t.Context(), commitAt(p, l.lone.forfeit[p]))
			harness.Must(t, errors.Join(err, deleted.Error()))
		}
	}
}

// stakedOn returns what gives up the records that only a disk has, once it has been retired.
func (l *soakLoad) stakedOn(d disk) (forfeit func()) {
	var staked []partition
	for _, p := range l.loneAt {
		if d.holds(p) {
			staked = append(staked, p)
		}
	}
	return func() {
		l.flows()
		conn := harness.Dial(l.t, l.soak.Addr())
		defer conn.Close()
		for _, p := range staked {
			l.lone.forfeit[p] = logStart(l.t, conn, p)
		}
	}
}

// addChurningGroup gives a group one member that stays, and others that come and go. Some of those say no goodbye.
func (l *soakLoad) addChurningGroup(name string, options ...kgo.Opt) {
	l.addGroup(name, options...)
	for range 2 {
		random := fork(l.soak.random)
		l.readers.Go(func() {
			for l.writing.Err() == nil {
				stay, leave := context.WithTimeout(l.writing, time.Duration(random.Int64N(int64(8*time.Second))))
				life := l.t.Context()
				if *soakLength > 0 && random.IntN(4) == 0 { // the group waits out its session, which a brief soak has no time for
					life = stay
				}
				l.read(stay, name, append([]kgo.Opt{kgo.WithContext(life)}, options...)...)
				leave()
				// The group must get its turns at being stable, however slowly it rebalances.
				select {
				case <-time.After(time.Duration(random.Int64N(int64(8 * time.Second)))):
				case <-l.writing.Done():
				}
			}
		})
	}
}

// createAndDelete has each topic written to, committed in and forwarded, so that all who know of it have to forget it.
func (l *soakLoad) createAndDelete() func(*rand.Rand) error {
	client := l.lasting(l.reach)
	admin, ctx := kadm.NewClient(client), l.t.Context()
	var live []string
	return func(random *rand.Rand) error {
		for len(live) > 2 {
			if _, err := admin.DeleteTopic(ctx, live[0]); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return err
			}
			client.PurgeTopicsFromClient(live[0])
			live = live[1:]
		}
		p := partition{topic: fmt.Sprint(briefPrefix, namesIssued.Add(1))}
		live = append(live, p.topic)
		if _, err := admin.CreateTopic(ctx, 1+random.Int32N(3), int16(1+random.IntN(3)), nil, p.topic); err != nil {
			return err
		}
		if err := client.ProduceSync(ctx, oneForEach([]partition{p}, random, uniqueRecord(64<<10))...).FirstErr(); err != nil {
			return err
		}
		return admin.CommitAllOffsets(ctx, p.topic, commitAt(p, 1))
	}
}

// drift connects, and vanishes at an awkward moment.
func (l *soakLoad) drift(random *rand.Rand) error {
	poll := fetchRequest(partition{topic: eventsTopic}, 0, 1<<20)
	poll.MinBytes, poll.MaxWaitMillis = 1<<30, int32(time.Hour.Milliseconds())
	starts := []struct {
		protocol string
		sent     []byte
	}{
		{harness.SASLSSL, nil},
		{harness.SASLSSL, []byte{22, 3, 1}}, // part of a TLS handshake
		{harness.Plaintext, append(binary.BigEndian.AppendUint32(nil, 1<<20), make([]byte, 100<<10)...)},
		{harness.Plaintext, harness.Frame(fetchRequest(partition{topic: eventsTopic}, 0, 1<<20), 1)},
		{harness.Plaintext, harness.Frame(poll, 1)},
	}
	begun := starts[random.IntN(len(starts))]
	conn, err := net.DialTimeout("tcp", l.soak.AddrOf(begun.protocol), clientTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if random.IntN(2) == 0 {
		defer reset(conn.(*net.TCPConn))
	}
	_, err = conn.Write(begun.sent)
	time.Sleep(time.Duration(random.Int64N(int64(50 * time.Millisecond))))
	return err
}

func (l *soakLoad) scrape(random *rand.Rand) error {
	paths := []string{"/metrics", "/metrics", "/readyz", "/api/overview", "/api/topics", "/api/groups", "/api/clients", "/api/uplinks"}
	_, err := l.soak.get(paths[random.IntN(len(paths))])
	return err
}

func (s *soak) get(path string) (string, error) {
	reply, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + s.web + path)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	var body strings.Builder
	if _, err = io.Copy(&body, reply.Body); err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, reply.Status)
	}
	return body.String(), err
}
