package harness

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// StartKedgeWithHTTP is [StartKedge] with an http.listener on loopback, whose HOST:PORT it returns once that is served.
// scheme is "http" or "https".
func StartKedgeWithHTTP(t testing.TB, scheme string, o Options) (*Broker, string) {
	t.Helper()
	addr := ReserveAddr(t)
	settings := map[string]string{"http.listener": scheme + "://" + addr}
	maps.Copy(settings, o.Settings)
	o.Settings = settings
	b, err := NewKedge(o)
	Must(t, err)
	b.readyLine = "url=" + scheme + "://" + addr
	return startFor(t, b), addr
}

// ParseMetrics returns the values of a scrape, each under its name and labels.
func ParseMetrics(scrape string) (values map[string]float64, err error) {
	values = make(map[string]float64)
	for line := range strings.Lines(scrape) {
		if series, text, _ := strings.CutLast(strings.TrimSpace(line), " "); line[0] != '#' {
			if values[series], err = strconv.ParseFloat(text, 64); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// SetPassword makes or changes a user, by a client that may.
func SetPassword(t testing.TB, client *kgo.Client, user, password string) {
	t.Helper()
	altered, err := kadm.NewClient(client).AlterUserSCRAMs(t.Context(), nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	Must(t, err)
	Must(t, altered.Error())
}
