package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"kedge/store"
	"kedge/store/disk"
	"kedge/store/partition"
	"kedge/store/txn"
)

// What one box can ask of another, besides records.
const (
	pingMethod  = "ping"
	raftMethod  = "raft"
	awaitMethod = "await"
	enrolMethod = "enrol"
	markMethod  = "mark"
)

var (
	errOtherBox     = errors.New("the box at that address has another node.id")
	errOtherCluster = errors.New("it belongs to another cluster; a box that joins must start with empty disks")
	errNoAddress    = errors.New("the cluster has no such box")
)

var (
	coordinatorRefusals = []error{
		txn.ErrInvalidID, txn.ErrProducerID, txn.ErrFenced, txn.ErrBusy, txn.ErrNotAdded, txn.ErrUnavailable, txn.ErrNotCoordinator,
	}
	// refusals are the errors that keep their identity on the way back, by their place here.
	refusals = append([]error{errOtherBox, errOtherCluster}, coordinatorRefusals...)
)

type request struct {
	From     int32           `json:"from"`
	To       int32           `json:"to"`
	Founding disk.ID         `json:"founding,omitzero"`
	Body     json.RawMessage `json:"body"`
}

type reply[Body any] struct {
	Body    Body   `json:"body,omitzero"`
	Error   string `json:"error,omitzero"`
	Refusal int    `json:"refusal,omitzero"` // counts from one
}

func call[Body any](ctx context.Context, n *Node, to int32, method string, body any) (Body, error) {
	var answer reply[Body]
	address := n.Address(to)
	if address == "" {
		return answer.Body, errNoAddress
	}
	r := request{From: n.self, To: to, Founding: n.standing.Load().founding}
	var err error
	r.Body, err = json.Marshal(body)
	must(err)
	data, err := json.Marshal(r)
	must(err)
	if data, err = n.Network.Call(ctx, address, method, data); err == nil {
		err = json.Unmarshal(data, &answer)
	}
	switch {
	case err != nil:
	case answer.Refusal > 0 && answer.Refusal <= len(refusals):
		err = refusals[answer.Refusal-1]
	case answer.Error != "":
		err = errors.New(answer.Error)
	}
	return answer.Body, err
}

// Answer serves another box's Call.
func (n *Node) Answer(ctx context.Context, method string, data []byte) []byte {
	var answer reply[any]
	var err error
	if answer.Body, err = n.answer(ctx, method, data); err != nil {
		answer.Error, answer.Refusal = err.Error(), 1+slices.IndexFunc(refusals, func(known error) bool { return errors.Is(err, known) })
	}
	data, err = json.Marshal(answer)
	must(err)
	return data
}

func (n *Node) answer(ctx context.Context, method string, data []byte) (any, error) {
	var r request
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	// A box that has not joined may ask and be asked only what leads to that.
	if err := n.admit(r.To, r.Founding, method == pingMethod || method == raftMethod); err != nil {
		return nil, err
	}
	switch method {
	case pingMethod:
		return serve(r, func(g greeting) (any, error) { return n.greet(r.From, g), nil })
	case raftMethod:
		return serve(r, func(messages [][]byte) (any, error) { return nil, n.receive(ctx, messages) })
	case awaitMethod:
		return serve(r, func(index uint64) (any, error) { return nil, n.adopted.await(ctx, index) })
	case enrolMethod:
		return serve(r, func(e store.Enrolment) (any, error) { return n.Store.Vouch(e) })
	case markMethod:
		return serve(r, func(m store.Marker) (any, error) { return nil, n.Store.Mark(m) })
	}
	return nil, fmt.Errorf("this release cannot answer %q", method)
}

func (n *Node) admit(to int32, founding disk.ID, joining bool) error {
	switch own := n.standing.Load().founding; {
	case to != n.self:
		return errOtherBox
	case founding != own && (!joining || founding != disk.ID{} && own != disk.ID{}):
		return errOtherCluster
	}
	return nil
}

func serve[Body any](r request, handle func(Body) (any, error)) (any, error) {
	var body Body
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return nil, err
	}
	return handle(body)
}

func (n *Node) receive(ctx context.Context, encoded [][]byte) error {
	messages := make([]*raftpb.Message, len(encoded))
	for i, data := range encoded {
		messages[i] = new(raftpb.Message)
		if err := proto.Unmarshal(data, messages[i]); err != nil {
			return err
		}
	}
	if !n.post(ctx, func(q *quorum) {
		for _, m := range messages {
			q.step(m)
		}
	}) {
		return store.ErrNoMajority
	}
	return nil
}

// Enrol implements store.Peers.
func (n *Node) Enrol(ctx context.Context, node int32, e store.Enrolment) (partition.Serial, error) {
	ctx, cancel := n.whileAnswering(ctx, node)
	defer cancel()
	serial, err := call[partition.Serial](ctx, n, node, enrolMethod, e)
	if err != nil && !slices.Contains(coordinatorRefusals, err) {
		err = txn.ErrUnavailable
	}
	return serial, err
}

// Mark implements store.Peers.
func (n *Node) Mark(ctx context.Context, node int32, m store.Marker) error {
	ctx, cancel := n.whileAnswering(ctx, node)
	defer cancel()
	_, err := call[struct{}](ctx, n, node, markMethod, m)
	return err
}
