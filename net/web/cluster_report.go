package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"kedge/net/cluster"
	"kedge/store"
	"kedge/store/control"
	"kedge/store/partition"
	"kedge/sysctl"
)

// maxLagging keeps a report short when a box with many partitions is down.
const maxLagging = 1000

// Cluster is the cluster as one box sees it. It is also what `kedge cluster status --json` prints.
type Cluster struct {
	ID   string `json:"cluster_id"`
	Node int32  `json:"node"`
	// Joined says that the box has the cluster's state. Unless it is InTouch too, that may be out of date.
	Joined  bool `json:"joined"`
	InTouch bool `json:"in_touch"`
	// Lacks has the cluster's listeners, if the box is kept out for having none of them.
	Lacks []string `json:"lacks,omitempty"`
	// Controller is -1 while there is none.
	Controller int32 `json:"controller"`
	Boxes      []Box `json:"boxes"`
	// These count partitions. Those UnderMinimum have fewer than min.insync.replicas in sync, and refuse acks=all.
	Partitions      int `json:"partitions"`
	Offline         int `json:"offline"`
	UnderReplicated int `json:"under_replicated"`
	UnderMinimum    int `json:"under_minimum"`
	Reassigning     int `json:"reassigning"`
	// Lagging has the first of the replicas that are not in sync.
	Lagging []Replica `json:"lagging"`
}

// BoxState is one word for how a box is.
type BoxState string

// The states. A box is Waiting or CutOff only in its own report, and then knows only which others are Answering.
const (
	Live        BoxState = "live"
	Joining     BoxState = "joining"
	Stopped     BoxState = "stopped"
	Down        BoxState = "down"
	Expected    BoxState = "expected"
	Unreachable BoxState = "unreachable"
	Answering   BoxState = "answering"
	Waiting     BoxState = "waiting"
	CutOff      BoxState = "cut off"
)

// Box is a member, with its share of the partitions.
type Box struct {
	cluster.Member
	State     BoxState `json:"state"`
	Leads     int      `json:"leads"`
	Replicas  int      `json:"replicas"`
	OutOfSync int      `json:"out_of_sync"`
	// Lag is how many offsets it is behind, in the partitions that the reporting box leads.
	Lag int64 `json:"lag"`
}

// Replica is one that is not in sync. Only its leader knows its Lag, in offsets.
type Replica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Node      int32  `json:"node"`
	Leader    int32  `json:"leader"`
	Lag       *int64 `json:"lag"`
}

// ReportOnCluster returns nil for a box that runs alone. It never waits for a disk, or for another box.
func ReportOnCluster(data *store.Store, node *cluster.Node) *Cluster {
	if node == nil {
		return nil
	}
	status, view := node.Status(), data.View()
	c := &Cluster{Node: status.Node, Joined: status.Joined, InTouch: status.InTouch, Lacks: status.Lacks, Controller: status.Controller, Lagging: []Replica{}}
	if c.Joined {
		c.ID = data.ClusterID()
	}
	for _, m := range status.Members {
		c.Boxes = append(c.Boxes, Box{Member: m, State: c.stateOf(m, view.Boxes[m.Node].Stopping)})
	}
	for _, topic := range data.Topics() {
		for _, p := range topic.Partitions {
			if assigned := view.Partition(p.Key()); assigned != nil {
				c.count(p, assigned)
			}
		}
	}
	return c
}

func (c *Cluster) stateOf(m cluster.Member, stopping bool) BoxState {
	answers := m.Problem == "" && !m.HeardAt.IsZero()
	switch {
	case m.Node == c.Node && (!c.Joined || c.Lacks != nil):
		return Waiting
	case m.Node == c.Node && !c.InTouch:
		return CutOff
	case !c.InTouch && answers:
		return Answering
	case !c.InTouch, m.Live && m.Problem != "":
		return Unreachable
	case m.Live:
		return Live
	case answers:
		return Joining
	case stopping:
		return Stopped
	case m.Votes:
		return Down
	}
	return Expected
}

// Box returns nil if there is no such member.
func (c *Cluster) Box(node int32) *Box {
	if i := slices.IndexFunc(c.Boxes, func(b Box) bool { return b.Node == node }); i >= 0 {
		return &c.Boxes[i]
	}
	return nil
}

// Live counts the boxes that serve.
func (c *Cluster) Live() int { return len(c.nodes(func(b Box) bool { return b.State == Live })) }

func (c *Cluster) nodes(suits func(Box) bool) (nodes []string) {
	for _, b := range c.Boxes {
		if suits(b) {
			nodes = append(nodes, strconv.Itoa(int(b.Node)))
		}
	}
	return nodes
}

func (c *Cluster) count(p *partition.Partition, assigned *control.Partition) {
	if c.Partitions++; assigned.Target != nil {
		c.Reassigning++
	}
	if assigned.Leader == control.Nobody {
		c.Offline++
	} else if p.Terms().Short {
		c.UnderMinimum++
	}
	if UnderReplicated(assigned) {
		c.UnderReplicated++
	}
	lags := p.Lags()
	for _, node := range assigned.Replicas {
		box := c.Box(node)
		if box == nil { // it was removed between the two looks
			continue
		}
		replica := Replica{Topic: p.Topic, Partition: p.Index, Node: node, Leader: assigned.Leader}
		if i := slices.IndexFunc(lags, func(lag partition.Lag) bool { return lag.Node == node && lag.Offsets >= 0 }); i >= 0 {
			replica.Lag, box.Lag = &lags[i].Offsets, box.Lag+lags[i].Offsets
		}
		if box.Replicas++; node == assigned.Leader {
			box.Leads++
		}
		if slices.Contains(assigned.ISR, node) {
			continue
		}
		if box.OutOfSync++; len(c.Lagging) < maxLagging {
			c.Lagging = append(c.Lagging, replica)
		}
	}
}

// UnderReplicated reports whether a partition has a leader, and fewer replicas in sync than it has. As in Kafka, those that
// a reassignment is adding do not count.
func UnderReplicated(assigned *control.Partition) bool {
	return assigned.Leader != control.Nobody && len(assigned.ISR) < len(assigned.Replicas)-len(assigned.Adding())
}

// A Trouble is something that is wrong with a cluster. It names no topic, since not every viewer may know of each.
type Trouble struct {
	Level sysctl.Level `json:"level"`
	What  string       `json:"what"`
	Fix   string       `json:"fix"`
}

// Troubles has the worst first. While the box serves no clients there is one, which says why.
func (c *Cluster) Troubles() (troubles []Trouble) {
	if !c.InTouch {
		return []Trouble{c.WhyIdle()}
	}
	if c.UnderMinimum > 0 {
		troubles = append(troubles, Trouble{
			sysctl.Fault, english.Plural(c.UnderMinimum, "partition has", "partitions have") + " fewer than min.insync.replicas in sync, so acks=all is refused and consumers wait",
			"bring back the boxes that are out of sync; kedge cluster status lists them",
		})
	}
	for _, b := range c.Boxes {
		warn := func(what, fix string) {
			if b.Problem != "" {
				what += ": " + b.Problem
			}
			troubles = append(troubles, Trouble{sysctl.Warning, fmt.Sprintf("box %d, at %s, %s", b.Node, b.Address, what), fix})
		}
		switch b.State {
		case Down, Stopped:
			warn("is "+string(b.State), fmt.Sprintf("start it, or a box with empty disks and node.id %d in its place; to do without it, run kedge cluster remove %[1]d", b.Node))
		case Expected:
			warn("has yet to join", fmt.Sprintf("start it with empty disks, node.id %d and this cluster's secret; to do without it, run kedge cluster remove %[1]d", b.Node))
		case Unreachable:
			warn("does not answer this box", "check the network and any firewall between the two")
		case Joining:
			warn("answers, but does not serve", "if that lasts, run kedge status on it")
		}
	}
	return troubles
}

// WhyIdle is for a box that is not in touch.
func (c *Cluster) WhyIdle() Trouble {
	var silent []string
	for _, b := range c.Boxes {
		if b.Problem != "" {
			silent = append(silent, fmt.Sprintf("box %d does not answer at %s (%s)", b.Node, b.Address, b.Problem))
		}
	}
	why := ", and " + english.WordSeries(silent, "and")
	const listed = "see that kedge cluster status on a member lists this box, and if not, use kedge cluster add there"
	switch {
	case c.Lacks != nil:
		return Trouble{sysctl.Fault, "this box is kept out of the cluster, since it has none of its listeners: " + strings.Join(c.Lacks, ", "), cluster.FixMisfit}
	case !c.Joined && silent == nil:
		return Trouble{sysctl.Fault, "this box waits to be taken into the cluster, and serves no clients yet", "if that lasts, " + listed}
	case !c.Joined:
		return Trouble{
			sysctl.Fault, "this box serves no clients until it has joined the cluster" + why,
			"start every box of controller.quorum.voters with the same secret, and open that port between them",
		}
	case c.Box(c.Node) == nil:
		return Trouble{sysctl.Fault, "this box has been removed from the cluster, and serves no clients", "stop it; to take it back, empty its disks and use kedge cluster add on a member"}
	case c.MajorityAnswers():
		return Trouble{sysctl.Fault, "this box serves no clients until the cluster has a controller that knows it", "if that lasts, " + listed}
	}
	return Trouble{
		sysctl.Fault, "this box is cut off from the majority, so it serves no clients" + why,
		"bring back those boxes, or the network to them, and it goes on by itself; if they are gone for good, see kedge cluster secede --help",
	}
}

// MajorityAnswers counts this box, and any that it has yet to ask.
func (c *Cluster) MajorityAnswers() bool {
	votes := func(b Box) bool { return b.Votes || !c.Joined }
	return 2*len(c.nodes(func(b Box) bool { return votes(b) && b.Problem == "" })) > len(c.nodes(votes))
}
