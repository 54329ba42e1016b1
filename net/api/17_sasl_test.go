package api

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAStoppingBrokerRefusesNoPassword(t *testing.T) {
	broker := newSession(t, "connection.failed.authentication.delay.ms=0").Broker
	for _, stopping := range []bool{false, true} {
		s := sessionOf(broker, nil)
		if _, err := s.Handle(t.Context(), frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		if stopping {
			stop()
		}
		reply, err := s.Handle(ctx, frameOf(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00ann\x00password")}))
		if stop(); err == nil || (reply == nil) != stopping {
			t.Errorf("stopping: %t; answered: %t; closing with: %v", stopping, reply != nil, err)
		}
	}
}
