package group

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
	"unsafe"
)

var start = time.Unix(1_800_000_000, 0)

func joinRequest(groupID string) JoinRequest {
	return JoinRequest{
		Group: groupID, ClientID: "client", ProtocolType: "consumer", Protocols: []Protocol{{Name: "range"}},
		SessionTimeout: 10 * time.Second, RebalanceTimeout: time.Minute,
	}
}

// tryJoin returns the reply that a join gets without the clock moving, which is the zero reply if it must wait.
func tryJoin(s *state, req JoinRequest) reply {
	t := ticket(1)
	if g := s.groups[req.Group]; g != nil {
		t += ticket(g.arrivals) + ticket(len(g.pending))
	}
	s.join(start, t, req, fmt.Sprint(t))
	s.timers.advance(start)
	for _, r := range s.take().replies {
		if r.to == t {
			return r
		}
	}
	return reply{}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got error %v, want %v", what, got, want)
	}
}

func TestAnOversizedJoinLeavesNothingBehind(t *testing.T) {
	long := strings.Repeat("n", maxNameBytes+1)
	for what, c := range map[string]struct {
		edit func(*JoinRequest)
		want error
	}{
		"group id":      {func(r *JoinRequest) { r.Group = long }, ErrInvalidGroupID},
		"instance id":   {func(r *JoinRequest) { r.InstanceID = long }, ErrTooLarge},
		"protocol type": {func(r *JoinRequest) { r.ProtocolType = long }, ErrTooLarge},
		"protocol name": {func(r *JoinRequest) { r.Protocols[0].Name = long }, ErrTooLarge},
		"protocols":     {func(r *JoinRequest) { r.Protocols = make([]Protocol, maxProtocols+1) }, ErrTooLarge},
		"subscription":  {func(r *JoinRequest) { r.Protocols[0].Metadata = make([]byte, maxSubscriptionBytes) }, ErrTooLarge},
	} {
		s, req := newRig().state, joinRequest("g")
		c.edit(&req)
		wantError(t, what, tryJoin(s, req).err, c.want)
		if len(s.groups) > 0 {
			t.Errorf("%s: a group is left", what)
		}
	}
}

func TestALongClientIDIsCutBetweenCharacters(t *testing.T) {
	req := joinRequest("g")
	req.ClientID = strings.Repeat("€", maxStringBytes/3)
	if id := tryJoin(newRig().state, req).join.MemberID; len(id) > maxNameBytes+2 || !strings.HasPrefix(id, "€") || !utf8.ValidString(id) {
		t.Errorf("got member id %q", id)
	}
}

func TestMembersShareTheBoundOnSubscriptions(t *testing.T) {
	s, req := newRig().state, joinRequest("g")
	req.Protocols[0].Metadata = make([]byte, maxSubscriptionBytes/2)
	first := tryJoin(s, req)
	wantError(t, "first member", first.err, nil)
	wantError(t, "second member", tryJoin(s, req).err, ErrTooLarge)
	req.MemberID = first.join.MemberID
	wantError(t, "first member again", tryJoin(s, req).err, nil)

	s.sync(start, 9, SyncRequest{
		Group: "g", MemberID: req.MemberID, Generation: 1,
		Assignments: []Assignment{{req.MemberID, make([]byte, maxAssignmentBytes+1)}},
	})
	wantError(t, "assignments", s.take().replies[0].err, ErrTooLarge)
}

func TestPendingMembersAreBounded(t *testing.T) {
	s, req := newRig().state, joinRequest("g")
	req.RequireMemberID = true
	for range maxPendingMembers {
		wantError(t, "within the bound", tryJoin(s, req).err, ErrMemberIDRequired)
	}
	wantError(t, "past the bound", tryJoin(s, req).err, ErrTooManyPending)
}

func TestGroupsAreBounded(t *testing.T) {
	s := newRig().state
	commit := func(id string) error { return s.commit(start, Caller{Group: id, Generation: -1}, []Offset{{}})[0] }
	for i := range maxGroupsPerShard {
		wantError(t, "within the bound", commit(fmt.Sprint(i)), nil)
	}
	wantError(t, "commit past the bound", commit("g"), ErrTooManyGroups)
	wantError(t, "join past the bound", tryJoin(s, joinRequest("g")).err, ErrTooManyGroups)
	wantError(t, "join to a group that exists", tryJoin(s, joinRequest("0")).err, nil)
}

func TestCommitsAreBounded(t *testing.T) {
	s, tool := newRig().state, Caller{Group: "g", Generation: -1}
	s.settings.OffsetMetadataMaxBytes = math.MaxInt32
	longest, tooLong := Offset{Metadata: strings.Repeat("m", maxStringBytes)}, Offset{Metadata: strings.Repeat("m", maxStringBytes+1)}

	wantError(t, "metadata that no record holds", s.commit(start, tool, []Offset{tooLong})[0], ErrOffsetMetadataTooLarge)
	wantError(t, "many offsets", s.commit(start, tool, slices.Repeat([]Offset{longest}, maxCommitBytes/maxStringBytes+1))[0], ErrCommitTooLarge)
	wantError(t, "the longest metadata", s.commit(start, tool, []Offset{longest})[0], nil)
	if got := replayed(testSettings, plain(s.take().records)).fetchAll("g"); !slices.Equal(got, []Offset{longest}) {
		t.Errorf("the log holds %d offsets, want only the longest", len(got))
	}
}

func TestConsumersAreBounded(t *testing.T) {
	s := newRig().state
	beat := func(edit func(*ConsumerHeartbeat)) error {
		req := newcomer("m")
		edit(&req)
		_, err := s.consumerHeartbeat(start, req)
		return err
	}
	huge := strings.Repeat("x", maxSubscriptionBytes)
	wantError(t, "member id", beat(func(req *ConsumerHeartbeat) { req.MemberID = huge[:maxMemberIDBytes+1] }), ErrTooLarge)
	wantError(t, "regex", beat(func(req *ConsumerHeartbeat) { req.Regex = new(huge[:maxNameBytes+1]) }), ErrTooLarge)
	wantError(t, "group id", beat(func(req *ConsumerHeartbeat) { req.Group = huge[:maxNameBytes+1] }), ErrInvalidGroupID)
	wantError(t, "topics", beat(func(req *ConsumerHeartbeat) { req.Topics = []string{huge} }), ErrTooLarge)
}

// The strings and bytes of a request point into a buffer that its connection reuses.
func TestNothingOfARequestIsKept(t *testing.T) {
	run := func(scribble func([]byte)) []any {
		var buffers [][]byte
		data := func(s string) []byte { buffers = append(buffers, []byte(s)); return buffers[len(buffers)-1] }
		text := func(s string) string { return unsafe.String(&data(s)[0], len(s)) }
		reuse := func() {
			for _, b := range buffers {
				scribble(b)
			}
		}

		s := newRig().state
		for _, who := range []Identity{{}, {MemberID: "client-1"}, {InstanceID: "i"}, {MemberID: "client-1"}} {
			req := joinRequest(text("g"))
			req.ClientID, req.ClientHost, req.ProtocolType = text("client"), text("host"), text("consumer")
			req.Protocols, req.RequireMemberID = []Protocol{{text("range"), data("wants")}}, true
			if who.MemberID != "" {
				req.MemberID = text(who.MemberID)
			} else if who.InstanceID != "" {
				req.InstanceID = text(who.InstanceID)
			}
			tryJoin(s, req)
			reuse()
		}
		leader := Caller{text("g"), Identity{MemberID: text("client-1")}, 2, false}
		s.sync(start, 9, SyncRequest{Caller: leader, Assignments: []Assignment{{text("client-1"), data("gets")}}})
		wantError(t, "commit", s.commit(start, leader, []Offset{{Topic: text("t"), Metadata: text("m")}})[0], nil)
		reuse()
		beat := newcomer(text("m"))
		beat.Group, beat.InstanceID, beat.ClientID, beat.ClientHost = text("h"), text("i"), text("client"), text("host")
		beat.Topics, beat.Regex, beat.RackID, beat.Assignor = []string{text("t")}, new(text("u.*")), new(text("rack")), new(text("range"))
		must(s.consumerHeartbeat(start, beat))
		reuse()
		return []any{durable(s), membership(s.groups["g"])}
	}
	if got, want := run(func(b []byte) { clear(b) }), run(func([]byte) {}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFullShardRefusesOnlyWhatGrows(t *testing.T) {
	r := newRig()
	r.settings.ShardMemory = 1 << 20
	commit := func(groupID string, metadata int) error {
		o := Offset{Topic: "t", TopicID: [16]byte{1}, Metadata: strings.Repeat("m", metadata)}
		return r.commit(r.now, Caller{Group: groupID, Generation: -1}, []Offset{o})[0]
	}
	var taken int
	for commit(fmt.Sprint("g", taken), 100) == nil {
		taken++
	}
	if want := 1 << 20 / (groupCost + offsetCost + 105); taken < want*99/100 || taken > want*101/100 || len(r.groups) != taken {
		t.Fatalf("%d groups were taken and %d are held, want about %d", taken, len(r.groups), want)
	}
	wantError(t, "a commit that is no larger", commit("g0", 100), nil)
	wantError(t, "a larger one", commit("g0", 4000), ErrNoMemory)
	join := joinRequest("new")
	wantError(t, "a join", tryJoin(r.state, join).err, ErrNoMemory)
	wantError(t, "a consumer's join", r.beatAt(joinEpoch), ErrNoMemory)

	r.dropTopic(r.now, "t", [16]byte{1})
	r.now = r.now.Add(soonestWeighing)
	wantError(t, "a commit once there is room", commit("g0", 4000), nil)
}
