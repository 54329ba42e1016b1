package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/net/web"
)

// examineBroker gives each question its own time, since a disk that hangs holds up only some of them.
func (e *examination) examineBroker(ctx context.Context, patience time.Duration) {
	steps := []func(context.Context){e.examineTopics, e.examineGroups, e.examineLogDirs}
	if e.connection.local != nil {
		steps = []func(context.Context){e.examineCluster, e.examineDisks, e.examineTopics, e.examineGroups, e.examineClients, e.examineUplinks, e.examineSettings, e.examineUsers}
	} else if e.connection.socketErr != nil {
		e.warn("broker", fmt.Sprintf("refused clients and missing copies were not looked at: %v", e.connection.socketErr), "run this as root, or give the --socket that the broker's log names")
	}
	for _, step := range steps {
		limited, cancel := context.WithTimeout(ctx, patience)
		step(limited)
		cancel()
	}
}

func (e *examination) examineTopics(ctx context.Context) {
	if e.outOfTouch() {
		return
	}
	metadata, err := e.connection.admin.Metadata(ctx)
	if err != nil {
		e.fault("broker", fmt.Sprintf("the broker does not list its topics: %v", err), "see its log")
		return
	}
	var topics, partitions int
	var leaderless, short []string
	for _, topic := range metadata.Topics.Sorted() {
		if !isBrokersOwn(topic.Topic) {
			topics, partitions = topics+1, partitions+len(topic.Partitions)
		}
		for _, p := range topic.Partitions.Sorted() {
			if p.Leader < 0 {
				leaderless = append(leaderless, partitionName(p.Topic, p.Partition))
			} else if len(p.ISR) < len(p.Replicas) {
				short = append(short, partitionName(p.Topic, p.Partition))
			}
		}
	}
	e.Cluster, e.Brokers, e.Topics, e.Partitions = metadata.Cluster, new(len(metadata.Brokers)), &topics, &partitions
	if len(leaderless) > 0 {
		e.fault("partitions", fmt.Sprintf("%s offline: %s", count(len(leaderless), "partition is", "partitions are"), someOf(leaderless)), fixOffline)
	}
	if len(short) > 0 {
		e.warn("partitions", fmt.Sprintf("%s replicas out of sync: %s", count(len(short), "partition has", "partitions have"), someOf(short)),
			"see that every broker runs, and give them time to catch up")
	}
	if e.Members != nil { // which has said what box does not answer
		return
	}
	for _, broker := range metadata.Brokers {
		if failure := e.connection.reach(ctx, broker); failure != nil && ctx.Err() == nil {
			e.fault("broker", fmt.Sprintf("cannot connect to %s: %s", failure.address, failure.reason), failure.fix)
		}
	}
}

func (e *examination) examineGroups(ctx context.Context) {
	if e.outOfTouch() {
		return
	}
	groups, err := e.connection.admin.ListGroups(ctx)
	switch {
	case err == nil:
		e.Groups = new(len(groups))
	case !has[*kadm.AuthError](err):
		e.warn("broker", fmt.Sprintf("the broker does not list its groups: %v", err), "if it has just started, ask again; otherwise see to the disks that hold __consumer_offsets")
	}
}

// examineLogDirs is what can be learnt of the disks from afar.
func (e *examination) examineLogDirs(ctx context.Context) {
	brokers, err := e.connection.admin.DescribeAllLogDirs(ctx, make(kadm.TopicsSet))
	if err != nil {
		e.warn("disk", fmt.Sprintf("the disks were not looked at: %v", err),
			either(errors.Is(err, kerr.ClusterAuthorizationFailed), "ask as a user who may describe the cluster", "run kedge status on the broker's box"))
	}
	for _, dir := range brokers.Sorted() {
		d := web.Disk{Path: dir.Dir, State: web.Online}
		if len(brokers) > 1 {
			d.Path = fmt.Sprintf("%s on broker %d", dir.Dir, dir.Broker)
		}
		if dir.TotalBytes > 0 {
			d.Space = &web.Space{Capacity: dir.TotalBytes, Free: dir.UsableBytes}
		}
		switch {
		case dir.Err != nil:
			d.State, d.Problem = web.Failed, "it is offline, and kedge status on its box says why"
		case d.Space != nil && d.Space.Free == 0:
			d.State = web.Full
		case dir.IsCordoned:
			d.State = web.Draining
		}
		e.judgeDisk(d)
	}
}

func (e *examination) examineDisks(ctx context.Context) {
	report, err := e.connection.local.Disks(ctx)
	if err != nil {
		e.fault("disk", fmt.Sprintf("the broker does not report on its disks: %v", err), "see its log")
		return
	}
	e.box.disks = &report
	for _, d := range report.Disks {
		e.judgeDisk(d)
	}
	if report.Partial {
		e.warn("disk", "the broker is busy, or waits for a disk, so space and copies were not looked at", "ask again in a minute")
	}
	var waiting, short []string
	for _, p := range report.Shortfalls {
		if len(p.Awaited) > 0 {
			waiting = append(waiting, partitionName(p.Topic, p.Partition))
		} else {
			short = append(short, fmt.Sprintf("%s (%d of %d)", partitionName(p.Topic, p.Partition), p.InSync, p.Wanted))
		}
	}
	if len(waiting) > 0 {
		e.fault("partitions", fmt.Sprintf("%s records that only a lost disk holds: %s", count(len(waiting), "partition has", "partitions have"), someOf(waiting)),
			"bring that disk back, or give the records up with kedge disk retire")
	}
	if len(short) > 0 {
		e.warn("partitions", fmt.Sprintf("%s fewer copies than asked for: %s", count(len(short), "partition has", "partitions have"), someOf(short)),
			"each copy needs a disk of its own, so bring one back or use kedge disk add; if there are enough, the copies are being made")
	}
}

// fillingPercent is how full a disk gets before it is worth a warning.
const fillingPercent = 90

// howToMakeRoom points at other programs' files where they are most of what is used. From afar nobody knows.
func howToMakeRoom(space *web.Space) string {
	if space != nil && space.Kept > 0 && 2*space.Kept < space.Capacity-space.Free {
		return fmt.Sprintf("kedge keeps only %s of it, so delete what else is there, or use kedge disk add", size(space.Kept))
	}
	return "shorten retention with kedge topic alter, delete a topic, or use kedge disk add"
}

func (s *status) judgeDisk(d web.Disk) {
	row := diskStatus{Path: d.Path, State: d.State}
	if d.Space != nil {
		row.Capacity, row.Free = d.Space.Capacity, &d.Space.Free
	}
	s.Disks = append(s.Disks, row)
	switch d.State {
	case web.Failed:
		s.fault("disk", fmt.Sprintf("disk %s has failed: %s", d.Path, d.Problem), "see dmesg; mend and remount it, and it is taken back, or replace it and use kedge disk retire")
	case web.Missing:
		s.fault("disk", fmt.Sprintf("disk %s is missing", d.Path), "mount it, and it is taken back; if it has gone for good, use kedge disk retire")
	case web.Stalled:
		s.fault("disk", fmt.Sprintf("disk %s hangs: %s", d.Path, d.Problem), "see dmesg, and check its cable and power")
	case web.Full:
		s.fault("disk", fmt.Sprintf("disk %s is full, and takes no records", d.Path), howToMakeRoom(d.Space))
	case web.Unused:
		s.warn("disk", fmt.Sprintf("%s is not in use: %s", d.Path, cmp.Or(d.Problem, "it holds none of the broker's disks")), "mend that, or take it out of log.dirs")
	case web.Drained:
		s.warn("disk", fmt.Sprintf("disk %s is drained, and takes no records", d.Path), "use kedge disk retire to free it, or kedge disk add to keep it")
	case web.Online:
		if d.Space != nil && d.Space.Free < d.Space.Capacity/100*(100-fillingPercent) {
			s.warn("disk", fmt.Sprintf("disk %s is over %d%% full, with %s left", d.Path, fillingPercent, size(d.Space.Free)), howToMakeRoom(d.Space))
		}
	}
}
