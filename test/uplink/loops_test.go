package uplink_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"kedge/test/harness"
)

// startRing gives each box an uplink to the next.
func startRing(t *testing.T, tables ...string) (boxes []*box) {
	for range tables {
		boxes = append(boxes, startBox(t, harness.Options{}, ""))
	}
	for i, b := range boxes {
		b.create("x", 1)
		if tables[i] != "" {
			b.configure(t, fmt.Sprintf("brokers = [%q]\n%s", boxes[(i+1)%len(boxes)].Addr(), tables[i]))
			harness.Restart(t, b.Broker)
		}
	}
	return boxes
}

func awaitWithheld(b *box, direction string, count int) {
	b.t.Helper()
	b.await(direction, "records to be withheld", func(s status) bool { return s.State == "idle" && s.Withheld == int64(count) })
}

func TestTwoBoxesThatFeedEachOther(t *testing.T) {
	onlyKedge(t)
	for _, direction := range []string{"push", "pull"} {
		t.Run(direction, func(t *testing.T) {
			t.Parallel()
			boxes := startRing(t, direction+" = ['.*']", direction+" = ['.*']")
			all := []*series{{name: "a", partitions: 1}, {name: "b", partitions: 1}}
			readers := []*reader{boxes[0].reader("x"), boxes[1].reader("x")}
			for range 2 {
				for i, b := range boxes {
					b.write("x", all[i], 10)
				}
				for i, b := range boxes {
					readers[i].want(all...)
					awaitWithheld(b, direction, all[i].written)
				}
			}
		})
	}
}

func TestClosingARingOfTwoSendsNothingBack(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "", "")
	// The first does not look at its idle link, and so remembers the second as it was.
	seldom := fmt.Sprintf("[[uplink]]\nname = 'hq'\nbrokers = [%q]\npush = ['x']\nrefresh.ms = 3600000", boxes[1].Addr())
	harness.Must(t, os.WriteFile(boxes[0].file, []byte(seldom), 0o600))
	harness.Restart(t, boxes[0].Broker)
	boxes[0].write("x", &series{name: "sent", partitions: 1}, 10)
	boxes[0].await("push", "records to be sent", func(s status) bool { return s.Sent == 10 })
	boxes[1].configure(t, fmt.Sprintf("brokers = [%q]\npush = ['x']", boxes[0].Addr()))
	harness.Restart(t, boxes[1].Broker)
	if s := boxes[1].await("push", "the records to be dealt with", func(s status) bool { return s.Sent+s.Withheld >= 10 }); s.Sent > 0 {
		t.Errorf("%d records went back to where they began", s.Sent)
	}
}

func TestALoopEndsThoughAnUpstreamTellsNoRoutes(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "", "push = ['x']\nmax.hops = 1")
	link, err := harness.NewLink(boxes[1].Addr())
	harness.Must(t, err)
	t.Cleanup(link.Close)
	link.Disguise()
	boxes[0].configure(t, fmt.Sprintf("brokers = [%q]\npush = ['x']", link.Addr()))
	harness.Restart(t, boxes[0].Broker)
	boxes[0].write("x", &series{name: "sent", partitions: 1}, 10)
	awaitWithheld(boxes[1], "push", 10)
}

func TestPrefixesDoNotPileUp(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "push = ['.*']\nprefix = 'a.'", "push = ['.*']\nprefix = 'b.'")
	for _, b := range boxes {
		b.write("x", &series{name: "sent", partitions: 1}, 10)
	}
	for i, b := range boxes {
		awaitWithheld(b, "push", 10)
		defer func() {
			got := slices.DeleteFunc(b.topics(), func(name string) bool { return !strings.HasSuffix(name, "x") })
			if want := []string{"ba"[i:i+1] + ".x", "x"}; !slices.Equal(got, want) {
				t.Errorf("a box has %q, want %q", got, want)
			}
		}()
	}
}

func TestRelaysNeedNoSetting(t *testing.T) {
	onlyKedge(t)
	const both = "push = ['x']\npull = ['y']"
	boxes := startRing(t, both, both, both, "")
	first, last := boxes[0], boxes[3]
	last.create("y", 1)
	up, down := &series{name: "up", partitions: 1}, &series{name: "down", partitions: 1}
	first.write("x", up, 10)
	last.write("y", down, 10)
	last.reader("x").want(up)
	first.reader("y").want(down)
}

func TestARelayWhoseOwnUpstreamIsDown(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "push = ['x']", "push = ['x']\ntimeout.ms = 2000", "")
	boxes[2].configure(t, fmt.Sprintf("brokers = [%q]\npush = ['x']", harness.ReserveAddr(t)))
	harness.Restart(t, boxes[2].Broker)
	sent := &series{name: "sent", partitions: 1}
	boxes[0].write("x", sent, 10)
	boxes[2].reader("x").want(sent)
}

func TestARecordGoesOnceRoundARing(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "push = ['x']", "push = ['x']", "push = ['x']")
	for _, b := range boxes {
		harness.Must(t, b.Stop())
	}
	for _, b := range boxes {
		harness.Must(t, b.Start())
	}
	sent := &series{name: "sent", partitions: 1}
	boxes[0].write("x", sent, 10)
	awaitWithheld(boxes[2], "push", 10)
	for _, b := range boxes {
		b.reader("x").want(sent)
	}
}

func TestMaxHopsEndsARelay(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "push = ['x']", "push = ['x']\nmax.hops = 1", "")
	boxes[0].write("x", &series{name: "sent", partitions: 1}, 10)
	awaitWithheld(boxes[1], "push", 10)
}

func TestABoxDoesNotPullWhatItPushed(t *testing.T) {
	onlyKedge(t)
	boxes := startRing(t, "push = ['x.*']\nprefix = 'a.'\npull = ['.*']", "")
	sent, orders := &series{name: "sent", partitions: 1}, &series{name: "orders", partitions: 1}
	boxes[0].write("x", sent, 10)
	boxes[1].reader("a.x").want(sent)
	boxes[1].create("orders", 1)
	boxes[1].write("orders", orders, 10)
	boxes[0].reader("orders").want(orders)
	if slices.Contains(boxes[0].topics(), "a.x") {
		t.Error("the box pulled its own topic")
	}
}
