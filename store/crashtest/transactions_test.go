package crashtest

import (
	"encoding/binary"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store"
	"kedge/store/batch"
	"kedge/store/group"
	"kedge/store/log"
	"kedge/store/partition"
	"kedge/store/txn"
)

const (
	ledgerTopic      = "ledger"
	ledgerPartitions = 3
	tellerID         = "teller"
	tellerTimeout    = 10 * time.Second
)

// A teller writes each transaction's number to every partition, on whatever disks, and commits it as the group's offset.
type teller struct {
	*world
	last int64
	// fates has true for the transactions that must be seen, and false for those that may be. No other may.
	fates map[int64]bool
}

func TestTransactionsAreAtomicThroughCrashes(t *testing.T) {
	var committed int
	for seed := range uint64(*crashes/4/livesPerSeed + 1) {
		synctest.Test(t, func(t *testing.T) {
			tl := &teller{world: newWorld(t, seed), fates: make(map[int64]bool)}
			for life := range livesPerSeed {
				f := tl.drawFate(life == livesPerSeed-1)
				f.missingDir = ""
				tl.live(f, tl.work)
			}
			committed += len(tl.fates)
		})
	}
	if committed == 0 {
		t.Error("no transaction was committed")
	}
}

func (tl *teller) work() {
	if tl.store.Topic(ledgerTopic) == nil {
		want := store.NewTopic{Name: ledgerTopic, Partitions: ledgerPartitions, ReplicationFactor: pick[int16](tl.world, 1, 2)}
		want.Overrides = map[string]string{"durability": pick(tl.world, "sync", "cached")}
		if tl.excused("creating the topic", tl.store.CreateTopics([]store.NewTopic{want}, false)[0].Err) {
			return
		}
	}
	// Whatever was left open times out, and whatever was decided gets its markers.
	time.Sleep(2 * tellerTimeout)
	if !tl.audit() {
		return
	}
	producer, err := tl.store.Transactions().Init(tellerID, tellerTimeout, batch.Producer{ID: -1, Epoch: -1})
	newEpochs := tl.oneIn(2)
	var sequence int32
	for count := tl.random.IntN(12); !tl.excused("in a transaction", err) && count > 0; count-- {
		if err = tl.write(producer, sequence); err != nil {
			continue
		}
		commit := !tl.oneIn(3)
		if commit {
			tl.fates[tl.last] = false
		}
		if producer, err = tl.store.Transactions().End(tellerID, producer, commit, newEpochs); err == nil && commit {
			tl.fates[tl.last] = true
		}
		if sequence++; newEpochs {
			sequence = 0
		}
	}
}

type awaited chan error

func (a awaited) Settle(err error) func() {
	a <- err
	return nil
}

func (tl *teller) write(producer batch.Producer, sequence int32) error {
	tl.last++
	topic := tl.store.Topic(ledgerTopic)
	partitions := []txn.TopicPartition{{Topic: store.OffsetsTopic, Partition: tl.store.Groups().PartitionOf(groupID)}}
	for _, p := range topic.Partitions {
		partitions = append(partitions, txn.TopicPartition{Topic: ledgerTopic, Partition: p.Index})
	}
	if _, err := tl.store.Transactions().Add(tellerID, producer, partitions); err != nil {
		return err
	}
	for _, p := range topic.Partitions {
		b := batch.Build(nil, []batch.Record{{Key: binary.BigEndian.AppendUint64(nil, uint64(tl.last)), Value: make([]byte, pick(tl.world, 10, 40_000))}})
		b = tl.edit(b, func(header *kmsg.RecordBatch) { header.FirstSequence = sequence })
		b.MakeTransactional(producer)
		done := make(awaited, 1)
		if _, err := p.Produce(partition.Offer{Records: b}, done); err != nil {
			return err
		}
		if err := <-done; err != nil {
			return err
		}
	}
	// The number goes in the metadata, since an offset past the partition's end would be lowered.
	offset := group.Offset{Topic: ledgerTopic, TopicID: topic.ID, Metadata: string(rune(tl.last))}
	return tl.store.Groups().CommitInTransaction(group.Caller{Group: groupID, Generation: -1}, producer, []group.Offset{offset})[0]
}

func (tl *teller) audit() bool {
	counts := make(map[int64]int)
	var newest int64
	for _, p := range tl.store.Topic(ledgerTopic).Partitions {
		numbers, err := readCommitted(p)
		if tl.excused("reading", err) || tl.fate.struck.Load() {
			return false
		}
		for _, number := range numbers {
			counts[number], newest = counts[number]+1, max(newest, number)
		}
	}
	for number := int64(1); number <= tl.last; number++ {
		must, may := tl.fates[number]
		if count := counts[number]; count != 0 && (count != ledgerPartitions || !may) || count == 0 && must {
			tl.fatalf("transaction %d is seen %d times; asked to commit: %v, told committed: %v", number, count, may, must)
		}
		if delete(tl.fates, number); counts[number] > 0 {
			tl.fates[number] = true
		}
	}
	offsets, err := tl.store.Groups().Fetch(groupID, []group.TopicPartition{{Topic: ledgerTopic}})
	if tl.excused("fetching the offset", err) {
		return false
	}
	if newest > 0 && offsets[0].Metadata != string(rune(newest)) {
		tl.fatalf("the group has %+v, and the last transaction is %d", offsets[0], newest)
	}
	return true
}

func readCommitted(p *partition.Partition) (numbers []int64, err error) {
	skipping := make(map[int64]bool)
	// A partition that fails over while it is empty starts at its ceiling.
	for offset := p.Standing().Start; ; {
		records, err := p.Read(log.Query{Offset: offset, MaxBytes: 50_000, AtLeastOne: true}, true)
		batches, viewErr := batchesOf(records.Records)
		if err = errors.Join(err, viewErr); err == nil && records.LastStable != records.HighWatermark.Offset {
			err = errors.New("a transaction is still open")
		}
		if err != nil || len(batches) == 0 {
			return numbers, err
		}
		for _, b := range batches {
			for _, aborted := range records.Aborted {
				if aborted.ProducerID == b.ProducerID() && aborted.FirstOffset <= b.BaseOffset() && b.BaseOffset() <= aborted.LastOffset {
					skipping[b.BaseOffset()] = true
				}
			}
			if offset = b.NextOffset(); b.Control() || skipping[b.BaseOffset()] {
				continue
			}
			if err := b.EachRecord(func(r batch.Record) error {
				numbers = append(numbers, int64(binary.BigEndian.Uint64(r.Key)))
				return nil
			}); err != nil {
				return nil, err
			}
		}
	}
}
