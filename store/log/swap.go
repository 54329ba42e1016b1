package log

import (
	"errors"
	"path/filepath"
	"slices"

	"kedge/store/disk"
)

// Sealed segments are replaced in these steps, each durable before the next:
//
//  1. A checkpoint, so that the journal cannot write to them again, and whatever supersedes their records is on disk.
//  2. The replacement is written as FIRST.cleaned.
//  3. The empty file FIRST-END.swap is made. From here on, recovery finishes the swap.
//  4. FIRST.cleaned becomes FIRST.log, and the other segments below END are deleted.
//  5. A checkpoint records the new segment.
//  6. FIRST-END.swap is deleted. Until then no other swap begins, and the log is not rewound.
const (
	draftSuffix = ".cleaned"
	swapSuffix  = ".swap"

	// slowUnlink is the size from which freeing a file's blocks would be felt by the appends that wait.
	slowUnlink = 4 << 20
)

var errSwapping = errors.New("the last rewrite of a segment is not finished")

func draftName(base int64) string { return baseName(base) + draftSuffix }

func swapName(base, ceiling int64) string {
	return baseName(base) + "-" + baseName(ceiling) + swapSuffix
}

func (l *Log) fileNamed(name string) *disk.File { return l.disk.File(filepath.Join(l.name, name)) }

// replace puts what fill writes in the place of some neighbouring sealed segments, unless they change meanwhile.
func (l *Log) replace(sources []view, rewinds int, pace Pace, fill func(*draft) error) error {
	if err := l.disk.AwaitCommits(); err != nil {
		return err
	}
	if err := l.disk.Checkpoint(); err != nil {
		return err
	}
	d := &draft{log: l, pace: pace, out: l.fileNamed(draftName(sources[0].base))}
	defer l.discard(d)
	if err := l.begin(d, sources); err != nil {
		return err
	}
	if err := fill(d); err != nil {
		return err
	}
	if err := d.flush(); err != nil {
		return err
	}
	d.out.Drain()
	if err := l.disk.Sync(d.out); err != nil {
		return err
	}
	for _, s := range sources {
		// A file's blocks are freed when its last handle goes, which this puts off until the locks are released.
		if s.size < slowUnlink {
			continue
		}
		if handle, err := s.file.Open(); err == nil && handle != nil {
			defer handle.Release()
		}
	}
	if err := l.swap(d, sources, rewinds); err != nil {
		return err
	}
	l.disk.CheckpointSoon()
	return nil
}

func (l *Log) begin(d *draft, sources []view) error {
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	if l.swapped != nil {
		return errSwapping
	}
	// The last swap's file must not come back after a crash, and vouch for this draft.
	if err := l.syncDir(); err != nil {
		return err
	}
	d.successor = successor{segment: l.newSegment(sources[0].base), ceiling: sources[len(sources)-1].ceiling}
	l.draft = d.out
	if err := l.insistIfEssential(func() error { return l.create(d.out) }); err != nil {
		return err
	}
	return d.out.Truncate(0) // an earlier one may not have been deleted
}

// discard deletes a draft, unless it has been swapped in. One that cannot be deleted now is at the next start.
func (l *Log) discard(d *draft) {
	if d.segment == nil {
		return
	}
	l.account(d.segment, 0)
	// The lock keeps the directory from being deleted, and made again for another topic, under us.
	if l.lockWriting() != nil {
		return
	}
	defer l.writing.Unlock()
	l.draft = nil
	if err := d.out.Remove(); err != nil {
		l.logger.Warn("cannot delete an unfinished rewrite of a segment", "error", err)
	}
}

func (l *Log) swap(d *draft, sources []view, rewinds int) error {
	l.reshaping.Lock()
	defer l.reshaping.Unlock()
	if err := l.lockWriting(); err != nil {
		return err
	}
	defer l.writing.Unlock()
	first := slices.Index(l.segments, sources[0].live)
	if first < 0 || l.progress.rewinds != rewinds || slices.ContainsFunc(sources, func(v view) bool { return v.live.rebuilds != v.rebuilds }) {
		return errOvertaken
	}

	if err := l.disk.Sync(l.dir); err != nil {
		return err
	}
	swapped := l.fileNamed(swapName(d.base, d.ceiling))
	if err := l.insistIfEssential(func() error { return l.create(swapped) }); err != nil {
		// The draft may be deleted only once that file is surely not there.
		return errors.Join(err, l.orFail(swapped.Remove()), l.syncDir())
	}
	if err := l.syncDir(); err != nil {
		return err
	}
	// Readers who find a file forgotten try again behind the write lock.
	old := sources[0].live
	err := errors.Join(l.disk.Insist(func() error { return old.file.ReplaceWith(d.out) }), l.disk.Insist(old.index.file.Remove))
	l.account(old, 0)
	for _, merged := range sources[1:] {
		if err == nil {
			err = l.remove(merged.live)
		}
	}
	if err != nil {
		return l.orFail(err)
	}
	l.dirChanged()
	l.markChanged()
	l.draft, l.swapped = nil, swapped
	l.mu.Lock()
	defer l.mu.Unlock()
	l.install(&d.successor, first, first+len(sources))
	l.progress.retrace = l.progress.retrace || d.retrace
	if d.healed {
		l.progress.cleanTo = min(l.progress.cleanTo, d.base)
	}
	d.segment = nil
	return nil
}

// orFail takes the disk offline after an error that only recovery can sort out.
func (l *Log) orFail(err error) error {
	if err != nil {
		return l.disk.Fail(err)
	}
	return nil
}

func (l *Log) syncDir() error {
	l.dir.Touch()
	return l.disk.Sync(l.dir)
}

// install puts a successor in the place of the segments from i up to j. It needs both locks.
func (l *Log) install(s *successor, i, j int) {
	s.placeLost(s.ceiling)
	s.origin, s.rewritten = l.segments[i].origin, true
	s.firstAt, s.lastAt = l.segments[i].firstAt, 0
	for _, old := range l.segments[i:j] {
		s.lastAt = max(s.lastAt, old.lastAt)
	}
	l.segments, l.hints = slices.Concat(l.segments[:i], []*segment{s.segment}, l.segments[j:]), hints{}

	// Told of a transaction with no marker, a consumer would take the producer's later ones for aborted too.
	l.transactions.aborted = slices.DeleteFunc(slices.Clone(l.transactions.aborted), func(a Aborted) bool {
		_, marked := slices.BinarySearch(s.aborts, a.LastOffset)
		lost := slices.ContainsFunc(s.gaps, func(g gap) bool { return g.from.offset <= a.LastOffset && a.LastOffset < g.to.offset })
		return a.LastOffset >= s.base && a.LastOffset < s.ceiling && !marked && !lost
	})
}

// endSwap deletes a swap's file, once a checkpoint has recorded its segment.
func (l *Log) endSwap(swapped *disk.File) {
	if swapped == nil || l.lockWriting() != nil {
		return
	}
	defer l.writing.Unlock()
	if l.swapped != swapped {
		return
	}
	defer l.dirChanged()
	if err := l.disk.Insist(swapped.Remove); err != nil {
		l.logger.Warn("cannot delete the record of a finished rewrite", "error", err)
		l.markChanged()
		return
	}
	l.swapped = nil
}
