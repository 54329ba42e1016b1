package lifecycle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

func TestADiskThatWasLeftBehindReusesNoOffset(t *testing.T) {
	t.Parallel()
	state, dirs := t.TempDir(), []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	b := harness.StartKedge(t, harness.Options{
		DataDirs: dirs, Prefix: []string{"env", "STATE_DIRECTORY=" + state}, Settings: map[string]string{"disk.failover.ms": "1", "disk.reserve.bytes": "0"},
	})
	create := harness.CreateTopicsRequest("mirrored", 1, nil)
	create.Topics[0].ReplicationFactor = 2
	harness.Do[*kmsg.CreateTopicsResponse](harness.Dial(t, b.Addr()), create)
	produce := func() int64 {
		request := harness.ProduceRequest(harness.Topic{Name: "mirrored"}, harness.Seal(harness.NewBatch(harness.None, harness.Record{})))
		reply := harness.Do[*kmsg.ProduceResponse](harness.Dial(t, b.Addr()), request).Topics[0].Partitions[0]
		harness.Must(t, kerr.ErrorForCode(reply.ErrorCode))
		return reply.BaseOffset
	}
	produce()

	harness.Must(t, b.Stop())
	harness.Must(t, os.Rename(dirs[0], dirs[0]+".away"))
	harness.Must(t, b.Start())
	given := produce()
	harness.Eventually(t, "the missing disk to be noted", func() bool {
		list, _ := os.ReadFile(filepath.Join(state, "disks.stale"))
		return strings.Contains(string(list), `"]`)
	})

	harness.Must(t, b.Stop())
	harness.Must(t, os.RemoveAll(dirs[0]))
	harness.Must(t, os.Rename(dirs[0]+".away", dirs[0]))
	harness.Must(t, os.Rename(dirs[1], dirs[1]+".away"))
	harness.Must(t, b.Start())
	if next := produce(); next <= given {
		t.Errorf("offset %d was given out after %d", next, given)
	}
}
