package console

import (
	"net/http"
	"slices"

	"kedge/net/web"
)

type clusterPage struct {
	web.Cluster
	Troubles []web.Trouble `json:"troubles"`
}

func (c *console) cluster(_ *http.Request, viewer Viewer) (any, error) {
	report := c.Monitor.Survey().Cluster
	if report == nil {
		return nil, pageError{http.StatusNotFound, "This box runs alone."}
	}
	page := clusterPage{*report, append([]web.Trouble{}, report.Troubles()...)}
	page.Lagging = slices.DeleteFunc(slices.Clone(page.Lagging), func(r web.Replica) bool { return !viewer.DescribesTopic(r.Topic) })
	return page, nil
}
