package lifecycle

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/harness"
)

// produceMirrored returns the offset of a new record in the topic "mirrored".
func produceMirrored(t *testing.T, b *harness.Broker) int64 {
	request := harness.ProduceRequest(harness.Topic{Name: "mirrored"}, harness.Seal(harness.NewBatch(harness.None, harness.Record{})))
	reply := harness.Do[*kmsg.ProduceResponse](harness.Dial(t, b.Addr()), request).Topics[0].Partitions[0]
	harness.Must(t, kerr.ErrorForCode(reply.ErrorCode))
	return reply.BaseOffset
}

// leaveBehind returns a stopped broker that has only the disk that it went on without, and the last offset that it gave out.
func leaveBehind(t *testing.T, state string) (b *harness.Broker, given int64) {
	dirs := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	b = harness.StartKedge(t, harness.Options{
		DataDirs: dirs, Prefix: []string{"env", "STATE_DIRECTORY=" + state}, Settings: map[string]string{"disk.failover.ms": "1", "disk.reserve.bytes": "0"},
	})
	create := harness.CreateTopicsRequest("mirrored", 1, nil)
	create.Topics[0].ReplicationFactor = 2
	harness.Do[*kmsg.CreateTopicsResponse](harness.Dial(t, b.Addr()), create)
	produceMirrored(t, b)

	harness.Must(t, b.Stop())
	harness.Must(t, os.Rename(dirs[0], dirs[0]+".away"))
	harness.Must(t, b.Start())
	given = produceMirrored(t, b)
	harness.Eventually(t, "the missing disk to be noted", func() bool {
		list, _ := os.ReadFile(filepath.Join(state, "disks.stale"))
		return strings.Contains(string(list), `"]`)
	})

	harness.Must(t, b.Stop())
	harness.Must(t, os.RemoveAll(dirs[0]))
	harness.Must(t, os.Rename(dirs[0]+".away", dirs[0]))
	harness.Must(t, os.Rename(dirs[1], dirs[1]+".away"))
	return b, given
}

func TestADiskThatWasLeftBehindReusesNoOffset(t *testing.T) {
	t.Parallel()
	b, given := leaveBehind(t, t.TempDir())
	harness.Must(t, b.Start())
	if next := produceMirrored(t, b); next <= given {
		t.Errorf("offset %d was given out after %d", next, given)
	}
}

func TestSIGTERMEndsTheWaitForACurrentDisk(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	b, _ := leaveBehind(t, state)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	waiting := exec.CommandContext(ctx, harness.KedgeBinary(), "serve", "--listen", "127.0.0.1:0", "--data-dir", b.DataDirs()[0], "--set", "disk.failover.ms=1h")
	waiting.Env = append(os.Environ(), "STATE_DIRECTORY="+state)
	said, err := waiting.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, waiting.Start())
	var waited bool
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if strings.Contains(lines.Text(), "waiting for one that has the latest records") {
			waited = true
			harness.Must(t, waiting.Process.Signal(syscall.SIGTERM))
		}
	}
	if err := waiting.Wait(); !waited || ctx.Err() != nil {
		t.Errorf("it waited (%v), and ended with %v", waited, err)
	}
}
