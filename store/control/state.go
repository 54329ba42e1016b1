// Package control is what a cluster has decided: which boxes it has, which topics, and who leads and follows each
// partition. It is a state machine with no I/O and no clock, whose commands every box applies in Raft's order. A State
// never changes, so any goroutine may read one.
package control

import (
	"cmp"
	"maps"
	"slices"

	"kedge/store/catalog"
	"kedge/store/disk"
)

// Nobody is the leader of a partition that has none.
const Nobody = -1

// State is all that the boxes agree on.
type State struct {
	// Cluster is the id that clients see. Founding tells apart clusters that began from copies of one box.
	Cluster  disk.ID `json:"cluster"`
	Founding disk.ID `json:"founding"`
	// Edits counts the changes to topics, settings and access.
	Edits          uint64                      `json:"edits"`
	Boxes          map[int32]Box               `json:"boxes"`
	Topics         map[disk.ID]*Topic          `json:"topics"`
	BrokerSettings map[string]catalog.Settings `json:"broker_settings"`
	Access         catalog.Access              `json:"access,omitzero"`
	// NextProducerID is above every producer id that may have been given out.
	NextProducerID int64 `json:"next_producer_id"`
}

// Box is a member, or one that is expected.
type Box struct {
	// Address is where the other boxes reach it.
	Address string `json:"address"`
	// Voter is its id in Raft, or zero until it has been seen. It gets another when it may have forgotten a vote.
	Voter uint64 `json:"voter,omitzero"`
	// Reseated says that it has, and has not registered since. Its records may then be as stale as its vote.
	Reseated bool `json:"reseated,omitzero"`
	// Run is the process that last registered.
	Run disk.ID `json:"run,omitzero"`
	// Broker says that it holds partitions.
	Broker bool `json:"broker,omitzero"`
	// Endpoints are where clients reach it, by the listener's name.
	Endpoints map[string]Endpoint `json:"endpoints,omitempty"`
	Live      bool                `json:"live,omitzero"`
	// Stopping says that it has handed its partitions over, and is not live again until it has restarted.
	Stopping bool `json:"stopping,omitzero"`
}

// Misfit reports whether a box that is new to the cluster has none of the listeners by which clients reach the others,
// and what those are called.
func (s *State) Misfit(node int32, endpoints map[string]Endpoint) (listeners []string, misfit bool) {
	if box := s.Boxes[node]; !box.Reseated && box.Run != (disk.ID{}) {
		return nil, false
	}
	for other, box := range s.Boxes {
		if other != node && box.Broker {
			listeners = slices.AppendSeq(listeners, maps.Keys(box.Endpoints))
		}
	}
	slices.Sort(listeners)
	shared := slices.ContainsFunc(listeners, func(name string) bool { _, has := endpoints[name]; return has })
	return slices.Compact(listeners), len(listeners) > 0 && !shared
}

// Endpoint is an address for clients.
type Endpoint struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

// Topic is a topic's entry.
type Topic struct {
	Name              string           `json:"name"`
	ReplicationFactor int16            `json:"replication_factor"`
	Settings          catalog.Settings `json:"settings,omitempty"`
	Partitions        []Partition      `json:"partitions"`
}

// Key names a partition.
type Key struct {
	Topic disk.ID `json:"topic"`
	Index int32   `json:"index"`
}

// Partition returns a partition's entry, or nil. The state may be nil.
func (s *State) Partition(key Key) *Partition {
	if s == nil {
		return nil
	}
	if t := s.Topics[key.Topic]; t != nil && key.Index >= 0 && int(key.Index) < len(t.Partitions) {
		return &t.Partitions[key.Index]
	}
	return nil
}

// Brokers returns the ids of the boxes that hold partitions, in order.
func (s *State) Brokers() []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Boxes)), func(node int32) bool { return !s.Boxes[node].Broker })
}

// MaxReplicas counts the boxes that hold partitions, and those that have yet to say whether they do.
func (s *State) MaxReplicas() (n int) {
	for _, box := range s.Boxes {
		if box.Broker || box.Run == (disk.ID{}) {
			n++
		}
	}
	return n
}

// Apply returns the state after a command. After an error that is s itself.
func (s *State) Apply(c Command) (*State, error) {
	d := &draft{State: *s}
	d.Boxes = maps.Clone(s.Boxes)
	if err := c.step().apply(d); err != nil {
		return s, err
	}
	return &d.State, nil
}

// A draft is the next state. It shares with the last one all that it has not changed.
type draft struct {
	State
	owned map[disk.ID]bool // the topics that have been copied; nil until the map of them has
}

func (d *draft) ownTopics() {
	if d.owned == nil {
		topics := make(map[disk.ID]*Topic, len(d.Topics))
		maps.Copy(topics, d.Topics)
		d.Topics, d.owned = topics, make(map[disk.ID]bool)
	}
}

func (d *draft) topic(id disk.ID) *Topic {
	if d.ownTopics(); !d.owned[id] {
		t := *d.Topics[id]
		t.Partitions = slices.Clone(t.Partitions)
		d.Topics[id], d.owned[id] = &t, true
	}
	return d.Topics[id]
}

// change edits a partition, and then gives it the leader that follows from that.
func (d *draft) change(key Key, edit func(*Partition)) {
	p := &d.topic(key.Topic).Partitions[key.Index]
	edit(p)
	p.settle(d.live)
	p.Version++
}

func (d *draft) live(node int32) bool { return d.Boxes[node].Live }

// keys lists the partitions that suit, in the same order on every box.
func (s *State) keys(suits func(*Partition) bool) (keys []Key) {
	ids := slices.SortedFunc(maps.Keys(s.Topics), func(a, b disk.ID) int { return cmp.Compare(s.Topics[a].Name, s.Topics[b].Name) })
	for _, id := range ids {
		for i, partitions := 0, s.Topics[id].Partitions; i < len(partitions); i++ {
			if suits(&partitions[i]) {
				keys = append(keys, Key{id, int32(i)})
			}
		}
	}
	return keys
}

func (s *State) hostedBy(node int32) []Key {
	return s.keys(func(p *Partition) bool { return p.Hosts(node) })
}
