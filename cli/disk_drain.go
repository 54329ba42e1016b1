package cli

import (
	"context"
	"fmt"
	"time"

	"kedge/net/web"
	"kedge/store/catalog"
)

const (
	drainPoll = 250 * time.Millisecond
	// progressInterval is the least time between two lines of progress.
	progressInterval = 2 * time.Second
	// drainPatience is how long a drain may stand still before the operator is told what it may be waiting for.
	drainPatience = 30 * time.Second
)

func (s diskSession) drain(ctx context.Context, args []string) error {
	d, err := s.lookUp(ctx, args[0])
	if err != nil {
		return err
	}
	if d.IO == nil {
		return fmt.Errorf("%s is %s, so nothing can be moved off it; bring it back, or retire it", d.Path, d.State)
	}
	if err := s.DrainDisk(ctx, d.ID); err != nil {
		return err
	}
	s.linef("draining %s; this goes on if you leave, and kedge disk add calls it off", d.Path)
	var shown string
	var shownAt time.Time
	for ; ; time.Sleep(drainPoll) {
		report, err := s.wholeReport(ctx)
		if err != nil {
			return err
		}
		if d, err = findDisk(report, d.ID.String()); err != nil {
			return err
		}
		switch d.State {
		case web.Drained:
			s.linef("drained; kedge disk retire frees it")
			return nil
		case web.Draining, web.Stalled:
		default:
			return fmt.Errorf("the drain has stopped: %s is %s", d.Path, d.State)
		}
		if line := drainProgress(report, d); line != shown && time.Since(shownAt) >= progressInterval {
			s.linef("%s", line)
			shown, shownAt = line, time.Now()
		} else if time.Since(shownAt) >= drainPatience {
			s.linef("%s; no progress, so see that another disk has room and that no partition waits for a lost one", line)
			shownAt = time.Now()
		}
	}
}

func drainProgress(report web.Report, from web.Disk) string {
	copied := make(map[string]int64)
	for _, d := range report.Disks {
		for _, c := range d.Copies {
			if d.ID != from.ID && c.Role == catalog.Behind {
				copied[partitionName(c.Topic, c.Partition)] = c.Bytes
			}
		}
	}
	var left int64
	for _, c := range from.Copies {
		left += max(c.Bytes-copied[partitionName(c.Topic, c.Partition)], 0)
	}
	return fmt.Sprintf("%s and %s to go", count(len(from.Copies), "copy", "copies"), size(left))
}
