package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/store/partition"
)

// Missing is the Problem of a disk that is not where it was last seen.
const Missing = "missing"

// DiskStatus is one disk, as an operator is shown it.
type DiskStatus struct {
	ID disk.ID // zero for a directory that holds none of the broker's disks
	catalog.Disk
	// Online is nil unless the disk works, and otherwise Problem says why.
	Online  *disk.Disk
	Problem string
	// Rest is for how much longer a disk that keeps failing is left out, even if it works.
	Rest    time.Duration
	Hazards []string
	Usage   disk.Usage
	Copies  []CopyStatus
}

// CopyStatus is one copy of a partition.
type CopyStatus struct {
	partition.Name
	catalog.Copy
	// Wanted is its topic's replication factor.
	Wanted int
	// Sole says that the copy has records that no other disk does.
	Sole bool
	// These are known only while its disk is online.
	Bytes int64
	Lag   int64 // in offsets, behind the partition's high watermark
}

// Disks describes every disk that is not retired, and every configured directory that holds none, by path. It can
// wait for as long as disk.hang.ms.
func (s *Store) Disks() []DiskStatus {
	s.changing.Lock()
	defer s.changing.Unlock()
	places := s.copyPlaces()

	var disks []DiskStatus
	unexplained := maps.Clone(places)
	for id, entry := range s.catalog.Disks {
		if entry.Retired {
			continue
		}
		delete(unexplained, entry.Path)
		pl := places[entry.Path]
		status := DiskStatus{ID: id, Disk: entry, Problem: pl.complaint, Copies: s.copiesOn(id)}
		if status.Problem == "" || status.Problem == disk.ErrBlank.Error() {
			status.Problem = Missing
		}
		if m, usage := s.online(id), s.online(id).usage(); m != nil && usage != nil {
			status.Online, status.Problem, status.Hazards, status.Usage = m.Disk, "", s.hazards(m), *usage
		} else if m := s.mounts[id]; m != nil && m.Err() != nil {
			status.Problem, status.Rest = m.Err().Error(), pl.restLeft()
		}
		disks = append(disks, status)
	}
	for path, pl := range unexplained {
		disks = append(disks, DiskStatus{Path: path, Problem: cmp.Or(pl.complaint, disk.ErrBlank.Error())})
	}
	slices.SortFunc(disks, func(a, b DiskStatus) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), slices.Compare(a.ID[:], b.ID[:]))
	})
	return disks
}

func (s *Store) copiesOn(id disk.ID) (copies []CopyStatus) {
	for _, topic := range s.Topics() {
		for i, entry := range s.catalog.Topics[topic.Name].Partitions {
			c, p := entry.On(id), topic.Partitions[i]
			if c == nil {
				continue
			}
			status := CopyStatus{Name: p.Name, Copy: *c, Wanted: s.copiesWanted(s.catalog.Topics[topic.Name])}
			from := entry.OwnFrom(*c)
			if from < c.End {
				status.From = from // an empty piece keeps its range, since those before it wait for it
			}
			status.Sole = c.Role != catalog.Behind && (c.Role != catalog.Away || from < c.End) && !slices.ContainsFunc(entry.Copies, func(other catalog.Copy) bool {
				return other.Disk != id && other.Role == c.Role && other.Piece == c.Piece && !s.catalog.Disks[other.Disk].Retired
			})
			if h := s.copyOf(p, *c); h != nil {
				status.Bytes, status.Lag = h.Size(), max(p.Standing().HighWatermark-h.Extent().End.Offset, 0)
			}
			copies = append(copies, status)
		}
	}
	return copies
}

// Glance is for when Disks waits behind a disk that hangs. It asks neither the disks nor the catalog, so it has only
// the directories, and no Usage or Copies.
func (s *Store) Glance() (disks []DiskStatus) {
	places := s.copyPlaces()
	for _, path := range slices.Sorted(maps.Keys(places)) {
		m, status := places[path].mount, DiskStatus{Path: path, Problem: places[path].complaint}
		if m != nil && status.Problem == "" {
			if status.ID = m.Identity.Disk; m.Err() != nil {
				status.Problem = m.Err().Error()
			} else {
				status.Online, status.Hazards = m.Disk, s.hazards(m)
			}
		}
		disks = append(disks, status)
	}
	return disks
}

// Shortfall is a partition that is not all that it should be.
type Shortfall struct {
	partition.Name
	// InSync counts its whole copies on disks that work.
	InSync, Wanted int
	// Awaited lists the disks that alone have some of its records, and have yet to give them back.
	Awaited []disk.ID
}

// Shortfalls picks out of what Disks returned the partitions that are short of copies, or wait for a lost disk.
func Shortfalls(disks []DiskStatus) (shortfalls []Shortfall) {
	known := len(slices.DeleteFunc(slices.Clone(disks), func(d DiskStatus) bool { return d.ID == disk.ID{} }))
	partitions, lost := make(map[partition.Name]Shortfall), make(map[partition.Name][]disk.ID)
	for _, d := range disks {
		for _, c := range d.Copies {
			p := partitions[c.Name]
			// Nobody asked for the internal topics' second copy, so a box with one disk does not lack it.
			if p.Name, p.Wanted = c.Name, c.Wanted; IsInternal(c.Topic) || c.Topic == UplinkTopic {
				p.Wanted = min(c.Wanted, known)
			}
			switch {
			case c.Role == catalog.InSync && d.Online != nil:
				p.InSync++
			case c.Role == catalog.InSync:
				lost[c.Name] = append(lost[c.Name], d.ID)
			case c.Role == catalog.Away && c.From < c.End:
				p.Awaited = append(p.Awaited, d.ID)
			}
			partitions[c.Name] = p
		}
	}
	for name, p := range partitions {
		if p.InSync == 0 {
			p.Awaited = append(p.Awaited, lost[name]...)
		}
		if p.InSync < p.Wanted || p.Awaited != nil {
			shortfalls = append(shortfalls, p)
		}
	}
	slices.SortFunc(shortfalls, func(a, b Shortfall) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index)) })
	return shortfalls
}
