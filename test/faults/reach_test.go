package faults

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

// clientTimeout is how soon a client gives up on a box that says nothing.
const clientTimeout = time.Second

// A reach is how clients get to a box or a cluster.
type reach struct {
	seeds     []string
	dial      func(ctx context.Context, network, addr string) (net.Conn, error)
	options   []kgo.Opt
	clientLog io.Writer
}

// artifact makes a file that -artifacts keeps.
func artifact(t *testing.T, name string) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.ArtifactDir(), name))
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, file.Close()) })
	return file
}

// keepLog has a broker's log become an artifact when the test ends.
func keepLog(t *testing.T, name string, b *harness.Broker) {
	t.Helper()
	file := artifact(t, name)
	t.Cleanup(func() {
		_, err := file.WriteString(b.Log())
		harness.Must(t, err)
	})
}

// clientOptions are for a client that is quick to try another box, and never tires of it.
func (to reach) clientOptions(more ...kgo.Opt) []kgo.Opt {
	const retry = 100 * time.Millisecond
	id := namesIssued.Add(1)
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(to.seeds...), kgo.Dialer(to.dial), kgo.DisableClientMetrics(),
		kgo.WithLogger(kgo.BasicLogger(to.clientLog, kgo.LogLevelInfo, func() string { return fmt.Sprint(time.Now().Format("15:04:05.000 "), id, " ") })),
		kgo.MetadataMinAge(retry), kgo.MetadataMaxAge(clientTimeout), kgo.RetryBackoffFn(func(int) time.Duration { return retry }),
		kgo.RequestTimeoutOverhead(clientTimeout), kgo.ProduceRequestTimeout(clientTimeout), kgo.FetchMaxWait(clientTimeout / 2),
		kgo.RequestRetries(math.MaxInt), kgo.RetryTimeout(harness.Patience), kgo.UnknownTopicRetries(-1),
		kgo.SessionTimeout(3 * clientTimeout), kgo.RebalanceTimeout(3 * clientTimeout), kgo.HeartbeatInterval(clientTimeout / 2),
		kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, to.options, more)
}

func (to reach) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(to.clientOptions(options...)...)
	if err != nil {
		panic(err) // only options can be wrong
	}
	return client
}

func (to reach) admin(t *testing.T) *kadm.Client {
	client := kadm.NewClient(to.client(kgo.RequestTimeoutOverhead(harness.Patience)))
	t.Cleanup(client.Close)
	return client
}
