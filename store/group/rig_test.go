package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/store/batch"
)

var testSettings = config.Groups{
	MinSessionTimeout:      3 * time.Second,
	MaxSessionTimeout:      30 * time.Minute,
	MaxSize:                1 << 20,
	OffsetMetadataMaxBytes: 4096,
	ShardMemory:            1 << 30,

	OffsetsRetention:              24 * time.Hour,
	OffsetsRetentionCheckInterval: 10 * time.Minute,

	Consumer: config.ConsumerGroups{
		SessionTimeout: 45 * time.Second, MaxSize: 1 << 20, Assignors: []string{"uniform", "range"}, Upgrade: true, Downgrade: true,
	},
}

// A rig is everything around a state: a clock, a log, topics, and clients that remember what they were told.
// It is driven by lines such as "join a session=5s", and says what happened in lines too.
type rig struct {
	*state
	now     time.Time
	log     []entry
	topics  fakeTopics
	clients map[string]*client
	asked   map[ticket]string // "a join", for each ticket that has no reply yet
	tickets ticket
	said    []string
}

// An entry of the log is a record or a marker.
type entry struct {
	batch.Record
	producer int64
	marker   batch.Batch
}

type client struct {
	Caller
	led    []Subscription
	synced func(assignment []byte)
}

func newRig() *rig {
	topics := fakeTopics{"t": {id: 1, partitions: 2, end: 100}, "u": {id: 2, partitions: 2, end: 100}}
	return &rig{
		state:   newState(testSettings, &directory{topics: topics}, start),
		now:     start,
		topics:  topics,
		clients: map[string]*client{},
		asked:   map[ticket]string{},
	}
}

type fakeTopics map[string]*fakeTopic

type fakeTopic struct {
	id         byte
	partitions int32
	end        int64 // negative while offline
	retention  time.Duration
}

func (f fakeTopics) TopicID(name string) ([16]byte, int32, bool) {
	if f[name] == nil {
		return [16]byte{}, 0, false
	}
	return [16]byte{f[name].id}, f[name].partitions, true
}

func (f fakeTopics) ListTopics() (all []TopicInfo) {
	for name, t := range f {
		all = append(all, TopicInfo{name, [16]byte{t.id}, t.partitions})
	}
	return all
}

func (f fakeTopics) Retention(name string) time.Duration { return f[name].retention }

func (f fakeTopics) EndOffset(name string, _ int32) (int64, bool) {
	return f[name].end, f[name].end >= 0
}

// options are the key=value words of a line.
type options map[string]string

func (o options) duration(key, otherwise string) time.Duration {
	return must(time.ParseDuration(cmp.Or(o[key], otherwise)))
}

func (o options) number(key string, otherwise int) int {
	return must(strconv.Atoi(cmp.Or(o[key], strconv.Itoa(otherwise))))
}

func (o options) has(key string) bool { _, ok := o[key]; return ok }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// run carries out a line, which is a verb, its subject and options.
func (r *rig) run(line string) []string {
	words := append(strings.Fields(line), "")
	verb, subject, o := words[0], words[1], options{}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		o[key] = value
	}

	r.said = nil
	switch verb {
	case "set":
		r.settings.InitialRebalanceDelay = o.duration("delay", "0s")
		r.settings.OffsetsRetention = o.duration("retention", "24h")
		r.settings.MaxSize = int32(o.number("size", int(testSettings.MaxSize)))
	case "wait":
		r.wait(must(time.ParseDuration(subject)))
	case "restart":
		r.restart()
	case "recreate": // a topic; with "unheard", the state is not told
		if id, _, _ := r.topics.TopicID(subject); !o.has("unheard") {
			r.dropTopic(r.now, subject, id)
		}
		r.topics[subject].id += 2
		r.directory.invalidate()
	case "grow":
		r.topics[subject].partitions++
		r.directory.invalidate()
	case "truncate":
		r.topics[subject].end = int64(o.number("end", 0))
	case "end": // a producer's transaction
		r.endTransaction(r.now, batch.Producer{ID: must(strconv.ParseInt(subject, 10, 64))}, o.has("commit"))
	case "rewind": // the running time, as a crash does
		r.origin = r.origin.Add(must(time.ParseDuration(subject)))
		r.restart()
	case "delete": // a group, or with a topic its offset there
		if o.has("topic") {
			outcomes, err := r.deleteOffsets(r.now, subject, []TopicPartition{{Topic: o["topic"]}})
			r.outcome(subject, verb, cmp.Or(append(outcomes, err)...))
		} else {
			r.outcome(subject, verb, r.deleteGroup(r.now, subject))
		}
	case "groups":
		r.say("groups: %v", slices.Sorted(maps.Keys(r.groups)))
	default:
		r.request(verb, subject, o)
	}
	r.wait(0)
	return r.said
}

func (r *rig) request(verb, name string, o options) {
	c := r.clients[name]
	if c == nil {
		c = &client{Group: cmp.Or(o["group"], "g"), InstanceID: o["instance"], Generation: -1}
		r.clients[name] = c
	}
	switch verb {
	case "join":
		t := r.ticket(name, verb)
		r.join(r.now, t, c.joinRequest(name, o), fmt.Sprint(t))
	case "sync":
		req := SyncRequest{Caller: c.Caller}
		for _, m := range c.led {
			req.Assignments = append(req.Assignments, Assignment{m.MemberID, fmt.Appendf(nil, "%s@%d", m.MemberID, c.Generation)})
		}
		r.sync(r.now, r.ticket(name, verb), req)
	case "heartbeat":
		r.outcome(name, verb, r.heartbeat(r.now, c.Caller))
	case "leave":
		r.outcome(name, verb, r.leave(r.now, c.Group, []Identity{c.Identity})[0])
	case "commit":
		tp := TopicPartition{cmp.Or(o["topic"], "t"), int32(o.number("partition", 0))}
		id, _, _ := r.topics.TopicID(tp.Topic)
		offsets := []Offset{{tp, id, int64(o.number("offset", 0)), int32(o.number("epoch", -1)), o["metadata"], false}}
		if o.has("producer") {
			r.outcome(name, verb, r.commitInTransaction(r.now, c.Caller, batch.Producer{ID: int64(o.number("producer", 0))}, offsets)[0])
		} else {
			r.outcome(name, verb, r.commit(r.now, c.Caller, offsets)[0])
		}
	case "fetch":
		for _, held := range r.fetchAll(c.Group) {
			r.say("%s fetch: %s/%d offset=%d epoch=%d", name, held.Topic, held.Partition, held.Offset, held.LeaderEpoch)
			if held.Unstable {
				r.said[len(r.said)-1] += " unstable"
			}
		}
	default:
		panic("unknown verb " + verb)
	}
}

func (c *client) joinRequest(name string, o options) JoinRequest {
	if o.has("anew") {
		c.MemberID = ""
	}
	req := JoinRequest{
		Group: c.Group, Identity: c.Identity, ClientID: name, ProtocolType: "consumer",
		SessionTimeout: o.duration("session", "10s"), RebalanceTimeout: o.duration("rebalance", "60s"),
		RequireMemberID: o.has("v4"), CanSkipAssignment: o.has("v9"),
	}
	for protocol := range strings.SplitSeq(cmp.Or(o["protocols"], "range"), ",") {
		metadata := []byte(protocol + o["wants"])
		if o.has("topics") {
			metadata = (&kmsg.ConsumerMemberMetadata{Topics: strings.Split(o["topics"], ",")}).AppendTo(nil)
		}
		req.Protocols = append(req.Protocols, Protocol{protocol, metadata})
	}
	return req
}

func (r *rig) ticket(name, verb string) ticket {
	r.tickets++
	r.asked[r.tickets] = name + " " + verb
	return r.tickets
}

// wait moves the clock from alarm to alarm, as a shard does.
func (r *rig) wait(d time.Duration) {
	until := r.now.Add(d)
	for r.drain(); len(r.timers) > 0 && !r.timers.next().After(until); r.drain() {
		if next := r.timers.next(); next.After(r.now) {
			r.now = next
		}
		r.timers.advance(r.now)
	}
	r.now = until
}

func (r *rig) restart() {
	clear(r.asked)
	origin := r.origin
	r.state = replayed(r.settings, r.log)
	r.origin, r.directory = origin, &directory{topics: r.topics}
	r.reconcile(r.now, r.topics, true)
	r.resume(r.now)
}

func replayed(settings config.Groups, log []entry) *state {
	s := newState(settings, &directory{topics: fakeTopics{}}, start)
	for _, e := range log {
		b := e.marker
		if b == nil {
			if b = batch.Build(nil, []batch.Record{e.Record}); e.producer != noProducer {
				b.MakeTransactional(batch.Producer{ID: e.producer})
			}
		}
		if err := s.replayBatch(b); err != nil {
			panic(err)
		}
	}
	return s
}

// drain carries out the effects.
func (r *rig) drain() {
	out := r.take()
	if out.marker != nil {
		r.log = append(r.log, entry{producer: out.marker.ProducerID(), marker: out.marker})
	}
	for _, record := range out.records {
		r.log = append(r.log, entry{Record: record, producer: cmp.Or(out.transaction, &batch.Producer{ID: noProducer}).ID})
		r.say("log: %s", describe(record))
	}
	for _, each := range out.replies {
		r.deliver(each)
	}
}

func (r *rig) deliver(each reply) {
	name, verb, ok := strings.Cut(r.asked[each.to], " ")
	if !ok {
		panic(fmt.Sprint("a second reply to ticket ", each.to))
	}
	delete(r.asked, each.to)

	c, joined := r.clients[name], each.join
	if verb == "join" {
		c.MemberID = joined.MemberID
	}
	switch {
	case each.err != nil:
		r.say("%s %s: %v", name, verb, each.err)
	case verb == "sync":
		r.say("%s sync: %q", name, each.sync.Assignment)
		if c.synced != nil {
			c.synced(each.sync.Assignment)
		}
	default:
		c.Generation, c.led = joined.Generation, joined.Members
		line := fmt.Sprintf("%s join: id=%s generation=%d %s leader=%s", name, c.MemberID, c.Generation, joined.Protocol, joined.Leader)
		for _, m := range joined.Members {
			line += " +" + m.MemberID
		}
		if joined.SkipAssignment {
			line += " skip-assignment"
		}
		r.say("%s", line)
	}
}

func (r *rig) outcome(name, verb string, err error) {
	r.drain()
	if err == nil {
		r.say("%s %s: ok", name, verb)
	} else {
		r.say("%s %s: %v", name, verb, err)
	}
}

func (r *rig) say(format string, args ...any) { r.said = append(r.said, fmt.Sprintf(format, args...)) }

// decode reads a key or value as Kafka's tools would.
func decode[T any, P interface {
	*T
	ReadFrom([]byte) error
}](data []byte) T {
	var v T
	return *must(&v, P(&v).ReadFrom(data))
}

func describe(record batch.Record) string {
	if record.Key[1] > groupKeyType {
		return fmt.Sprintf("%q of %d bytes", record.Key, len(record.Value))
	}
	if record.Key[1] == offsetKeyType {
		key := decode[kmsg.OffsetCommitKey](record.Key)
		name := fmt.Sprintf("%s %s/%d", key.Group, key.Topic, key.Partition)
		if record.Value == nil {
			return name + " erased"
		}
		return fmt.Sprintf("%s offset=%d", name, decode[kmsg.OffsetCommitValue](record.Value).Offset)
	}
	name := decode[kmsg.GroupMetadataKey](record.Key).Group
	if record.Value == nil {
		return name + " erased"
	}
	value := decode[kmsg.GroupMetadataValue](record.Value)
	words := []string{name, fmt.Sprint("generation=", value.Generation)}
	for _, m := range value.Members {
		words = append(words, "+"+m.MemberID)
	}
	return strings.Join(words, " ")
}

// plain makes entries of records that are in no transaction.
func plain(records []batch.Record) []entry {
	var log []entry
	for _, record := range records {
		log = append(log, entry{Record: record, producer: noProducer})
	}
	return log
}
