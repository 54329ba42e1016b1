// Package catalog is what the broker has decided: which topics exist, with which settings, on which disks, who may use
// them, and which producer ids are spent. State is a state machine with no I/O, and Catalog commits changes to it.
// Neither is safe for concurrent use.
//
// In a cluster the topics, settings and access mirror those of store/control, and the catalog also keeps the box's part
// of the Raft log (ballot.go).
package catalog

import (
	"maps"
	"slices"
	"strings"
	"time"

	"kedge/store/disk"
)

// maxEras is how many starts of the broker are remembered for telling a stale copy of the catalog from a forked one.
const maxEras = 64

// State is the whole catalog.
type State struct {
	// Sequence counts the changes.
	Sequence uint64 `json:"sequence"`
	Eras     []Era  `json:"eras"`
	// Disks holds every disk that the broker has had.
	Disks      map[disk.ID]Disk  `json:"disks"`
	Topics     map[string]*Topic `json:"topics"`
	Tombstones []Tombstone       `json:"tombstones,omitempty"`
	// BrokerSettings has what clients have set, by node id, or under "" for every broker.
	BrokerSettings map[string]Settings `json:"broker_settings,omitempty"`
	Access         Access              `json:"access,omitzero"`
	// NextProducerID is above every producer id that may have been given out.
	NextProducerID int64  `json:"next_producer_id"`
	Ballot         Ballot `json:"ballot,omitzero"`
	// AgeLead is how far the cluster's running time is ahead of this box's.
	AgeLead time.Duration `json:"age_lead,omitzero"`
	// Doubts lists the missing disks that may hold a later Ballot.
	Doubts []disk.ID `json:"doubts,omitempty"`

	// Derived from Topics.
	byMetricName map[string]string
	partitions   int
	load         map[disk.ID]int // copies on each disk
}

// Era is one run of the broker. Its random id tells apart runs that began from the same state on different disks.
type Era struct {
	ID    disk.ID `json:"id"`
	First uint64  `json:"first"` // the Sequence of its first change
}

// Settings are values by name. They are replaced, never changed.
type Settings = map[string]string

// Topic is a topic's entry.
type Topic struct {
	Name              string      `json:"name"`
	ID                disk.ID     `json:"id"`
	ReplicationFactor int16       `json:"replication_factor"`
	Settings          Settings    `json:"settings,omitempty"`
	Partitions        []Partition `json:"partitions"`
}

// Disk is a disk's entry.
type Disk struct {
	// Path is where it was last mounted.
	Path string `json:"path"`
	// Added says that it is used whether or not log.dirs has it.
	Added bool `json:"added,omitzero"`
	// A disk that is Draining takes no new copies, and gives up those that it has. One that is Retired is never used again.
	Draining bool `json:"draining,omitzero"`
	Retired  bool `json:"retired,omitzero"`
	// Absent says that changes are being made without it, since the running time LeftAt.
	Absent bool          `json:"absent,omitzero"`
	LeftAt time.Duration `json:"left_at,omitzero"`
}

// Tombstone is a topic's deleted copies on one disk, whose directories may still be there.
type Tombstone struct {
	Disk       disk.ID `json:"disk"`
	Name       string  `json:"name"`
	ID         disk.ID `json:"id"`
	Partitions []int32 `json:"partitions"`
	// Forked says that they may hold another history's records, and are to be set aside instead.
	Forked bool `json:"forked,omitzero"`
}

// Change is one atomic step. Its parts apply in the order of its fields.
type Change struct {
	Start *Start           `json:"start,omitempty"`
	Disks map[disk.ID]Disk `json:"disks,omitempty"`
	// Forked lists disks that ran apart from this history.
	Forked      []disk.ID    `json:"forked,omitempty"`
	Corrections []Correction `json:"corrections,omitempty"`
	// Ceiling raises every partition's, so that a failover does not land on the offsets of a history that is set aside.
	Ceiling int64       `json:"ceiling,omitempty"`
	Place   []Placement `json:"place,omitempty"`
	Delete  []string    `json:"delete,omitempty"`
	// Buried lists disks from which the tombstones' directories are durably gone.
	Buried []disk.ID `json:"buried,omitempty"`
	Create []*Topic  `json:"create,omitempty"`
	// Grow has the partitions to add to topics.
	Grow map[string][]Partition `json:"grow,omitempty"`
	// TopicSettings and BrokerSettings replace all that is set for each topic or broker that they name.
	TopicSettings  map[string]Settings `json:"topic_settings,omitempty"`
	BrokerSettings map[string]Settings `json:"broker_settings,omitempty"`
	Access         AccessChange        `json:"access,omitzero"`
	// NextProducerID raises the state's.
	NextProducerID int64          `json:"next_producer_id,omitempty"`
	Ballot         *BallotChange  `json:"ballot,omitempty"`
	AgeLead        *time.Duration `json:"age_lead,omitempty"`
}

// Placement replaces a partition's entry. The copies that it leaves out get tombstones.
type Placement struct {
	Topic string `json:"topic"`
	Index int32  `json:"index"`
	Partition
}

// Start begins an era.
type Start struct {
	Era disk.ID `json:"era"`
	// EpochStep is added to every leader epoch. Any stop may have lost records that a client saw, such as cached ones, and
	// a new epoch makes clients check their positions.
	EpochStep int32 `json:"epoch_step"`
	// CeilingStep is added to every ceiling.
	CeilingStep int64 `json:"ceiling_step,omitzero"`
	// Doubts are added to the state's.
	Doubts []disk.ID `json:"doubts,omitempty"`
}

func newState() *State {
	s := new(State)
	s.derive()
	return s
}

// derive completes a state that was just decoded.
func (s *State) derive() {
	if s.Disks == nil {
		s.Disks = make(map[disk.ID]Disk)
	}
	if s.Topics == nil {
		s.Topics = make(map[string]*Topic)
	}
	if s.BrokerSettings == nil {
		s.BrokerSettings = make(map[string]Settings)
	}
	s.byMetricName, s.load = make(map[string]string, len(s.Topics)), make(map[disk.ID]int)
	for _, topic := range s.Topics {
		s.add(topic)
	}
}

func (s *State) apply(change Change) {
	s.Sequence++
	if change.Start != nil {
		s.start(change.Start)
	}
	maps.Copy(s.Disks, change.Disks)
	s.settleDoubts(change)
	for _, id := range change.Forked {
		s.markForked(id)
	}
	for _, correction := range change.Corrections {
		s.correct(correction)
	}
	if change.Ceiling > 0 {
		s.raiseCeilings(change.Ceiling)
	}
	for _, placement := range change.Place {
		s.place(s.Topics[placement.Topic], placement.Index, placement.Partition)
	}
	for _, name := range change.Delete {
		s.remove(s.Topics[name])
	}
	s.Tombstones = slices.DeleteFunc(s.Tombstones, func(t Tombstone) bool { return slices.Contains(change.Buried, t.Disk) || s.Disks[t.Disk].Retired })
	for _, topic := range change.Create {
		s.add(topic)
	}
	for name, added := range change.Grow {
		s.Topics[name].Partitions = append(s.Topics[name].Partitions, added...)
		s.count(added)
	}
	for name, settings := range change.TopicSettings {
		s.Topics[name].Settings = settings
	}
	maps.Copy(s.BrokerSettings, change.BrokerSettings)
	s.Access = s.Access.After(change.Access)
	s.NextProducerID = max(s.NextProducerID, change.NextProducerID)
	if change.AgeLead != nil {
		s.AgeLead = *change.AgeLead
	}
	if change.Ballot != nil {
		s.changeBallot(change.Ballot)
	}
}

func (s *State) start(start *Start) {
	s.Doubts = append(s.Doubts, start.Doubts...)
	s.Eras = append(s.Eras[max(0, len(s.Eras)+1-maxEras):], Era{ID: start.Era, First: s.Sequence})
	for _, topic := range s.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].LeaderEpoch += start.EpochStep
			topic.Partitions[i].Ceiling += start.CeilingStep
		}
	}
}

func (s *State) add(topic *Topic) {
	s.Topics[topic.Name] = topic
	s.byMetricName[metricName(topic.Name)] = topic.Name
	s.count(topic.Partitions)
}

func (s *State) count(added []Partition) {
	s.partitions += len(added)
	for _, partition := range added {
		for _, c := range partition.Copies {
			s.load[c.Disk]++
		}
	}
}

func (s *State) remove(topic *Topic) {
	delete(s.Topics, topic.Name)
	delete(s.byMetricName, metricName(topic.Name))
	s.partitions -= len(topic.Partitions)
	for index := range topic.Partitions {
		s.place(topic, int32(index), Partition{})
	}
}

func (s *State) place(topic *Topic, index int32, next Partition) {
	for _, c := range topic.Partitions[index].Copies {
		s.load[c.Disk]--
		if next.On(c.Disk) == nil {
			s.entomb(Tombstone{Disk: c.Disk, Name: topic.Name, ID: topic.ID, Forked: c.Forked}, index)
		}
	}
	for _, c := range next.Copies {
		s.load[c.Disk]++
	}
	topic.Partitions[index] = next.Clone()
}

func (s *State) entomb(tombstone Tombstone, index int32) {
	// A change goes through a topic's partitions together, so the one to add to is among the last.
	for i := len(s.Tombstones) - 1; i >= 0 && s.Tombstones[i].ID == tombstone.ID; i-- {
		if t := &s.Tombstones[i]; t.Disk == tombstone.Disk && t.Forked == tombstone.Forked {
			t.Partitions = append(t.Partitions, index)
			return
		}
	}
	tombstone.Partitions = []int32{index}
	s.Tombstones = append(s.Tombstones, tombstone)
}

// HighestCeiling is above every offset that this history has given out.
func (s *State) HighestCeiling() (highest int64) {
	for _, topic := range s.Topics {
		for _, partition := range topic.Partitions {
			highest = max(highest, partition.Ceiling)
		}
	}
	return highest
}

// Haunted reports whether a disk may still hold a deleted directory of a topic's name, which it could not tell from a
// new one.
func (s *State) Haunted(id disk.ID, name string) bool {
	return slices.ContainsFunc(s.Tombstones, func(t Tombstone) bool { return t.Disk == id && t.Name == name })
}

// metricName is a topic's name as Kafka's metrics spell it. No two topics may share it.
func metricName(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

// descendsFrom reports whether s is other, or came from it by further changes.
func (s *State) descendsFrom(other *State) bool {
	if len(other.Eras) == 0 || len(s.Eras) == maxEras && other.Sequence < s.Eras[0].First {
		return true
	}
	i := slices.Index(s.Eras, other.Eras[len(other.Eras)-1])
	return i >= 0 && (i == len(s.Eras)-1 || other.Sequence < s.Eras[i+1].First)
}
