package uplink

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
)

// Whatever an upstream says, a box keeps a bounded route, in which nobody is nearer than the upstream.
func FuzzRoute(f *testing.F) {
	f.Add([]byte(`{"push":{"hops":{"a":0,"b":6,"c":7},"partial":true}}`))
	f.Add([]byte(`{"push":{"hops":{"a":-1,"b":2147483647}}}`))
	f.Add([]byte("\x00another broker's"))
	f.Fuzz(func(t *testing.T, value []byte) {
		reply := kmsg.NewPtrMetadataResponse()
		reply.UnknownTags.Set(RoutesTag, value)
		var ahead route
		if ahead.include(routeIn(reply, Push), 1); len(ahead.Hops) > maxRoute {
			t.Fatalf("it keeps %d boxes", len(ahead.Hops))
		}
		for name, hops := range ahead.Hops {
			if hops < 1 || hops > config.MaxHops {
				t.Errorf("%q is %d uplinks away", name, hops)
			}
		}
	})
}
