package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"kedge/net/web"
)

const (
	fixOffline = "bring back the disk or broker that holds them"
	fixSecret  = "run chgrp kedge and chmod 640 on it; if a stranger may have read it, give every box a new one"
)

// examineCluster comes first, since the other questions mean less to a box that is not in touch.
func (e *examination) examineCluster(ctx context.Context) {
	var err error
	if e.Members, err = e.connection.local.Cluster(ctx); err == nil {
		e.judgeCluster(e.Members)
	} else if !errors.Is(err, web.ErrAlone) {
		e.warn("cluster", fmt.Sprintf("the broker does not report on its cluster: %v", err), "see its log")
	}
}

func (s *status) judgeCluster(report *web.Cluster) {
	for _, trouble := range report.Troubles() {
		s.Problems = append(s.Problems, problem{trouble.Level, "cluster", trouble.What, trouble.Fix})
	}
}

func (s *status) outOfTouch() bool { return s.Members != nil && !s.Members.InTouch }

func (e *examination) examineSecret() {
	if file := e.box.settings.Cluster.SecretFile; readableByAll(file) {
		e.fault("cluster", fmt.Sprintf("every user of this box can read %s, so the broker will not start with it", file), fixSecret)
	}
}

func readableByAll(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o004 != 0
}

func clusterRows(report *web.Cluster) (rows [][]any) {
	if report == nil {
		return nil
	}
	for _, b := range report.Boxes {
		text := fmt.Sprintf("%d at %s: %s", b.Node, b.Address, b.State)
		if b.Node == report.Controller {
			text += ", controller"
		}
		if report.InTouch && b.Replicas > 0 {
			text += fmt.Sprintf(", leads %d of its %s", b.Leads, count(b.Replicas, "partition", "partitions"))
		}
		if report.InTouch && b.OutOfSync > 0 {
			text += fmt.Sprintf(", %d out of sync", b.OutOfSync)
		}
		rows = append(rows, []any{either(b.Node == report.Node, "this box", "box"), text})
	}
	return rows
}

// explainIdleness adds to a command's failure, if the box that it ran on is not in touch with its cluster.
func (c *connection) explainIdleness(ctx context.Context, failure error) error {
	if failure == nil || c.local == nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, c.flags.timeout)
	defer cancel()
	if report, err := c.local.Cluster(ctx); err == nil && !report.InTouch {
		return fmt.Errorf("%w; %s", failure, report.WhyIdle().What)
	}
	return failure
}
