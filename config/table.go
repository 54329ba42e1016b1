package config

import (
	"math"
	"slices"
	"time"
)

// unbounded is how Kafka spells "no limit" in a 64-bit setting.
const unbounded = "9223372036854775807"

// A setting is one row of the table.
type setting struct {
	name    string
	topic   string // its name on a topic, if a topic may override it
	initial string // its default; empty for none
	help    string
	value   value
	// live says that clients may change it while the broker runs. That is never so of one that names a path.
	live bool
	// reloads says that SIGHUP puts a change in the file into effect, as it does for every live setting.
	reloads bool
	// inert says that it is taken for the sake of Kafka's tools, and changes nothing. Its help says why.
	inert bool
}

// settings returns the table, bound to b's fields. Where several rows fill one
// field the later row wins, and the last is the one that topics use.
func (b *Broker) settings() []setting {
	table := slices.Concat([]setting{
		{
			name: "node.id", initial: "1", value: integer(&b.NodeID, 0, math.MaxInt32),
			help: "The id by which clients know this broker.",
		}, {
			name: "log.dirs", initial: "data", value: directories(&b.LogDirs),
			help: "Where data is kept: one directory for each disk.",
		}, {
			name: "listeners", initial: "PLAINTEXT://:9092", value: listeners(&b.Listeners),
			help: "The addresses to listen on. An empty host means every interface.",
		}, {
			name: "advertised.listeners", reloads: true, value: advertisedListeners(&b.AdvertisedListeners),
			help: "The address that clients are told to use: by name, one for all the listeners of that name or one for each in order. If unset, the listener's host name, or else the address that the client connected to.",
		}, {
			name: "trusted.networks", initial: Attached, reloads: true, value: networks(&b.TrustedNetworks),
			help: "Who is served besides loopback. `attached` stands for the private subnets that this machine is directly on.",
		}, {
			name: "memory.limit.bytes", value: integer(&b.MemoryLimit, MinMemory, math.MaxInt64),
			help: "The memory that the broker keeps within, besides the page cache. If unset, a share of the cgroup's limit or of RAM: see [Memory](#memory).",
		}, {
			name: "socket.request.max.bytes", initial: "104857600", value: integer(&b.RequestMaxBytes, 1, math.MaxInt32),
			help: "The largest request.",
		}, {
			name: "fetch.max.bytes", initial: "57671680", reloads: true, value: integer(&b.FetchMaxBytes, 1024, math.MaxInt32),
			help: "The most record bytes in one fetch reply. A first batch that is larger still gets through.",
		}, {
			name: "max.incremental.fetch.session.cache.slots", initial: "1000", value: integer(&b.FetchSessionSlots, 0, math.MaxInt32),
			help: "How many consumers may have a fetch session, in which idle partitions cost nothing. The others name every partition in every fetch.",
		}, {
			name: "connections.max.idle.ms", initial: "600000", reloads: true,
			value: duration(&b.ConnectionMaxIdle, time.Millisecond, 1, math.MaxInt64),
			help:  "How long a silent connection stays open.",
		}, {
			name: "auto.create.topics.enable", initial: "true", reloads: true, value: boolean(&b.AutoCreateTopics),
			help: "Whether a topic is created when a client first asks for it.",
		}, {
			name: "delete.topic.enable", initial: "true", reloads: true, value: boolean(&b.DeleteTopics),
			help: "Whether clients may delete topics.",
		}, {
			name: "num.partitions", initial: "1", reloads: true, value: integer(&b.NumPartitions, 1, math.MaxInt32),
			help: "The partitions of a topic that is created without a count.",
		}, {
			name: "default.replication.factor", initial: "1", reloads: true, value: integer(&b.ReplicationFactor, 1, math.MaxInt16),
			help: "The replication factor of a topic that is created without one. In a cluster the default is 3.",
		},
	}, b.Cluster.settings(), b.Security.settings(), b.Limits.settings(), b.HTTP.settings(), b.Host.settings(), b.Disks.settings(), b.Groups.settings(), b.Transactions.settings(), b.Topic.settings(), b.Topic.rows(), b.Cleaner.settings())
	// Every default for topics is live, under the name that wins.
	for i, s := range table {
		if s.topic != "" {
			table[i].live = !slices.ContainsFunc(table[i+1:], func(later setting) bool { return later.topic == s.topic })
		}
	}
	return table
}
