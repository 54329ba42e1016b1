package web

import (
	"fmt"
	"time"

	"kedge/store"
	"kedge/store/catalog"
	"kedge/store/disk"
	"kedge/sysctl"
)

const (
	// reportPatience is how long a report waits for the store before it makes do with a glance.
	reportPatience = 2 * time.Second
	// A disk that refused its last append is still called full while it is fuller than nearlyFull, or has less than
	// roomForBatches. Only the next append would clear the refusal, and none may come.
	nearlyFull     = 0.9
	roomForBatches = 2 << 20
)

// Report is the state of the disks. It is also what `kedge disk list --json` prints.
type Report struct {
	// Partial says that the broker is busy or waits for a disk, so space, copies and shortfalls are left out.
	Partial    bool        `json:"partial"`
	Disks      []Disk      `json:"disks"`
	Shortfalls []Shortfall `json:"shortfalls"`
}

// State is one word for how a disk is.
type State string

// The states. A disk in one of the last three is not in use.
const (
	Online   State = "online"
	Full     State = "full"
	Draining State = "draining"
	Drained  State = "drained"
	Stalled  State = "stalled"
	Failed   State = "failed"
	Missing  State = "missing"
	Unused   State = "unused"
)

// Disk is a disk, or a configured directory that holds none and so has no ID.
type Disk struct {
	Path     string   `json:"path"`
	ID       disk.ID  `json:"id,omitzero"`
	State    State    `json:"state"`
	Problem  string   `json:"problem,omitzero"`
	Warnings []string `json:"warnings,omitzero"`
	// RestMs is for how much longer a disk that keeps failing is left out, even if it works.
	RestMs int64 `json:"rest_ms,omitzero"`
	// IO is nil unless the disk is in use.
	IO     *IO    `json:"io,omitzero"`
	Space  *Space `json:"space,omitzero"`
	Copies []Copy `json:"copies"`
}

// IO is what a disk is on, and what kedge chose for it.
type IO struct {
	Filesystem           string        `json:"filesystem"`
	Medium               sysctl.Medium `json:"medium"`
	Devices              []string      `json:"devices,omitzero"`
	Preallocate          bool          `json:"preallocate"`
	Map                  bool          `json:"map"`
	Syncfs               bool          `json:"syncfs"`
	WideReadahead        bool          `json:"wide_readahead"`
	CheckpointIntervalMs int64         `json:"checkpoint_interval_ms"`
}

// Space is disk.Usage.
type Space struct {
	Capacity int64 `json:"capacity_bytes"`
	Free     int64 `json:"free_bytes"`
	Kept     int64 `json:"kept_bytes"`
}

// Copy is a partition's copy on a disk.
type Copy struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Role is left out for a copy that is in sync.
	Role  catalog.Role `json:"role,omitzero"`
	Bytes int64        `json:"bytes"`
	// Sole says that no other disk has its records: those from From to before End if it is away, and otherwise all.
	Sole bool  `json:"sole"`
	From int64 `json:"from,omitzero"`
	End  int64 `json:"end,omitzero"`
}

// Shortfall is store.Shortfall.
type Shortfall struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	InSync    int       `json:"in_sync"`
	Wanted    int       `json:"wanted"`
	Awaited   []disk.ID `json:"awaited_disks,omitzero"`
}

// ReportOn describes the disks. It does not wait for one that hangs.
func ReportOn(data *store.Store) Report {
	r := Report{Shortfalls: []Shortfall{}}
	answer := make(chan []store.DiskStatus, 1)
	go func() { answer <- data.Disks() }() // ends when the disk that it waits for is given up, at the latest
	var disks []store.DiskStatus
	select {
	case disks = <-answer:
	case <-time.After(reportPatience):
		disks, r.Partial = data.Glance(), true
	}
	for _, status := range disks {
		r.Disks = append(r.Disks, describe(status, r.Partial))
	}
	for _, s := range store.Shortfalls(disks) {
		r.Shortfalls = append(r.Shortfalls, Shortfall{Topic: s.Topic, Partition: s.Index, InSync: s.InSync, Wanted: s.Wanted, Awaited: s.Awaited})
	}
	return r
}

func describe(status store.DiskStatus, partial bool) Disk {
	d := Disk{Path: status.Path, ID: status.ID, Warnings: status.Hazards, RestMs: status.Rest.Milliseconds(), Copies: []Copy{}}
	d.State, d.Problem = stateOf(status)
	for _, c := range status.Copies {
		d.Copies = append(d.Copies, Copy{Topic: c.Topic, Partition: c.Index, Role: c.Role, Bytes: c.Bytes, Sole: c.Sole, From: c.From, End: c.End})
	}
	if status.Online == nil {
		return d
	}
	p := status.Online.Profile()
	d.IO = &IO{
		Filesystem: p.Name, Medium: p.Medium, Devices: p.Devices, Preallocate: p.Preallocate, Map: p.Map, Syncfs: p.SyncVolume,
		WideReadahead: p.WideReadahead, CheckpointIntervalMs: p.CheckpointInterval.Milliseconds(),
	}
	if !partial {
		d.Space = &Space{Capacity: status.Usage.Capacity, Free: status.Usage.Free, Kept: status.Usage.Kept}
	}
	return d
}

func stateOf(status store.DiskStatus) (state State, problem string) {
	switch {
	case status.ID == disk.ID{}:
		return Unused, status.Problem
	case status.Problem == store.Missing:
		return Missing, ""
	case status.Rest > 0:
		return Failed, fmt.Sprintf("%s; it keeps failing, so it is left out for another %v, or until kedge disk add", status.Problem, status.Rest.Round(time.Second))
	case status.Online == nil:
		return Failed, status.Problem
	}
	switch stalled := status.Online.Stalled(); {
	case stalled > 0:
		return Stalled, fmt.Sprintf("a system call has not returned in %v; the disk is given up after disk.hang.ms", stalled)
	case status.Draining && len(status.Copies) == 0:
		return Drained, ""
	case status.Draining:
		return Draining, ""
	case isFull(status.Usage):
		return Full, ""
	}
	return Online, ""
}

func isFull(usage disk.Usage) bool {
	return usage.Capacity > 0 && usage.Free == 0 || usage.Refusing && (usage.Full() > nearlyFull || usage.Free < roomForBatches)
}
