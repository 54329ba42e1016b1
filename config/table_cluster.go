package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Cluster holds the settings of a box that is one of several.
type Cluster struct {
	// Voters has the boxes' addresses, by node id. It is empty on a box that runs alone.
	Voters     map[int32]string
	SecretFile string
	// Broker says that the box holds partitions.
	Broker         bool
	SessionTimeout time.Duration
	MaxLag         time.Duration
	Fetchers       int32
	FetchMaxBytes  int32
	Rebalance      bool
	RebalanceEvery time.Duration
}

// Enabled reports whether the box is one of a cluster.
func (c *Cluster) Enabled() bool { return len(c.Voters) > 0 }

func (c *Cluster) settings() []setting {
	return []setting{
		{
			name: "controller.quorum.voters", value: list("ID@HOST:PORT", c.setVoters),
			help: "The boxes of a [cluster](cluster.md), and the addresses on which they talk to each other. If unset, the box runs alone.",
		}, {
			name: "cluster.secret.file", value: scalar("a path", func(text string) (string, bool) {
				c.SecretFile = text
				return text, true
			}),
			help: "A file with the secret that the boxes share. Their traffic is authenticated and encrypted from it.",
		}, {
			name: "process.roles", initial: "broker,controller", value: list("broker, controller", c.setRoles),
			help: "With `controller` alone, a box votes and holds no partitions. Every box votes.",
		}, {
			name: "broker.session.timeout.ms", initial: "2000", value: duration(&c.SessionTimeout, time.Millisecond, 300, 600_000),
			help: "How long a box may at least go without answering before others take over its partitions. A closed port is acted on at once.",
		}, {
			name: "replica.lag.time.max.ms", initial: "10000", reloads: true, value: duration(&c.MaxLag, time.Millisecond, 100, math.MaxInt32),
			help: "How far a follower may fall behind before it is no longer waited for.",
		}, {
			name: "num.replica.fetchers", initial: "1", value: integer(&c.Fetchers, 1, 64),
			help: "The connections over which each disk follows each other box.",
		}, {
			name: "replica.fetch.max.bytes", initial: "2097152", value: integer(&c.FetchMaxBytes, 1, 64<<20),
			help: "The most that a follower takes of a partition at a time. A batch that is larger still gets through.",
		}, {
			name: "auto.leader.rebalance.enable", initial: "false", reloads: true, value: boolean(&c.Rebalance),
			help: "Whether a partition goes back to its preferred leader by itself.",
		}, {
			name: "leader.imbalance.check.interval.seconds", initial: "300", reloads: true, value: duration(&c.RebalanceEvery, time.Second, 1, math.MaxInt32),
			help: "How often it does.",
		},
		unthrottled("leader.replication.throttled.rate"), unthrottled("follower.replication.throttled.rate"),
		unthrottled("replica.alter.log.dirs.io.max.bytes.per.second"),
	}
}

// unthrottled is a rate that Kafka's tool for reassignments sets, and stops if it cannot.
func unthrottled(name string) setting {
	return setting{
		name: name, live: true, inert: true, value: integer(new(int64), 0, math.MaxInt64),
		help: "`kafka-reassign-partitions --throttle` sets it, but followers are not throttled.",
	}
}

func (c *Cluster) setVoters(items []string) error {
	c.Voters = make(map[int32]string)
	taken := make(map[string]bool)
	for _, item := range items {
		node, address, err := ParseVoter(item)
		if err != nil {
			return err
		}
		if c.Voters[node] != "" || taken[address] {
			return fmt.Errorf("%q repeats an id or an address", item)
		}
		c.Voters[node], taken[address] = address, true
	}
	return nil
}

func (c *Cluster) setRoles(roles []string) error {
	if len(roles) == 0 || slices.ContainsFunc(roles, func(role string) bool { return role != "broker" && role != "controller" }) {
		return errors.New("want broker, controller or both")
	}
	c.Broker = slices.Contains(roles, "broker")
	return nil
}

// resolveCluster checks the cluster's settings against each other, and applies the defaults that a cluster has.
func (b *Broker) resolveCluster() error {
	switch c := &b.Cluster; {
	case !c.Enabled() && c.SecretFile != "":
		return fmt.Errorf("%w cluster.secret.file: a cluster also needs controller.quorum.voters", ErrInvalid)
	case !c.Enabled() && !c.Broker:
		return fmt.Errorf("%w process.roles: a box that runs alone must be a broker", ErrInvalid)
	case !c.Enabled():
		return nil
	case c.SecretFile == "":
		return fmt.Errorf("%w controller.quorum.voters: a cluster also needs cluster.secret.file", ErrInvalid)
	case c.Voters[b.NodeID] == "":
		return fmt.Errorf("%w controller.quorum.voters: it must list this box, whose node.id is %d", ErrInvalid, b.NodeID)
	}
	for _, u := range b.Uplinks {
		if err := u.checkInCluster(); err != nil {
			return err
		}
	}
	for _, e := range []entry{{"default.replication.factor", "3", FromDefault}, {"min.insync.replicas", "2", FromDefault}} {
		if s, _ := b.row(e.name); b.Unset(e.name) {
			if err := b.assign(s, e, SourceDefault); err != nil {
				return err
			}
		}
	}
	return nil
}

func isClusterSetting(name string) bool {
	return slices.ContainsFunc(new(Cluster).settings(), func(s setting) bool { return s.name == name })
}
