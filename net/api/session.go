// Package api answers Kafka requests, with one numbered file for each: decode, authorize, call the store, encode. A
// Session belongs to one connection's goroutine.
package api

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/net/auth"
	"kedge/net/meter"
)

// maxClientID is how much of a client id counts for quotas.
const maxClientID = 1024

// Endpoint is the address that a client is told to use.
type Endpoint struct {
	Host string
	Port int32
}

// Client is what a connection knows before its first request.
type Client struct {
	Address    netip.Addr
	Advertised Endpoint
	// Listener is the name of the one that it came by.
	Listener string
	// Caller is left out if the client has to log in by SASL.
	Caller *auth.Caller
	Peer   *meter.Peer
	Memory Memory
	// HungUp, if there is one, may be called from any goroutine.
	HungUp func() bool
}

// Memory is the connection's account of what the request in hand takes.
type Memory interface {
	// Reserve waits until the request may take this much more. One that is urgent goes ahead of those that are not.
	Reserve(bytes int, urgent bool) error
	// Release ends the count early.
	Release()
	// UntilWanted is for a long poll. Its result also ends when others need the memory.
	UntilWanted(context.Context) context.Context
}

// Session is what one connection's requests have in common.
type Session struct {
	*Broker
	client   Client
	requests []request // the table, which a handler cannot name without making its initialisation circular

	caller     auth.Caller
	login      login
	lastID     string // the client id of the latest request
	allowances [2]auth.Allowance
	pause      time.Duration
	poll       longPoll
	refused    refusedBatches

	// Of the request in hand.
	settings *config.Broker
	header   header
	rule     *rule
	denied   bool  // a denial has been logged
	reserved int   // for the reply
	starved  error // why there is no memory for the reply
	farewell error // why the connection closes after the reply
}

// NewSession starts a connection's session.
func (b *Broker) NewSession(client Client) *Session {
	s := &Session{Broker: b, client: client, requests: requests, settings: b.store.Settings()}
	if client.Caller != nil {
		s.admit(*client.Caller)
	}
	return s
}

type header struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      []byte // part of the frame
	flexible      bool
}

func (s *Session) clientID() string { return string(s.header.clientID) }

// errVersion is wrapped by the error of a request at a version that is not served.
var errVersion = errors.New("unsupported version")

// begin reads a request's header, and returns its entry in the table and its body.
func (s *Session) begin(frame []byte) (*request, []byte, error) {
	r := kbin.Reader{Src: frame}
	h := &s.header
	*h = header{key: kmsg.Key(r.Int16()), version: r.Int16(), correlationID: r.Int32()}
	if !s.store.InTouch() && !s.caller.IsLocal() {
		return nil, nil, errCutOff
	}
	served := lookUp(h.key)
	if served == nil {
		return nil, nil, errUnserved(h.key)
	}
	if r.Ok() && (h.version < served.minVersion || h.version > served.maxVersion) {
		return nil, nil, fmt.Errorf("%w %d of %s; kedge serves %d to %d", errVersion, h.version, h.key.Name(), served.minVersion, served.maxVersion)
	}
	// The client id keeps its 16-bit length in flexible versions too.
	if length := r.Int16(); length > 0 {
		h.clientID = r.Span(int(length))
	}
	if h.flexible = h.version >= served.firstFlexible; h.flexible {
		skipTags(&r)
	}
	if !r.Ok() {
		return nil, nil, errors.New("malformed request header")
	}
	if id := h.clientID[:min(len(h.clientID), maxClientID)]; string(id) != s.lastID {
		s.lastID = string(id)
		s.client.Peer.SetClientID(s.lastID)
	}
	s.settings, s.rule, s.denied, s.reserved = s.store.Settings(), &rules[h.key], false, 0
	return served, r.Src, s.checkLogin(h.key)
}

// IsProduce reports whether a frame is for Produce, and not for Handle.
func (s *Session) IsProduce(frame []byte) bool {
	return s.login.stage != bareTokens && len(frame) >= 2 && kmsg.Key(binary.BigEndian.Uint16(frame)) == kmsg.Produce
}

// Handle answers a request, blocking for as long as it asks to wait or until ctx ends. The caller sends and releases the
// reply, if there is one. After an error the connection must then be closed.
func (s *Session) Handle(ctx context.Context, frame []byte) (*Reply, error) {
	if s.login.stage == bareTokens {
		return s.answerBareToken(ctx, frame)
	}
	began := time.Now()
	served, body, err := s.begin(frame)
	// A frame must not be kept alive by an idle connection.
	defer func() { s.header.clientID = nil }()
	if errors.Is(err, errVersion) && s.header.key == kmsg.ApiVersions {
		return s.encode(apiVersionsTooNew())
	}
	if err != nil {
		return nil, err
	}
	request, err := s.decode(body)
	if err != nil {
		return nil, err
	}
	reply, err := served.handle(ctx, s, request)
	if err != nil {
		return nil, err
	}
	if s.farewell != nil && ctx.Err() != nil {
		// The login may have been cut short by a stop. Clients try again after a hang-up, but give up on a refusal.
		reply.Release()
		return nil, ctx.Err()
	}
	s.meter.Answered(s.header.key, time.Since(began), len(frame), reply.size())
	return reply, s.farewell
}

func (s *Session) decode(body []byte) (kmsg.Request, error) {
	if err := s.reserveElements(body); err != nil {
		return nil, err
	}
	request := s.header.key.Request()
	request.SetVersion(s.header.version)
	if err := request.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("malformed %s request: %w", s.header.key.Name(), err)
	}
	return request, nil
}

// reserve is for a reply that is much larger than its request. After false, whatever the handler returns is dropped.
func (s *Session) reserve(bytes int) bool {
	switch s.reserved += bytes; {
	case s.starved != nil:
	case s.reserved > s.limits.reply:
		s.starved = meter.TooLarge.Because("its %s reply would take more than a quarter of memory.limit.bytes", s.header.key.Name())
	default:
		s.starved = s.client.Memory.Reserve(bytes, true)
	}
	return s.starved == nil
}

func (s *Session) encode(response kmsg.Response) (*Reply, error) {
	if s.starved != nil {
		return nil, s.starved
	}
	if code, message := firstError(response); code != 0 {
		s.client.Peer.Failed(s.header.key, code, message)
	}
	reply := newReply()
	// ApiVersions is answered before the client knows what the broker speaks, so its header never has tags.
	start := appendReplyHeader(reply.Bytes, s.header.correlationID, response.IsFlexible() && s.header.key != kmsg.ApiVersions)
	if reply.Bytes = response.AppendTo(start); reply.Bytes == nil {
		return nil, fmt.Errorf("the %s reply has a field that is too long", s.header.key.Name())
	}
	setFrameSize(reply.Bytes, 0)
	return reply, nil
}

// TakePause returns how long the connection should go unread after the last request.
func (s *Session) TakePause() time.Duration {
	pause := s.pause
	s.pause = 0
	return pause
}

// allowance is the quota that the request in hand comes under.
func (s *Session) allowance(flow auth.Flow) *auth.Allowance {
	a := &s.allowances[flow]
	a.Follow(s.caller, s.lastID, flow)
	return a
}

// spend counts bytes against a quota, and returns the reply's throttle time. A client that ignores it is held to it.
func (s *Session) spend(flow auth.Flow, bytes int) (throttleMillis int32) {
	throttle := s.allowance(flow).Spend(bytes).Truncate(time.Millisecond)
	if throttle > 0 {
		s.pause = max(s.pause, throttle)
		s.meter.Throttled(throttle)
	}
	return int32(throttle.Milliseconds())
}
