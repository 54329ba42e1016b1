package uplink

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/store/batch"
)

// A batch says how many uplinks it has crossed, but not which. So that a box can relay it and yet never send it back to
// where it began, each kedge tells the uplinks that connect to it where its own lead. One that finds itself there is in a ring.

const (
	// RoutesTag is the tagged field of a Metadata reply that has the routes, and of its request that says how long the asker
	// has run. Kafka numbers its own from 0.
	RoutesTag = 10_000
	// maxRoute bounds what an upstream can make a box remember.
	maxRoute = 256
)

// A route is where a box's uplinks of one direction lead, and theirs in turn.
type route struct {
	// Hops has the fewest uplinks to each box, by its name in routes. The box itself is at zero.
	Hops map[string]int32 `json:"hops"`
	// Partial says that some of those uplinks have not been connected since their box started, or since the asker did.
	Partial bool `json:"partial,omitzero"`
}

// include takes in a route that begins so many uplinks away. What is too far for any record is left out, or the name of
// a box that has gone would go round a ring for ever.
func (r *route) include(other route, away int32) {
	if r.Hops == nil {
		r.Hops = make(map[string]int32)
	}
	for name, hops := range other.Hops {
		if before, known := r.Hops[name]; 0 <= hops && hops <= config.MaxHops-away && (known && hops+away < before || !known && len(r.Hops) < maxRoute) {
			r.Hops[name] = hops + away
		}
	}
	r.Partial = r.Partial || other.Partial
}

// scouting is what a flow has learnt of its upstream.
type scouting struct {
	ahead route
	// of is the client that asked. A new round asks again, since the upstream may have restarted with other uplinks.
	of      peer
	askedAt time.Time
	// doubtedSince is when its answers began to be partial.
	doubtedSince time.Time
}

// ownName is the same for the boxes of a cluster. A relay that was cloned from the same disk as those that it serves has
// their cluster id, but not their upstreams.
func (o Options) ownName() string {
	identity := []byte(o.Store.ClusterID())
	for _, u := range o.Store.Settings().Uplinks {
		identity = fmt.Append(identity, u.Brokers)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(identity))
}

// Routes is the value of RoutesTag in the reply to a request. A route from before the asker started is looked at again, since
// it may have the asker under a former name: that changes with its uplinks.
func (u *Uplinks) Routes(request *kmsg.MetadataRequest) []byte {
	askerAge := tagged[time.Duration](request.UnknownTags)
	own := u.book.ownName()
	routes := map[Direction]*route{Push: {Hops: map[string]int32{own: 0}}, Pull: {Hops: map[string]int32{own: 0}}}
	for _, f := range u.flows {
		f.mu.Lock()
		outdated := f.state != Standby && (f.askedAt.IsZero() || askerAge > 0 && time.Since(f.askedAt) > askerAge)
		if outdated {
			nudge(f.outdated)
		}
		routes[f.direction].include(route{f.ahead.Hops, f.ahead.Partial || outdated}, 0)
		f.mu.Unlock()
	}
	return marshal(routes)
}

// askRoute returns an empty route if the upstream is not a kedge. Of a cluster's boxes, only the one that pulls knows where from.
func (f *flow) askRoute(ctx context.Context, upstream peer) (ahead route, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	request.UnknownTags.Set(RoutesTag, marshal(time.Since(f.began)))
	reply, err := request.RequestWith(ctx, upstream)
	if err != nil {
		return ahead, err
	}
	if ahead.include(routeIn(reply, f.direction), 1); f.direction == Push || len(ahead.Hops) == 0 || len(reply.Brokers) == 1 {
		return ahead, nil
	}
	for _, broker := range reply.Brokers {
		if reply, err := request.RequestWith(ctx, upstream.Broker(int(broker.NodeID))); err == nil {
			ahead.include(routeIn(reply, f.direction), 1)
		} else {
			ahead.Partial = true
		}
	}
	return ahead, nil
}

func routeIn(reply *kmsg.MetadataResponse, direction Direction) route {
	return tagged[map[Direction]route](reply.UnknownTags)[direction]
}

// tagged returns the value of RoutesTag, or else zero: another make of broker may have a use for the tag.
func tagged[Value any](tags kmsg.Tags) (found Value) {
	tags.Each(func(tag uint32, data []byte) {
		var value Value
		if tag == RoutesTag && json.Unmarshal(data, &value) == nil {
			found = value
		}
	})
	return found
}

// scout asks the upstream for its route, unless it has just done so. It returns how many uplinks a record may have crossed
// once it has crossed this one, and whether that is settled. The boxes of a site that starts all at once are given
// timeout.ms to find each other. An upstream whose own link stays down for longer is taken to lead nowhere else.
func (f *flow) scout(ctx context.Context, upstream peer) (maxHops int32, settled bool, _ error) {
	own := f.ownName()
	f.mu.Lock()
	s := f.scouting
	f.mu.Unlock()
	if time.Since(s.askedAt) >= min(lookInterval, f.Refresh) || s.of != upstream {
		ahead, err := f.askRoute(ctx, upstream)
		if err != nil {
			return 0, false, err
		}
		if ahead.Partial = ahead.Partial && ahead.Hops[own] == 0; !s.ahead.Partial {
			s.doubtedSince = time.Now()
		}
		s.ahead, s.of, s.askedAt = ahead, upstream, time.Now()
		f.mu.Lock()
		f.scouting = s
		f.mu.Unlock()
	}
	if ring := s.ahead.Hops[own]; ring > 0 {
		return max(ring-1, 1), true, nil
	}
	return config.MaxHops, !s.ahead.Partial || time.Since(s.doubtedSince) > f.Timeout, nil
}

// reachesKedge goes by the last answer, in which a kedge names at least itself.
func (f *flow) reachesKedge() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.ahead.Hops) > 0
}

// watchRoute keeps the route fresh for the boxes that ask this one, and so also tests an idle link.
func (f *flow) watchRoute(upstream peer) task {
	return func(ctx context.Context, _ chan<- load) error {
		for {
			_, settled, err := f.scout(ctx, upstream)
			pause := f.Refresh
			if !settled {
				pause = min(pause, lookInterval)
			}
			if err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-f.outdated:
			case <-time.After(pause):
			}
		}
	}
}

// settleHops comes before the packing of some batches. It waits only if they include one that would be relayed.
func (k *packer) settleHops(ctx context.Context, upstream peer, data []byte) error {
	var relays bool
	for b := range batches(data) {
		relays = relays || b.Journey().Hops > 0 && b.Journey().Pulled == (k.direction == Pull)
	}
	if k.maxHops = k.MaxHops; k.MaxHops > 0 || !relays {
		return nil
	}
	for {
		maxHops, settled, err := k.scout(ctx, upstream)
		if k.maxHops = maxHops; err != nil || settled {
			return err
		}
		if !sleep(ctx.Done(), min(lookInterval, k.Refresh)) {
			return context.Cause(ctx)
		}
	}
}

// onward says how far a batch will have come once it has crossed, and whether it may. Records go up and then down, a limited
// number of times each way, so no arrangement of uplinks can send them round for ever.
func (k *packer) onward(j batch.Journey) (batch.Journey, bool) {
	if k.direction == Pull && !j.Pulled {
		return batch.Journey{Pulled: true, Hops: 1}, true
	}
	return batch.Journey{Pulled: j.Pulled, Hops: j.Hops + 1}, j.Pulled == (k.direction == Pull) && j.Hops < max(k.maxHops, 1)
}
