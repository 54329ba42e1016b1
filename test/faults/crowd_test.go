package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

const (
	// Idempotent writers fill the first topic and transactions the second. The third is a copy of the first, made exactly once.
	eventsTopic, ledgerTopic, copiesTopic = "events", "ledger", "copies"
	loadPartitions                        = 3

	transactionTimeout = 5 * time.Second
	// maxUnanswered records are outstanding for each writer, which bounds what an outage piles up.
	maxUnanswered = 500
	// bookmarkGroups take turns, so that the broker has no more to remember after the first minute.
	bookmarkGroups = 250
)

var loadTopics = []string{eventsTopic, ledgerTopic, copiesTopic}

// A crowd is a light but varied set of clients, which put all that they do and are told in a history.
type crowd struct {
	*history
	reach
	t *testing.T
	// diagnose says what is wrong with the brokers.
	diagnose func() error
	// steps are what flows waits for.
	steps []string

	// Writers finish what they have begun when writing ends, and readers go on until reading does.
	writing, reading         context.Context
	stopWriting, stopReading context.CancelFunc
	writers, readers         sync.WaitGroup

	progress sync.Mutex        // guards the two below
	waiting  map[string]bool   // the workers that have had no success since flows began
	trouble  map[string]string // each worker's last error
}

// startCrowd makes those of its topics that are missing.
func startCrowd(t *testing.T, to reach, random *rand.Rand, diagnose func() error) *crowd {
	t.Helper()
	l := &crowd{history: newHistory(), reach: to, t: t, diagnose: diagnose, waiting: map[string]bool{}, trouble: map[string]string{}}
	harness.Eventually(t, "the topics", func() bool {
		made, err := to.admin(t).CreateTopics(t.Context(), loadPartitions, 3, nil, loadTopics...)
		return err == nil && !slices.ContainsFunc(made.Sorted(), func(r kadm.CreateTopicResponse) bool {
			return r.Err != nil && !errors.Is(r.Err, kerr.TopicAlreadyExists)
		})
	})
	l.writing, l.stopWriting = context.WithCancel(t.Context())
	l.reading, l.stopReading = context.WithCancel(t.Context())
	t.Cleanup(func() { l.writers.Wait(); l.readers.Wait() })
	for i := range 2 {
		forEvents, forLedger := fork(random), fork(random)
		l.writers.Go(func() { l.write(fmt.Sprint("writer", i), forEvents) })
		l.writers.Go(func() { l.transact(fmt.Sprint("teller", i), forLedger) })
		l.steps = append(l.steps, fmt.Sprint("teller", i))
		for p := range loadPartitions {
			l.steps = append(l.steps, fmt.Sprint("writer", i, "-", p))
		}
	}
	l.enlist(&l.writers, "bookmarker", l.bookmark)
	l.enlist(&l.readers, "copier", l.copy)
	return l
}

// fork gives a worker a generator of its own, so that a seed fixes what it does.
func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

// enlist starts one of the writers or readers, whose successes flows then waits for.
func (l *crowd) enlist(among *sync.WaitGroup, worker string, work func()) {
	l.steps = append(l.steps, worker)
	among.Go(work)
}

// attempt is called as a worker begins a step, and returns what takes the outcome.
func (l *crowd) attempt(worker string) (ended func(error)) {
	l.progress.Lock()
	defer l.progress.Unlock()
	waiting := l.waiting // a step that was begun before flows proves nothing to it
	return func(err error) {
		l.progress.Lock()
		defer l.progress.Unlock()
		if err != nil {
			l.trouble[worker] = time.Now().Format("15:04:05 ") + err.Error()
		} else {
			delete(waiting, worker)
		}
	}
}

// flows waits until every worker but the excused has done a whole step, and each writer one on every partition.
func (l *crowd) flows(excused ...string) {
	l.t.Helper()
	waiting := map[string]bool{}
	for _, step := range l.steps {
		if !slices.Contains(excused, step) {
			waiting[step] = true
		}
	}
	l.progress.Lock()
	l.waiting = waiting
	l.progress.Unlock()
	began := time.Now()
	var slowest []string
	for deadline := began.Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		l.progress.Lock()
		stuck, trouble := slices.Sorted(maps.Keys(waiting)), fmt.Sprint(l.trouble)
		l.progress.Unlock()
		if len(stuck) == 0 {
			if took := time.Since(began); took > transactionTimeout {
				l.t.Logf("%v took %v to get on", slowest, took.Round(time.Second))
			}
			return
		} else if slowest = stuck; time.Now().After(deadline) {
			_ = pprof.Lookup("goroutine").WriteTo(l.clientLog, 1) // the failure matters more
			l.t.Fatalf("%v got nowhere in %v; the last errors were %s\nand the broker says: %v", stuck, harness.Patience, trouble, l.diagnose())
		}
	}
}

// rest reports whether there is more to write.
func (l *crowd) rest(length time.Duration) bool {
	time.Sleep(length)
	return l.writing.Err() == nil
}

// payload is now and then too large for the commit journal.
func payload(random *rand.Rand) []byte {
	if random.IntN(300) == 0 {
		return noise(random, 64<<10, 128<<10)
	}
	return noise(random, 1, 200)
}

// write keeps several batches in flight, so that a retry can overtake or repeat one.
func (l *crowd) write(name string, random *rand.Rand) {
	client := l.client(kgo.MaxBufferedRecords(maxUnanswered))
	defer client.Close()
	for l.rest(25 * time.Millisecond) {
		r := l.sending(name, nil, partition{eventsTopic, random.Int32N(loadPartitions)}, payload(random))
		ended := l.attempt(fmt.Sprint(name, "-", r.Partition))
		client.Produce(l.t.Context(), r, func(r *kgo.Record, err error) {
			l.answered(r, err)
			ended(err)
		})
	}
	_ = client.Flush(l.t.Context()) // the history has what was not answered
}

// transact commits most transactions, aborts some, and walks away from a few. After an error it starts again as a new
// producer, as an application would.
func (l *crowd) transact(name string, random *rand.Rand) {
	for id := 0; l.writing.Err() == nil; {
		client := l.client(kgo.TransactionalID(fmt.Sprint(name, "-", id)), kgo.TransactionTimeout(transactionTimeout))
		for again := true; again && l.rest(60*time.Millisecond); {
			ended, tx := l.attempt(name), l.begin()
			var records []*kgo.Record
			for range 1 + random.IntN(5) {
				records = append(records, l.sending(name, tx, partition{ledgerTopic, random.Int32N(loadPartitions)}, payload(random)))
			}
			err := client.BeginTransaction()
			if err == nil {
				for _, result := range client.ProduceSync(l.t.Context(), records...) {
					l.answered(result.Record, result.Err)
					err = errors.Join(err, result.Err)
				}
			}
			switch luck := random.IntN(100); {
			case err != nil:
			case luck == 0: // only its timeout can end it
				id, again = id+1, false
			case luck < 3: // the next producer's start does
				again = false
			case luck < 25:
				err = client.EndTransaction(l.t.Context(), kgo.TryAbort)
			default:
				l.decide(tx, inDoubt)
				if err = client.EndTransaction(l.t.Context(), kgo.TryCommit); err == nil {
					l.decide(tx, kept)
					ended(nil)
				}
			}
			if err != nil {
				ended(err)
				again = false
			}
		}
		client.Close()
	}
}

// bookmark commits in each of many groups, and looks at the last commit first, so that none can hide the loss of another.
func (l *crowd) bookmark() {
	admin := kadm.NewClient(l.client())
	defer admin.Close()
	acknowledged := map[string]int64{}
	for n := int64(1); l.rest(200 * time.Millisecond); n++ {
		ended, name := l.attempt("bookmarker"), fmt.Sprint("bookmark-", n%bookmarkGroups)
		if last, again := acknowledged[name]; again {
			offsets, err := admin.FetchOffsets(l.t.Context(), name)
			if err = errors.Join(err, offsets.Error()); err != nil {
				ended(err)
				continue
			} else if got := offsets[eventsTopic][0].At; got < last {
				l.t.Errorf("%s committed %d, and has %d", name, last, got)
			}
		}
		err := admin.CommitAllOffsets(l.t.Context(), name, commitAt(partition{topic: eventsTopic}, n))
		if ended(err); err == nil {
			acknowledged[name] = n
			l.bookmarked(name, n)
		}
	}
}

func groupOptions(name string, topics ...string) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(name), kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit(),
	}
}

// poll takes what has come during a rest, and notes any sign that the log was cut under the reader.
func (l *crowd) poll(ctx context.Context, worker string, fetch func(context.Context) kgo.Fetches) []*kgo.Record {
	time.Sleep(100 * time.Millisecond)
	fetches := fetch(ctx)
	fetches.EachError(func(_ string, _ int32, err error) {
		if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
			l.t.Errorf("%s: %v", worker, err)
		}
		l.attempt(worker)(err)
	})
	return fetches.Records()
}

// addGroup has a group read the events and the ledger, with one member that stays.
func (l *crowd) addGroup(name string, options ...kgo.Opt) {
	l.expectReader(name)
	l.enlist(&l.readers, name, func() { l.read(l.reading, name, options...) })
}

// read is a member of a group, which commits what it has been shown, until stay ends.
func (l *crowd) read(stay context.Context, name string, options ...kgo.Opt) {
	client := l.client(append(groupOptions(name, eventsTopic, ledgerTopic), options...)...)
	defer client.Close()
	for stay.Err() == nil {
		if records := l.poll(stay, name, client.PollFetches); len(records) > 0 {
			l.showed(name, records)
			l.attempt(name)(client.CommitRecords(stay, records...))
		}
	}
}

// copy commits its offsets in the transaction that has its output.
func (l *crowd) copy() {
	options := append(groupOptions("copiers", eventsTopic), kgo.TransactionalID("copier"), kgo.TransactionTimeout(transactionTimeout))
	for l.reading.Err() == nil {
		session, err := kgo.NewGroupTransactSession(l.clientOptions(options...)...)
		if err != nil {
			panic(err) // only options can be wrong
		}
		// Whatever the last session left open is ended first, so that the offsets can be read.
		_, _, err = session.Client().ProducerID(l.reading)
		for err == nil && l.reading.Err() == nil {
			if records := l.poll(l.reading, "copier", session.PollFetches); len(records) > 0 {
				err = l.copyOnce(session, records)
			}
		}
		session.Close()
	}
}

func (l *crowd) copyOnce(session *kgo.GroupTransactSession, records []*kgo.Record) (err error) {
	ended := l.attempt("copier")
	defer func() { ended(err) }()
	var copies []*kgo.Record
	for _, r := range records {
		copies = append(copies, &kgo.Record{Topic: copiesTopic, Partition: r.Partition, Key: r.Key})
	}
	if err := session.Begin(); err != nil {
		return err
	}
	if err := session.ProduceSync(l.reading, copies...).FirstErr(); err != nil {
		return err
	}
	if done, err := session.End(l.reading, kgo.TryCommit); !done {
		return errors.Join(errors.New("the transaction was aborted"), err)
	}
	l.copied(records)
	return nil
}

// withinPatience ends the test if a call does not return.
func withinPatience(t *testing.T, what string, call func()) {
	t.Helper()
	returned := make(chan struct{})
	go func() { call(); close(returned) }()
	select {
	case <-returned:
	case <-time.After(harness.Patience):
		t.Fatalf("waited %v for %s", harness.Patience, what)
	}
}

// finish stops the writers, and then the readers once those have had everything that must be there.
func (l *crowd) finish() *history {
	l.t.Helper()
	l.stopWriting()
	withinPatience(l.t, "the writers to be answered", l.writers.Wait)
	// If they never do, the checker says what they lack.
	for deadline := time.Now().Add(harness.Patience); !l.delivered() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	l.stopReading()
	l.readers.Wait()
	return l.history
}
