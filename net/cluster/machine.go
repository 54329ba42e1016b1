package cluster

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"kedge/store/control"
)

// A machine is what the log's entries are applied to.
type machine struct {
	State *control.State `json:"state"`
	// Recent has the last proposals, each of which its box may have made more than once.
	Recent []uint64 `json:"recent,omitempty"`
}

const maxRecent = 256

type proposal struct {
	ID      uint64          `json:"id"`
	Command control.Command `json:"command"`
}

func (m *machine) apply(entry *raftpb.Entry) (id uint64, err error) {
	if entry.GetType() != raftpb.EntryNormal || len(entry.GetData()) == 0 {
		return 0, nil
	}
	var p proposal
	must(json.Unmarshal(entry.GetData(), &p))
	if slices.Contains(m.Recent, p.ID) {
		return 0, nil
	}
	m.Recent = append(m.Recent[max(0, len(m.Recent)+1-maxRecent):], p.ID)
	m.State, err = m.State.Apply(p.Command)
	return p.ID, err
}

// must is for encoding our own values, and decoding what has passed a checksum since.
func must(err error) {
	if err != nil {
		panic(fmt.Sprintf("cluster: %v", err))
	}
}
