package disk

import (
	"sync"
	"time"

	"kedge/io/latency"
)

const (
	// MaxJournalled is the largest append that is copied into the journal. A larger one syncs its own segment, so that
	// bulk data is written once.
	MaxJournalled = 32 << 10
	// maxRoundRedo bounds the bytes that one round copies. Past it the disk is busy with bulk data in small pieces.
	maxRoundRedo = minJournalSize / 2
	// notesReserve is the end of the journal that is kept for notes of durable offsets.
	notesReserve = 64 << 10
)

// Point is a boundary between two batches of a log.
type Point struct {
	Offset int64
	Bytes  int64 // how many bytes come before it, from an origin of the log's choosing
}

// Wakes gathers what is to be done once a whole round is settled, so that a connection with several appends in it can
// answer them together. None of it may block.
type Wakes []func()

// Run calls the functions and empties the list.
func (w *Wakes) Run() {
	for _, wake := range *w {
		wake()
	}
	clear(*w)
	*w = (*w)[:0]
}

// Commit asks that a copy be made durable up to a point. A copy submits its commits in order, and each covers all its
// bytes since the last, so durability advances over an unbroken prefix.
type Commit struct {
	Key   Key
	Point Point
	// Reached is called once everything before the point is durable, and never if the disk fails first. It must not block.
	Reached func(Point, *Wakes)
}

// round is all that was submitted while the round before it was syncing.
type round struct {
	commits []Commit
	entries []byte
	files   []*File
	direct  []Commit // those that no journal entry vouches for
	wakes   Wakes
}

type committer struct {
	mu       sync.Mutex // guards the fields down to wake; never held during I/O
	open     *round
	number   uint64
	redoRoom int // how many bytes of entries a round may hold
	awaited  int // the size of the open round that gather waits for
	// accepting is true from Start to Close.
	accepting bool

	wake chan struct{}
	took latency.Histogram

	writing sync.Mutex // held while the journal's current half is in use
	journal *Ledger
	notes   map[Key]int64 // durable offsets reached by direct syncs, for the next round to record
}

func (c *committer) init() {
	c.open, c.number = new(round), 1
	c.wake = make(chan struct{}, 1)
	c.notes = make(map[Key]int64)
}

func (c *committer) start(d *Disk) {
	c.measureRoom()
	c.accepting = true
	d.workers.Go(d.commitLoop)
}

// close lets the loop end once it has run what was submitted, and reports whether it was started.
func (c *committer) close() (started bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	started, c.accepting = c.accepting, false
	close(c.wake)
	return started
}

// Journal submits a commit whose bytes the journal will hold, so that the copy may write them to the segment at
// leisure. It returns false, having done nothing, if the journal has no room or the disk is closing.
func (d *Disk) Journal(commit Commit, redo Redo) bool {
	c := &d.commits
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.accepting || len(c.open.entries)+redoHeaderSize+len(redo.Data) > c.redoRoom {
		return false
	}
	c.open.entries = appendRedo(c.open.entries, commit.Key, redo)
	c.add(commit)
	return true
}

// Submit submits a commit that is durable once files are synced and all earlier commits are.
func (d *Disk) Submit(commit Commit, files []*File) error {
	c := &d.commits
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.accepting {
		return ErrOffline
	}
	for _, f := range files {
		if f.listedIn != c.number {
			f.listedIn = c.number
			c.open.files = append(c.open.files, f)
		}
	}
	if len(files) > 0 {
		c.open.direct = append(c.open.direct, commit)
	}
	c.add(commit)
	return nil
}

// AwaitCommits returns once every commit submitted so far has been reached.
func (d *Disk) AwaitCommits() error {
	// Rounds end in order, so a commit that asks for nothing ends after those before it.
	done := make(chan struct{})
	if err := d.Submit(Commit{Reached: func(Point, *Wakes) { close(done) }}, nil); err != nil {
		return err
	}
	select {
	case <-done:
	case <-d.failed:
	}
	return d.Err()
}

// SyncTimes says how long the rounds have taken to become durable, since the disk was opened.
func (d *Disk) SyncTimes() latency.Snapshot { return d.commits.took.Snapshot() }

func (c *committer) add(commit Commit) {
	if c.open.commits = append(c.open.commits, commit); len(c.open.commits) == 1 || len(c.open.commits) == c.awaited {
		nudge(c.wake)
	}
}

// swap closes the open round and opens spare, unless the open one is empty.
func (c *committer) swap(spare *round) *round {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open.commits) == 0 {
		return nil
	}
	closed := c.open
	c.open = spare
	c.number++
	return closed
}

func (d *Disk) commitLoop() {
	c := &d.commits
	spare := new(round)
	for range c.wake {
		for r := c.swap(spare); r != nil; r = c.swap(spare) {
			took, err := d.persist(r)
			awaited := c.awaitedAfter(r, took)
			r.finish(err)
			c.gather(awaited, took)
			spare = r
		}
		d.jotNotes()
	}
}

// persist makes a round durable: its journal record and its segments, side by side.
func (d *Disk) persist(r *round) (took time.Duration, _ error) {
	c := &d.commits
	c.writing.Lock()
	defer c.writing.Unlock()

	if int64(len(r.entries)+len(c.notes)*durableEntrySize) <= c.journal.room() {
		r.entries = c.appendNotes(r.entries)
	}
	clear(c.notes)

	began := time.Now()
	// Each failure here takes the disk offline, so one look at the end sees them all.
	switch {
	case len(r.entries) == 0:
		_ = d.Sync(r.files...)
	case len(r.files) == 0:
		_ = c.journal.Append(r.entries)
	default:
		var journal sync.WaitGroup
		journal.Go(func() { _ = c.journal.Append(r.entries) })
		_ = d.Sync(r.files...)
		journal.Wait()
	}
	if took = time.Since(began); len(r.entries) > 0 || len(r.files) > 0 {
		c.took.Observe(took)
	}
	if err := d.Err(); err != nil {
		return took, err
	}
	for _, commit := range r.direct {
		c.notes[commit.Key] = commit.Point.Offset
	}
	if c.measureRoom() {
		d.checkpoints.journalFilling()
	}
	return took, nil
}

func (c *committer) appendNotes(dst []byte) []byte {
	for key, offset := range c.notes {
		dst = appendDurable(dst, key, offset)
	}
	return dst
}

// jotNotes records the last round's direct syncs when no round follows to do it. That is not worth a sync of its own:
// the notes only tell damage from a torn tail.
func (d *Disk) jotNotes() {
	c := &d.commits
	c.writing.Lock()
	defer c.writing.Unlock()
	if len(c.notes) > 0 && int64(len(c.notes)*durableEntrySize) <= c.journal.room() {
		_ = c.journal.jot(c.appendNotes(nil)) // the disk keeps the error
	}
}

// measureRoom sets what a round may hold, and reports whether the journal's half is more than half used. Two rounds
// can be admitted on one measurement, the one being written and the open one.
func (c *committer) measureRoom() (filling bool) {
	room := c.journal.room()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redoRoom = int(min(maxRoundRedo, (room-notesReserve)/3))
	return room < c.journal.position
}

func (r *round) finish(err error) {
	if err == nil {
		for _, commit := range r.commits {
			commit.Reached(commit.Point, &r.wakes)
		}
		r.wakes.Run()
	}
	clear(r.commits)
	clear(r.files)
	clear(r.direct)
	*r = round{commits: r.commits[:0], entries: r.entries[:0], files: r.files[:0], direct: r.direct[:0], wakes: r.wakes}
}
