package api

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/meter"
	"kedge/store/control"
)

// errCutOff closes a client's connection, which is what sends every kind of client to another box.
var errCutOff = meter.CutOff.Because("this box is not in touch with a majority of its cluster")

// In a cluster a local caller is given made-up addresses, which its own dialer turns back into boxes. No resolver knows them.
const (
	localHost = "box-%d.invalid"
	localPort = 9092
)

// BoxAt returns the box that an address was made up for, if it was.
func BoxAt(address string) (node int32, madeUp bool) {
	_, err := fmt.Sscanf(address, localHost+":", &node)
	return node, err == nil
}

// endpoint returns where the client should look for a box, if that can serve it.
func (s *Session) endpoint(node int32) (Endpoint, bool) {
	view := s.store.View()
	if view == nil {
		return s.client.Advertised, node == s.settings.NodeID
	}
	box := view.Boxes[node]
	endpoint, listens := s.addressOf(node, box)
	if !s.store.InTouch() {
		return endpoint, listens && node == s.settings.NodeID // what it knows of the others is out of date
	}
	return endpoint, listens && box.Live && box.Broker
}

func (s *Session) addressOf(node int32, box control.Box) (_ Endpoint, listens bool) {
	if s.caller.IsLocal() {
		return Endpoint{fmt.Sprintf(localHost, node), localPort}, true
	}
	endpoint, listens := box.Endpoints[s.client.Listener]
	return Endpoint(endpoint), listens
}

// nodes lists the boxes that hold partitions, whether or not they run.
func (s *Session) nodes() []int32 {
	if view := s.store.View(); view != nil && s.store.InTouch() {
		return view.Brokers()
	}
	return []int32{s.settings.NodeID}
}

// brokers lists the boxes that can serve the client, and names one for it to send its administration to, which any can take.
func (s *Session) brokers() (brokers []kmsg.MetadataResponseBroker, controller int32) {
	for _, node := range s.nodes() {
		if endpoint, ok := s.endpoint(node); ok {
			brokers = append(brokers, kmsg.MetadataResponseBroker{NodeID: node, Host: endpoint.Host, Port: endpoint.Port})
		}
	}
	switch {
	case slices.ContainsFunc(brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == s.settings.NodeID }):
		return brokers, s.settings.NodeID
	case brokers != nil:
		return brokers, brokers[0].NodeID
	}
	return nil, control.Nobody
}

// checkReplicas says whether a partition may be kept on these boxes.
func (s *Session) checkReplicas(replicas []int32) error {
	if view := s.store.View(); view != nil {
		return view.CheckReplicas(replicas)
	} else if len(replicas) != 1 || replicas[0] != s.settings.NodeID {
		return refusal{kerr.InvalidReplicaAssignment, fmt.Sprintf("the only broker is %d", s.settings.NodeID)}
	}
	return nil
}

// checkNewReplicas is checkReplicas for a partition that is yet to be made, in a topic whose others have factor replicas.
func (s *Session) checkNewReplicas(replicas []int32, factor int) error {
	switch err, view := s.checkReplicas(replicas), s.store.View(); {
	case err != nil || view == nil:
		return err
	case len(replicas) != factor:
		return fmt.Errorf("%w: it gives a partition %d replicas, and the others have %d", control.ErrAssignment, len(replicas), factor)
	case !slices.ContainsFunc(replicas, func(node int32) bool { return view.Boxes[node].Live }):
		return fmt.Errorf("%w: none of the brokers %v is running", control.ErrAssignment, replicas)
	}
	return nil
}
