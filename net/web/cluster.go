package web

import (
	"context"
	"errors"
	"net/http"

	"kedge/config"
)

// ErrAlone says that there is no cluster to ask about, or to change.
var ErrAlone = errors.New("this box runs alone; controller.quorum.voters and cluster.secret.file make it one of a cluster")

// A membership is the body of a request to change a cluster's boxes.
type membership struct {
	Voter string `json:"voter,omitzero"`
	Node  int32  `json:"node,omitzero"`
	Force bool   `json:"force,omitzero"`
}

func (a *Admin) routeCluster(routes *http.ServeMux, broker Broker) {
	routes.Handle("GET /cluster", show(func() any { return ReportOnCluster(broker.Store, broker.Node) }))
	order := func(route string, do func(context.Context, membership) error) {
		routes.Handle(route, command(a, "boxes", func(ctx context.Context, m membership) error {
			if broker.Node == nil {
				return ErrAlone
			}
			return do(ctx, m)
		}))
	}
	order("POST /cluster/add", func(ctx context.Context, m membership) error {
		node, address, err := config.ParseVoter(m.Voter)
		if err != nil {
			return err
		}
		return broker.Node.Add(ctx, node, address)
	})
	order("POST /cluster/remove", func(ctx context.Context, m membership) error { return broker.Node.Remove(ctx, m.Node, m.Force) })
	order("POST /cluster/secede", func(ctx context.Context, _ membership) error {
		if err := ReportOnCluster(broker.Store, broker.Node).MaySecede(); err != nil {
			return err
		}
		return broker.Node.Secede(ctx)
	})
}

// MaySecede also refuses a box that has just started, or is in the middle of an election, and so is out of touch for a moment.
func (c *Cluster) MaySecede() error {
	if c.InTouch || c.MajorityAnswers() {
		return errors.New("a majority of the cluster answers, so there is no need to secede; use kedge cluster remove for a box that is gone")
	}
	return nil
}

// Cluster asks for a report. Its error is ErrAlone if there is no cluster.
func (c *Client) Cluster(ctx context.Context) (*Cluster, error) {
	report, err := ask[*Cluster](ctx, c, "/cluster")
	if err == nil && report == nil {
		err = ErrAlone
	}
	return report, err
}

// AddBox is cluster.Node.Add, for ID@HOST:PORT.
func (c *Client) AddBox(ctx context.Context, voter string) error {
	return c.change(ctx, "/cluster/add", membership{Voter: voter})
}

// RemoveBox is cluster.Node.Remove.
func (c *Client) RemoveBox(ctx context.Context, node int32, force bool) error {
	return c.change(ctx, "/cluster/remove", membership{Node: node, Force: force})
}

// Secede is cluster.Node.Secede.
func (c *Client) Secede(ctx context.Context) error {
	return c.change(ctx, "/cluster/secede", membership{})
}
