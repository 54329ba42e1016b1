package uplink

import (
	"encoding/json"
	"maps"
	"slices"

	"kedge/store/batch"
	"kedge/store/disk"
)

// A heading says what a record of the logbook is about. Each box has pages of its own for the lanes that it has pushed, so that
// one which has lost the lead, and does not know, cannot overwrite its successor's.
type heading struct {
	Direction Direction `json:"direction"`
	Uplink    string    `json:"uplink"`
	source
	Node int32 `json:"node"`
}

// A page is what the logbook says of a lane.
type page struct {
	position
	// Claim is the leader epoch in which the box last set out to push the lane.
	Claim int32 `json:"claim,omitzero"`
	// Writers may have committed a later position upstream.
	Writers []writer `json:"writers,omitzero"`
}

// A writer is one run of one box, as the upstream knows it.
type writer struct {
	// ID is its transactional id, and the key of its positions.
	ID string `json:"id"`
	// Epoch is the last in which it claimed the lane.
	Epoch int32 `json:"epoch"`
	// Its last positions are in this partition of the positions topic, not before From.
	TopicID   disk.ID `json:"topic_id"`
	Partition int32   `json:"partition"`
	From      int64   `json:"from"`
}

// with returns writers that include w.
func with(writers []writer, w writer) []writer {
	i := slices.IndexFunc(writers, func(other writer) bool { return other.ID == w.ID })
	if writers = slices.Clone(writers); i < 0 {
		return append(writers, w)
	}
	writers[i].Epoch, writers[i].From = max(writers[i].Epoch, w.Epoch), max(writers[i].From, w.From)
	return writers
}

// pages are every box's for one lane, by node.
type pages map[int32]page

// merged leaves out the writers of a box whose work a later one has taken into its position.
func (ps pages) merged() page {
	all := page{position: nowhere}
	for _, p := range ps {
		all.position, all.Claim = further(all.position, p.position), max(all.Claim, p.Claim)
	}
	for _, node := range slices.Sorted(maps.Keys(ps)) {
		for _, w := range ps[node].Writers {
			if ps[node].Claim >= all.Epoch {
				all.Writers = with(all.Writers, w)
			}
		}
	}
	return all
}

func recordOf(h heading, p *page) batch.Record {
	r := batch.Record{Key: marshal(h)}
	if p != nil {
		r.Value = marshal(p)
	}
	return r
}

func marshal(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // it takes every value of these types
	}
	return encoded
}

// parseRecord returns a nil page for a tombstone.
func parseRecord(r batch.Record) (h heading, p *page, err error) {
	if err = json.Unmarshal(r.Key, &h); err == nil && r.Value != nil {
		err = json.Unmarshal(r.Value, &p)
	}
	return h, p, err
}
