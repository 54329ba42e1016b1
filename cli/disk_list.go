package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"kedge/net/web"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/sysctl"
)

// maxShortfalls keeps the disks on the screen when thousands of partitions wait for one.
const maxShortfalls = 20

func (s diskSession) list(ctx context.Context, _ []string) error {
	report, err := s.Disks(ctx)
	if err != nil {
		return err
	}
	s.show(report, func() { s.showDisks(report) })
	return nil
}

func (s diskSession) showDisks(report web.Report) {
	for i, d := range report.Disks {
		if i > 0 {
			s.linef("")
		}
		s.showDisk(d, report.Partial)
	}
	if report.Partial {
		s.linef("")
		s.linef("The broker is busy, or waits for a disk, so space and copies are left out.")
	}
	s.showShortfalls(report)
}

func (s diskSession) showDisk(d web.Disk, partial bool) {
	row := func(label, text string) {
		if text != "" {
			s.linef("  %-8s %s", label, text)
		}
	}
	s.linef("%s: %s", d.Path, d.State)
	if d.ID != (disk.ID{}) {
		row("id", d.ID.String())
	}
	row("problem", d.Problem)
	if io := d.IO; io != nil {
		row("on", strings.Join(append([]string{io.Filesystem, either(io.Medium == sysctl.UnknownMedium, "medium unknown", string(io.Medium))}, io.Devices...), ", "))
		row("I/O", fmt.Sprintf("%s, %s, %s, %s readahead, checkpoint every %v",
			either(io.Preallocate, "fallocate", "no fallocate"), either(io.Map, "mmap", "pread"), either(io.Syncfs, "syncfs", "no syncfs"),
			either(io.WideReadahead, "wide", "normal"), time.Duration(io.CheckpointIntervalMs)*time.Millisecond))
	}
	if space := d.Space; space != nil {
		row("space", fmt.Sprintf("%s free of %s; kedge keeps %s", size(space.Free), size(space.Capacity), size(space.Kept)))
	}
	if !partial && d.ID != (disk.ID{}) {
		var behind int
		for _, c := range d.Copies {
			if c.Role == catalog.Behind {
				behind++
			}
		}
		row("copies", fmt.Sprintf("%d; %d with records on no other disk of this box, %d behind", len(d.Copies), len(soleCopies(d)), behind))
	}
	for _, warning := range d.Warnings {
		row("warning", warning)
	}
}

func (s diskSession) showShortfalls(report web.Report) {
	if len(report.Shortfalls) == 0 {
		return
	}
	paths := make(map[disk.ID]string)
	for _, d := range report.Disks {
		paths[d.ID] = d.Path
	}
	s.linef("")
	s.linef("%s short of copies or waiting for a disk:", count(len(report.Shortfalls), "partition is", "partitions are"))
	for i, p := range report.Shortfalls {
		if i == maxShortfalls {
			s.linef("  and %d more, which --json lists", len(report.Shortfalls)-i)
			break
		}
		facts := []string{fmt.Sprintf("%d of %s", p.InSync, count(p.Wanted, "copy", "copies"))}
		for _, id := range p.Awaited {
			facts = append(facts, either(p.InSync > 0, "older records wait for ", "it waits for ")+paths[id])
		}
		s.linef("  %s: %s", partitionName(p.Topic, p.Partition), strings.Join(facts, "; "))
	}
}
