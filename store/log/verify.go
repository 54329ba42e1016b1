package log

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"kedge/store/disk"
)

// Verdict is what Verify found in a copy.
type Verdict struct {
	Extent Extent
	// Torn has the ends of files that recovery cuts off, because they were never acknowledged as durable.
	Torn []Damage
	// Lost has the records that the copy should have, and cannot serve.
	Lost []Damage
	// BadIndexes are rebuilt when they are next used.
	BadIndexes []string
}

// Damage is a range of a segment's bytes, and the offsets that were there.
type Damage struct {
	Path           string
	Bytes, Offsets Range
}

// Verify recovers a copy as Open does, and then scrubs all of it. Recovery writes, so the disk must be on a file system
// that keeps changes to itself. progress is told of the bytes read.
func Verify(d *disk.Disk, options Options, from *disk.Recovery, progress func(bytes int64)) (v Verdict, err error) {
	before, err := segmentSizes(d, options.Name)
	if err != nil {
		return v, err
	}
	l, err := Open(d, options, from, math.MaxInt64)
	if err != nil {
		return v, err
	}
	defer l.Close()
	after, err := segmentSizes(d, options.Name)
	if err != nil {
		return v, err
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if after[path] < before[path] {
			v.Torn = append(v.Torn, Damage{Path: path, Bytes: Range{after[path], before[path]}})
		}
	}
	// Before the scrub, which rebuilds the index of a segment that it finds fault with.
	if v.BadIndexes, err = l.badIndexes(); err != nil {
		return v, err
	}
	if err := l.scrubAll(progress); err != nil {
		return v, err
	}
	v.Extent = l.Extent()
	for _, s := range l.segments {
		for _, g := range s.gaps {
			if offsets := (Range{max(g.from.offset, l.start), g.to.offset}); offsets.From < offsets.To {
				v.Lost = append(v.Lost, Damage{s.file.Path(), Range{g.from.position, g.to.position}, offsets})
			}
		}
	}
	return v, nil
}

// segmentSizes leaves out the segments that a compaction is just replacing.
func segmentSizes(d *disk.Disk, dir string) (map[string]int64, error) {
	names, err := d.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var swapped Range
	for _, name := range names {
		if base, ceiling, ok := parseSwapName(name); ok {
			swapped = Range{base, ceiling}
		}
	}
	sizes := make(map[string]int64)
	for _, name := range names {
		if base, ok := segmentBase(name); ok && (base < swapped.From || base >= swapped.To) {
			file := d.File(filepath.Join(dir, name))
			if sizes[file.Path()], err = file.Size(); err != nil {
				return nil, err
			}
		}
	}
	return sizes, nil
}

func (l *Log) scrubAll(progress func(bytes int64)) error {
	const longAgo = math.MaxInt64 / 2
	for _, s := range l.segments {
		s.scrubbedAt = -longAgo
	}
	for {
		bytes, err := l.Scrub(longAgo / 2)
		if bytes == 0 || err != nil {
			return err
		}
		progress(int64(bytes))
	}
}

func (l *Log) badIndexes() (paths []string, err error) {
	for _, s := range l.segments {
		var good int64
		if err := eachEntry(s.index.file, func(position int64, _ entry, intact bool) {
			if intact && position < entryPosition(s.index.saved) {
				good++
			}
		}); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if good < s.index.saved {
			paths = append(paths, s.index.file.Path())
		}
	}
	return paths, nil
}

func eachEntry(file *disk.File, visit func(position int64, e entry, intact bool)) error {
	size, err := file.Size()
	if err != nil {
		return err
	}
	data := make([]byte, min(size, entryPosition(maxSegmentSize/indexInterval+1)))
	if _, err := file.ReadAt(data, 0); err != nil {
		return err
	}
	for position := entryPosition(0); position < int64(len(data)); position += entrySize {
		var e entry
		intact := position+entrySize <= int64(len(data))
		if intact {
			e, intact = parseEntry(data[position:])
		}
		visit(position, e, intact)
	}
	return nil
}
