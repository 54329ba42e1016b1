package store_test

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// begin opens a transaction with one record, and returns that record's key. It stands in for the coordinator.
func (r *rig) begin(name partition.Name, producer batch.Producer) (key string, err error) {
	const sequenceAt = 53
	key = r.newKey()
	b := batch.Build(nil, []batch.Record{{Key: []byte(key)}})
	binary.BigEndian.PutUint32(b[sequenceAt:], 0)
	b.MakeTransactional(producer)
	partition.Lease{Partition: r.partition(name)}.Enrol(producer, partition.Serial{})
	_, err = r.send(name, b, key)
	return key, err
}

func (r *rig) end(name partition.Name, producer batch.Producer, commit bool) error {
	return partition.Lease{Partition: r.partition(name)}.Mark(producer, commit, partition.Serial{}).Wait()
}

// consume reads a partition from its start as a client does. It returns the keys that it was shown, and those that it
// was told to wait for, after each of which it seeks to the next that was acknowledged.
func (r *rig) consume(name partition.Name, committed bool) (shown, awaited map[string]bool) {
	r.t.Helper()
	shown, awaited = make(map[string]bool), make(map[string]bool)
	bounds, _ := r.partition(name).Bounds() // if it is offline, so say the reads
	position := bounds.Start
	for _, offset := range slices.Sorted(maps.Keys(r.told[name])) {
		for position <= offset {
			records, err := r.partition(name).Read(log.Query{Offset: position, MaxBytes: 1 << 10, AtLeastOne: true}, committed)
			if errors.Is(err, disk.ErrOffline) || err == nil && records.Length == 0 && committed && position >= records.LastStable {
				awaited[r.told[name][offset]], position = true, offset+1
				break
			}
			if r.must(err); records.Next <= position {
				r.t.Fatalf("a consumer of %s is stuck at offset %d", name.Dir(), position)
			}
			r.show(records, shown)
			position = records.Next
		}
	}
	return shown, awaited
}

// show leaves out a producer's batches from where it is said to have aborted until its marker.
func (r *rig) show(records partition.Records, shown map[string]bool) {
	aborting := make(map[int64]bool)
	for rest := batch.Batch(records.Buffer); len(rest) > 0; rest = rest[rest.Size():] {
		b := rest[:rest.Size()]
		records.Aborted = slices.DeleteFunc(records.Aborted, func(a log.Aborted) bool {
			aborting[a.ProducerID] = aborting[a.ProducerID] || a.FirstOffset <= b.LastOffset()
			return a.FirstOffset <= b.LastOffset()
		})
		if b.Aborts() {
			delete(aborting, b.ProducerID())
		} else if !b.Control() && !aborting[b.ProducerID()] {
			r.must(b.EachRecord(func(record batch.Record) error {
				shown[string(record.Key)] = true
				return nil
			}))
		}
	}
}
