package console

import (
	"net/http"
	"slices"

	"kedge/net/uplink"
)

// uplinks lists only the partitions of topics that the viewer may describe.
func (c *console) uplinks(_ *http.Request, viewer Viewer) (any, error) {
	all := slices.Clone(c.Monitor.Survey().Uplinks)
	for i, u := range all {
		all[i].Partitions = slices.DeleteFunc(slices.Clone(u.Partitions), func(p uplink.PartitionStatus) bool { return !viewer.DescribesTopic(p.Topic) })
	}
	return all, nil
}
