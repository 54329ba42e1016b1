package cli

import (
	"context"
	"fmt"

	"kedge/net/web"
	"kedge/store/control"
)

// laggingShown keeps the list to a screen.
const laggingShown = 20

func (s *clusterSession) status(ctx context.Context, _ []string) error {
	report, err := s.report(ctx)
	if err != nil {
		return err
	}
	var verdict status
	verdict.judgeCluster(report)
	if report.InTouch && report.Offline > 0 {
		verdict.fault("partitions", count(report.Offline, "partition is", "partitions are")+" offline", fixOffline)
	}
	s.show(report, func() {
		s.showCluster(report)
		verdict.showProblems(&s.printer)
	})
	return verdict.outcome()
}

func (s *clusterSession) showCluster(report *web.Cluster) {
	rows := [][]any{{"this box", report.Node}, {"controller", nodeOrNone(report.Controller)}}
	if report.Joined {
		rows = append(rows, []any{"cluster", report.ID}, []any{"partitions", fmt.Sprintf("%d, of which %d offline, %d under-replicated and %d being reassigned",
			report.Partitions, report.Offline, report.UnderReplicated, report.Reassigning)})
	}
	s.table(nil, rows)
	var boxes, lagging [][]any
	for _, b := range report.Boxes {
		boxes = append(boxes, []any{b.Node, b.Address, b.State, roleOf(b), b.Leads, b.Replicas, b.OutOfSync})
	}
	s.section([]string{"BOX", "ADDRESS", "STATE", "ROLE", "LEADS", "REPLICAS", "OUT OF SYNC"}, boxes)
	for _, r := range report.Lagging[:min(len(report.Lagging), laggingShown)] {
		lagging = append(lagging, []any{partitionName(r.Topic, r.Partition), r.Node, nodeOrNone(r.Leader), orDash(r.Lag)})
	}
	s.section([]string{"OUT OF SYNC", "BOX", "LEADER", "BEHIND"}, lagging)
	if len(report.Lagging) > laggingShown {
		s.linef("and more; see --json")
	}
}

func nodeOrNone(node int32) string { return either(node == control.Nobody, "none", fmt.Sprint(node)) }

func roleOf(box web.Box) string {
	switch {
	case box.Broker:
		return "broker"
	case box.Votes:
		return "votes only"
	}
	return "-"
}
