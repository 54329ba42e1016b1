package console

import (
	"net/http"
	"slices"

	"kedge/net/web/monitor"
	"kedge/store"
)

// errNoTopic is also the answer for a topic that the viewer may not describe.
var errNoTopic = pageError{http.StatusNotFound, "There is no such topic."}

type topicRow struct {
	Name             string  `json:"name"`
	Internal         bool    `json:"internal"`
	Partitions       int     `json:"partitions"`
	Copies           int16   `json:"copies"`
	Appended         int64   `json:"appended"`
	Records          int64   `json:"records"`
	Bytes            int64   `json:"bytes"`
	Offline          int     `json:"offline"`
	Short            int     `json:"short"`
	UnderReplicated  int     `json:"under_replicated,omitzero"`
	Elsewhere        int     `json:"elsewhere,omitzero"`
	Synced           bool    `json:"synced"`
	Compacts         bool    `json:"compacts"`
	Deletes          bool    `json:"deletes"`
	RetentionSeconds float64 `json:"retention_seconds"`
	RetentionBytes   int64   `json:"retention_bytes"`
}

type partitionRow struct {
	Index   int   `json:"index"`
	Start   int64 `json:"start"`
	End     int64 `json:"end"`
	Bytes   int64 `json:"bytes"`
	Offline bool  `json:"offline,omitzero"`
	// These are for a cluster.
	Elsewhere    bool    `json:"elsewhere,omitzero"`
	LedElsewhere bool    `json:"led_elsewhere,omitzero"`
	Leader       *int32  `json:"leader,omitzero"`
	Replicas     []int32 `json:"replicas,omitzero"`
	InSync       []int32 `json:"in_sync,omitempty"`
}

type topicPage struct {
	topicRow
	Readable      bool           `json:"readable"`
	PartitionList []partitionRow `json:"partition_list"`
	Groups        []groupRow     `json:"groups"` // with their lag in this topic alone
}

func (c *console) topics(_ *http.Request, viewer Viewer) (any, error) {
	return topicRows(c.Monitor.Survey(), viewer), nil
}

func (c *console) topic(r *http.Request, viewer Viewer) (any, error) {
	survey := c.Monitor.Survey()
	t := survey.Topic(r.URL.Query().Get("name"))
	if t == nil || !viewer.DescribesTopic(t.Name) {
		return nil, errNoTopic
	}
	page := topicPage{topicRow: topicRowOf(*t), Readable: viewer.readsTopic(t.Name), Groups: []groupRow{}}
	for i, p := range t.Partitions {
		row := partitionRow{Index: i, Start: p.Start, End: p.End, Bytes: p.Bytes, Offline: p.Offline, Elsewhere: p.Elsewhere}
		if assigned := p.Assigned; assigned != nil {
			row.Leader, row.Replicas, row.InSync = &assigned.Leader, assigned.Replicas, assigned.ISR
			row.LedElsewhere = assigned.Leader != survey.Cluster.Node
		}
		page.PartitionList = append(page.PartitionList, row)
	}
	for _, g := range survey.Groups {
		i := slices.IndexFunc(g.Readings, func(r monitor.Reading) bool { return r.Topic == t.Name })
		if i >= 0 && viewer.DescribesGroup(g.Group) {
			g.Readings = g.Readings[i : i+1]
			page.Groups = append(page.Groups, groupRowOf(g))
		}
	}
	return page, nil
}

func topicRows(survey *monitor.Survey, viewer Viewer) []topicRow {
	rows := []topicRow{}
	for _, t := range survey.Topics {
		if viewer.DescribesTopic(t.Name) {
			rows = append(rows, topicRowOf(t))
		}
	}
	return rows
}

func topicRowOf(t monitor.Topic) topicRow {
	return topicRow{
		Name: t.Name, Internal: store.IsInternal(t.Name), Partitions: len(t.Partitions), Copies: t.Copies,
		Appended: t.Appended, Records: t.Records, Bytes: t.Bytes, Offline: t.Offline, Short: t.Short,
		UnderReplicated: t.UnderReplicated, Elsewhere: t.Elsewhere,
		Synced: !t.Settings.Cached, Compacts: t.Settings.Compact, Deletes: t.Settings.Delete,
		RetentionSeconds: t.Settings.Retention.Seconds(), RetentionBytes: t.Settings.RetentionBytes,
	}
}
