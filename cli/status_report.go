package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"kedge/net/uplink"
	"kedge/net/web"
	"kedge/sysctl"
)

// A status is what kedge status finds, and prints for --json. A count is nil if it could not be had.
type status struct {
	// Healthy says that there is no fault. There may be warnings.
	Healthy    bool            `json:"healthy"`
	Address    string          `json:"address"`
	Answers    bool            `json:"answers"`
	Listeners  string          `json:"listeners,omitzero"`
	Cluster    string          `json:"cluster_id"`
	Brokers    *int            `json:"broker_count"`
	Topics     *int            `json:"topic_count"`
	Partitions *int            `json:"partition_count"`
	Groups     *int            `json:"group_count"`
	Clients    *int            `json:"client_count"`
	Disks      []diskStatus    `json:"disks"`
	Uplinks    []uplink.Status `json:"uplinks,omitempty"`
	// Members is nil unless the box is one of a cluster, and was asked by its socket.
	Members *web.Cluster `json:"cluster,omitzero"`
	// Problems has the worst first.
	Problems []problem `json:"problems"`
}

type diskStatus struct {
	Path     string    `json:"path"`
	State    web.State `json:"state"`
	Capacity int64     `json:"capacity_bytes,omitzero"`
	Free     *int64    `json:"free_bytes"`
}

type problem struct {
	Level sysctl.Level `json:"level"`
	// Kind is broker, cluster, settings, certificate, disk, partitions, clients, uplink or host.
	Kind string `json:"kind"`
	What string `json:"what"`
	Fix  string `json:"fix"`
}

func (s *status) fault(kind, what, fix string) {
	s.Problems = append(s.Problems, problem{sysctl.Fault, kind, what, fix})
}

func (s *status) warn(kind, what, fix string) {
	s.Problems = append(s.Problems, problem{sysctl.Warning, kind, what, fix})
}

func (s *status) faults() int {
	return len(slices.DeleteFunc(slices.Clone(s.Problems), func(p problem) bool { return p.Level != sysctl.Fault }))
}

func (s *status) outcome() error {
	if faults := s.faults(); faults > 0 {
		return exitError{exitDamaged, errors.New("found " + count(faults, "fault", "faults"))}
	}
	return nil
}

func (s *status) show(out *printer) {
	rows := [][]any{{"broker", either(s.Answers, "answers at ", "does not answer at ") + s.Address}}
	if s.Listeners != "" {
		rows = append(rows, []any{"listens", s.Listeners})
	}
	if s.Brokers != nil {
		rows = append(rows, []any{"cluster", s.Cluster + ", " + count(*s.Brokers, "broker", "brokers")})
	}
	rows = append(rows, clusterRows(s.Members)...)
	if s.Topics != nil {
		rows = append(rows, []any{"topics", fmt.Sprintf("%d, with %s", *s.Topics, count(*s.Partitions, "partition", "partitions"))})
	}
	if s.Groups != nil {
		rows = append(rows, []any{"groups", *s.Groups})
	}
	if s.Clients != nil {
		rows = append(rows, []any{"clients", count(*s.Clients, "connection", "connections")})
	}
	for _, d := range s.Disks {
		text := fmt.Sprintf("%s: %s", d.Path, d.State)
		if d.Free != nil {
			text += fmt.Sprintf(", %s free of %s", size(*d.Free), size(d.Capacity))
		}
		rows = append(rows, []any{"disk", text})
	}
	out.table(nil, append(rows, uplinkRows(s.Uplinks)...))
	s.showProblems(out)
}

// listProblems has the worst come last, where it stays on the screen.
func (s *status) listProblems(out *printer) {
	for _, p := range slices.SortedStableFunc(slices.Values(s.Problems), func(a, b problem) int { return cmp.Compare(b.Level, a.Level) }) {
		out.linef("")
		out.linef("%s: %s", levelLabel(p.Level), p.What)
		out.linef("  fix  %s", p.Fix)
	}
}

// showProblems also sums them up.
func (s *status) showProblems(out *printer) {
	s.listProblems(out)
	out.linef("")
	if faults := s.faults(); len(s.Problems) == 0 {
		out.linef("Nothing is wrong.")
	} else {
		out.linef("%s, %s.", count(faults, "fault", "faults"), count(len(s.Problems)-faults, "warning", "warnings"))
	}
}
