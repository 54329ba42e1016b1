package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"kedge/config"
	"kedge/io/vfs"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/log"
)

// Gravity says what a finding means for the records.
type Gravity int

// The gravities, in rising order.
const (
	// Note is no fault.
	Note Gravity = iota
	// Mendable is a fault that the broker puts right by itself.
	Mendable
	// Lost is records that the broker will not serve.
	Lost
)

// Finding is one thing that Verify has to say.
type Finding struct {
	Gravity Gravity
	Path    string
	What    string
}

// Progress may be read while Verify runs.
type Progress struct {
	Copies, CopiesDone, BytesDone atomic.Int64
}

// A verification is one run of Verify.
type verification struct {
	progress *Progress
	catalog  *catalog.Catalog
	disks    []*verifiedDisk
	findings []Finding
}

type verifiedDisk struct {
	*disk.Disk
	remains  *disk.Recovery
	found    *catalog.Found
	verdicts map[string]log.Verdict // by directory
}

// Verify reads all of a stopped broker's directories, and changes nothing. It rehearses the broker's own recovery in
// memory, so it calls torn, damaged or lost just what the broker would. After an error the findings are incomplete.
func Verify(dirs []string, progress *Progress) (_ []Finding, err error) {
	v := &verification{progress: progress}
	defer func() {
		for _, d := range v.disks {
			err = errors.Join(err, d.Close())
		}
	}()
	var found []*catalog.Found
	for _, dir := range dirs {
		if err := v.open(dir); err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
	}
	for _, d := range v.disks {
		if err := v.load(d); err != nil {
			return v.findings, err
		}
		found = append(found, d.found)
	}
	if v.catalog = catalog.Choose(found, disk.NewClock()); v.catalog.Sequence == 0 {
		v.findings = slices.DeleteFunc(v.findings, func(f Finding) bool { return f.Gravity == Mendable })
		for _, d := range v.disks {
			v.add(Lost, d.Path, "no copy of the catalog can be read; unless another disk has one, restore the catalog-* files from a backup")
		}
		return v.findings, nil
	}
	v.compareDisks()
	err = errors.Join(sideBySide(v.disks, v.readCopies)...)
	for _, name := range slices.Sorted(maps.Keys(v.catalog.Topics)) {
		for index, entry := range v.catalog.Topics[name].Partitions {
			v.judge(log.DirName(name, int32(index)), entry)
		}
	}
	return v.findings, err
}

func (v *verification) add(gravity Gravity, path, format string, args ...any) {
	v.findings = append(v.findings, Finding{gravity, path, fmt.Sprintf(format, args...)})
}

func (v *verification) open(dir string) error {
	d, err := disk.Open(dir, inspection(dir, true))
	switch {
	case errors.Is(err, vfs.ErrLocked):
		return errors.New("a broker is running on it; stop that first")
	case errors.Is(err, disk.ErrDamaged):
		v.add(Lost, dir, "the broker will not use this disk until its identity is restored from a backup: %v", err)
		return nil
	case err != nil:
		return err
	}
	twin := v.disk(d.Identity.Disk)
	v.disks = append(v.disks, &verifiedDisk{Disk: d, verdicts: make(map[string]log.Verdict)})
	if first := v.disks[0]; d.Identity.Cluster != first.Identity.Cluster {
		return fmt.Errorf("it and %s belong to different brokers", first.Path)
	}
	if twin != nil {
		return fmt.Errorf("it is the same disk as %s", twin.Path)
	}
	return nil
}

func (v *verification) disk(id disk.ID) *verifiedDisk {
	if i := slices.IndexFunc(v.disks, func(d *verifiedDisk) bool { return d.Identity.Disk == id }); i >= 0 {
		return v.disks[i]
	}
	return nil
}

func (v *verification) load(d *verifiedDisk) error {
	if path := d.CheckIdentity(); path != "" {
		v.add(Mendable, path, "damaged or missing; the broker writes it anew from its twin")
	}
	ledgers, err := d.CheckLedgers()
	if err != nil {
		return err
	}
	catalogs, err := catalog.Check(d.Disk)
	if err != nil {
		return err
	}
	if d.remains, err = d.Load(); err != nil {
		return err
	}
	d.Clock.Resume(d.remains.Age)
	if ledgers == nil && !d.remains.Complete {
		ledgers = []string{d.File("checkpoint.[01]").Path()}
	}
	for _, path := range ledgers {
		v.add(Mendable, path, "damaged or missing; the broker recovers from the segments, which after a power cut may lack the last records")
	}
	for _, path := range catalogs {
		v.add(Mendable, path, "this copy of the catalog is damaged or stale; the broker writes it anew from another")
	}
	d.found, err = catalog.Read(d.Disk, d.remains.Age)
	return err
}

// compareDisks holds the disks against the catalog's list of them.
func (v *verification) compareDisks() {
	for _, id := range slices.SortedFunc(maps.Keys(v.catalog.Disks), func(a, b disk.ID) int { return slices.Compare(a[:], b[:]) }) {
		switch entry, d := v.catalog.Disks[id], v.disk(id); {
		case d == nil && !entry.Retired:
			v.add(Note, entry.Path, "the disk %s, last seen here, was not checked", id)
		case d != nil && entry.Retired:
			v.add(Note, d.Path, "this disk was retired, and the broker will not use it")
		case d != nil && v.catalog.Forked(d.found):
			v.add(Lost, d.Path, "this disk ran apart from the others; the broker sets aside the records that it took meanwhile")
		}
	}
}

func (v *verification) readCopies(d *verifiedDisk) error {
	var copies []log.Options
	for name, topic := range v.catalog.Topics {
		// Recovery asks only whether it is compacted. The broker's own default is not on the disk.
		own, err := config.Default().TopicSettings(topic.Settings)
		if err != nil {
			return fmt.Errorf("the settings of topic %s: %w", name, err)
		}
		var settings atomic.Pointer[config.Topic]
		settings.Store(&own)
		for index, entry := range topic.Partitions {
			if c := entry.On(d.Identity.Disk); c != nil {
				key := disk.Key{Topic: topic.ID, Partition: int32(index), Generation: c.Generation}
				copies = append(copies, log.Options{Key: key, Name: log.DirName(name, key.Partition), Settings: &settings})
			}
		}
	}
	v.progress.Copies.Add(int64(len(copies)))
	for _, options := range copies {
		verdict, err := log.Verify(d.Disk, options, d.remains, func(bytes int64) { v.progress.BytesDone.Add(bytes) })
		if err != nil {
			return err
		}
		d.verdicts[options.Name] = verdict
		v.progress.CopiesDone.Add(1)
	}
	return nil
}

// judge turns the verdicts on a partition's copies into findings.
func (v *verification) judge(dir string, entry catalog.Partition) {
	for _, c := range entry.Copies {
		d := v.disk(c.Disk)
		if d == nil {
			continue
		}
		verdict := d.verdicts[dir]
		for _, torn := range verdict.Torn {
			v.add(Mendable, torn.Path, "bytes %d to %d were never acknowledged as durable; the broker cuts them off", torn.Bytes.From, torn.Bytes.To-1)
		}
		for _, path := range verdict.BadIndexes {
			v.add(Mendable, path, "the index is damaged or missing; the broker rebuilds it")
		}
		for _, lost := range verdict.Lost {
			if lost.Offsets.From >= c.Shared() {
				continue // it is copied afresh, and may be only a jump in its source's offsets
			}
			what := fmt.Sprintf("offsets %d to %d are missing at byte %d", lost.Offsets.From, lost.Offsets.To-1, lost.Bytes.From)
			if lost.Bytes.From < lost.Bytes.To {
				what = fmt.Sprintf("offsets %d to %d are damaged, in bytes %d to %d", lost.Offsets.From, lost.Offsets.To-1, lost.Bytes.From, lost.Bytes.To-1)
			}
			if healer := v.holderOf(dir, entry, lost.Offsets); healer != nil && c.Role != catalog.Away {
				v.add(Mendable, lost.Path, "%s; the broker restores them from %s", what, healer.Path)
			} else {
				v.add(Lost, lost.Path, "%s, and no copy that was checked has them", what)
			}
		}
	}
}

// holderOf returns a disk whose copy is in sync and has a range of offsets intact.
func (v *verification) holderOf(dir string, entry catalog.Partition, offsets log.Range) *verifiedDisk {
	for _, d := range v.disks {
		c, verdict := entry.On(d.Identity.Disk), d.verdicts[dir]
		overlaps := func(lost log.Damage) bool { return lost.Offsets.From < offsets.To && offsets.From < lost.Offsets.To }
		if c != nil && c.Role == catalog.InSync && verdict.Extent.End.Offset >= offsets.To && !slices.ContainsFunc(verdict.Lost, overlaps) {
			return d
		}
	}
	return nil
}
