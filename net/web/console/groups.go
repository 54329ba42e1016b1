package console

import (
	"net/http"
	"slices"

	"kedge/net/web/monitor"
)

type groupRow struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Protocol string `json:"protocol"`
	Members  int    `json:"members"`
	Topics   int    `json:"topics"`
	Lag      int64  `json:"lag"`
}

type groupsPage struct {
	Groups  []groupRow `json:"groups"`
	Partial bool       `json:"partial"`
}

type positionRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
}

type memberRow struct {
	ID       string `json:"id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
}

type groupPage struct {
	groupRow
	Positions  []positionRow `json:"positions"`
	MemberList []memberRow   `json:"member_list"`
}

func (c *console) groups(_ *http.Request, viewer Viewer) (any, error) {
	survey := c.Monitor.Survey()
	return groupsPage{groupRows(survey, viewer), survey.GroupsPartial}, nil
}

func (c *console) group(r *http.Request, viewer Viewer) (any, error) {
	survey, name := c.Monitor.Survey(), r.URL.Query().Get("name")
	i := slices.IndexFunc(survey.Groups, func(g monitor.Group) bool { return g.Name == name && viewer.DescribesGroup(g.Group) })
	if i < 0 && survey.GroupsPartial {
		return nil, pageError{http.StatusServiceUnavailable, "The groups are waiting for a disk."}
	} else if i < 0 {
		return nil, pageError{http.StatusNotFound, "There is no such group."}
	}
	g := asSeenBy(viewer, survey.Groups[i])
	page := groupPage{groupRowOf(g), []positionRow{}, []memberRow{}}
	for _, reading := range g.Readings {
		for _, p := range reading.Positions {
			page.Positions = append(page.Positions, positionRow{reading.Topic, p.Partition, p.Committed, p.End, p.Lag})
		}
	}
	for _, m := range g.Members {
		page.MemberList = append(page.MemberList, memberRow{m.MemberID, m.ClientID, m.ClientHost})
	}
	return page, nil
}

func groupRows(survey *monitor.Survey, viewer Viewer) []groupRow {
	rows := []groupRow{}
	for _, g := range survey.Groups {
		if viewer.DescribesGroup(g.Group) {
			rows = append(rows, groupRowOf(asSeenBy(viewer, g)))
		}
	}
	return rows
}

// asSeenBy leaves out the group's offsets in topics that the viewer may not describe, as OffsetFetch does.
func asSeenBy(viewer Viewer, g monitor.Group) monitor.Group {
	g.Readings = slices.DeleteFunc(slices.Clone(g.Readings), func(r monitor.Reading) bool { return !viewer.DescribesTopic(r.Topic) })
	return g
}

func groupRowOf(g monitor.Group) groupRow {
	return groupRow{Name: g.Name, State: g.State, Protocol: g.Type, Members: len(g.Members), Topics: len(g.Readings), Lag: g.Lag()}
}
