package log

import (
	"bytes"
	"testing"

	"kedge/io/vfs"
	"kedge/store/batch"
)

func TestDamageToTheLastCheckpointDoesNotUndoASkip(t *testing.T) {
	r := newRig(t, 1<<20)
	r.fill(3, 10)
	check(r.SkipTo(100))
	check(r.disk.Checkpoint())
	r.fill(5, large)
	key := r.key
	r.kill()
	for _, half := range []string{"/d/checkpoint.0", "/d/checkpoint.1"} {
		if at := bytes.LastIndex(must(vfs.ReadFile(r.fs, half)), key.Topic[:]); at >= 0 {
			r.spoil(half, at)
		}
	}
	r.start()
	if got := r.readAt(Query{Offset: 100, MaxBytes: 1 << 20}); len(got) != 5 {
		t.Errorf("%d of the 5 batches after the skip are left", len(got))
	}
}

func TestRewindThatFailedIsDoneAgain(t *testing.T) {
	r := newRig(t, 1<<20)
	r.fill(3, 10)
	var chunk Chunk
	check(r.ReadChunk(&chunk, 0, r.Extent().End))
	// As Rewind leaves it when its second checkpoint fails.
	check(r.disk.Checkpoint())
	r.rewinding = true
	check(r.forgetFrom(0, false))

	check(r.Rewind(0))
	check(r.Absorb(&chunk))
	r.stop()
	r.start()
	r.expect("0-2")
}

// catchUp does what a partition does with a copy that is behind.
func (r *rig) catchUp(source *rig) {
	var chunk Chunk
	shared, end := r.Extent().End.Offset, source.Extent().End
	for offset := shared; offset < end.Offset; offset = chunk.Next() {
		check(source.ReadChunk(&chunk, offset, end))
		check(r.Absorb(&chunk))
	}
	must(r.Trim(source.Extent().Start))
	check(r.TakeOver(must(source.Handover(shared))))
	check(r.Join(end))
	check(r.disk.AwaitCommits())
}

func ending(commit bool) batch.Batch { return batch.Marker(batch.Producer{ID: 7}, commit, 1) }

func TestCopyLearnsOfAMarkerThatHasExpired(t *testing.T) {
	source, behind := newRig(t, 1<<20), newRig(t, 1<<20)
	for _, r := range []*rig{source, behind} {
		r.appendBatch(sentBy(keyed("a=1"), 7, 0, true))
	}
	source.appendBatch(ending(true))
	source.seal()
	source.put("b=1")
	must(source.Trim(2))
	behind.catchUp(source)
	if stable := behind.Stable(3); stable != 3 {
		t.Errorf("it is stable only up to %d", stable)
	}
}

// abortThenCommit writes two transactions, and returns where a bit of the first one's marker is.
func (r *rig) abortThenCommit() int {
	aborted := sentBy(keyed("bad=1"), 7, 0, true)
	r.appendBatch(aborted)
	r.appendBatch(ending(false))
	r.put("x=1")
	r.appendBatch(sentBy(keyed("good=1"), 7, 1, true))
	r.appendBatch(ending(true))
	r.seal()
	return len(aborted) + batch.HeaderSize + 4
}

func (r *rig) spoil(path string, at int) {
	r.edit(path, func(data []byte) []byte {
		data[at] ^= 0x40
		return data
	})
}

func TestDamagedMarkerChangesNoOutcome(t *testing.T) {
	source, copied := newRig(t, 1<<20), newRig(t, 1<<20)
	marker := source.abortThenCommit()
	source.stop()
	source.spoil(firstSegment(segmentSuffix), marker)
	source.start()
	copied.catchUp(source)
	for _, r := range []*rig{source, copied} {
		r.holds("2:x=1 3:good=1 4:|")
	}
}

func TestTransactionsAreRetracedAfterTheLastHealing(t *testing.T) {
	damaged, donor := newRig(t, 1<<20), newRig(t, 1<<20)
	var marker int
	for _, r := range []*rig{damaged, donor} {
		marker = r.abortThenCommit()
		r.put("y=1")
		r.put("z=1")
		r.seal()
	}
	damaged.stop()
	damaged.spoil(firstSegment(segmentSuffix), marker)
	damaged.spoil("/d/t-0/00000000000000000005.log", batch.HeaderSize+4)
	damaged.loseCheckpoint()
	damaged.start()
	damaged.healFrom(donor)
	damaged.holds("1:| 2:x=1 3:good=1 4:| 5:y=1 6:z=1")
}

func TestTransactionsAreRetracedThoughTheLogWasCutSinceItsHealing(t *testing.T) {
	damaged, donor := newRig(t, 1<<20), newRig(t, 1<<20)
	var marker int
	for _, r := range []*rig{damaged, donor} {
		marker = r.abortThenCommit()
		r.put("y=1")
	}
	damaged.stop()
	damaged.spoil(firstSegment(segmentSuffix), marker)
	damaged.loseCheckpoint()
	damaged.start()
	must(damaged.Heal(Donors{Copies: []*Log{donor.Log}, UpTo: donor.Extent().End}, unpaced))
	check(damaged.Rewind(5))
	damaged.catchUp(donor)
	damaged.healFrom(donor)
	damaged.holds("1:| 2:x=1 3:good=1 4:| 5:y=1")
}
