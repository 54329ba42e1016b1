package group

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/batch"
)

func TestAConsumersOffsetsOutliveItByTheRetentionTime(t *testing.T) {
	r := newRig()
	r.settings.Consumer.SessionTimeout = 100 * time.Hour
	r.run("commit tool topic=t")
	r.run("commit tool topic=u")
	wantError(t, "joining", r.beatAt(joinEpoch), nil)
	for _, step := range []struct {
		wait string
		left int
	}{{"23h", 2}, {"2h", 1}, {"76h", 1}, {"22h", 1}, {"2h", 0}} {
		if r.run("wait " + step.wait); len(r.fetchAll("g")) != step.left {
			t.Fatalf("after %v, got %v, want %d offsets", r.now.Sub(start), r.fetchAll("g"), step.left)
		}
		if g := r.groups["g"]; g != nil && !g.inhabited() {
			r.restart()
		}
	}
}

func TestAnOffsetWithNoStampIsAsOldAsTheRestart(t *testing.T) {
	r := newRig()
	r.run("wait 100h")
	value := kmsg.OffsetCommitValue{Version: offsetValueVersion, TopicID: [16]byte{1}, CommitTimestamp: 1}
	r.log = plain([]batch.Record{{Key: offsetKey(&group{id: "g"}, TopicPartition{Topic: "t"}), Value: value.AppendTo(nil)}})
	r.restart()
	if early, late := r.run("wait 23h59m"), r.run("wait 1m"); early != nil || !slices.Equal(late, []string{"log: g t/0 erased"}) {
		t.Errorf("got %q before the retention time and %q at it", early, late)
	}
}

func TestAnOffsetLastsAsLongAsItsTopicsRecordsWhileThereIsRoom(t *testing.T) {
	r := newRig()
	r.settings.OffsetsFollowTopics = true
	r.topics["t"].retention, r.topics["u"].retention = 100*time.Hour, math.MaxInt64
	r.run("commit tool topic=t")
	r.run("commit tool topic=u")
	wantLeft := func(wait string, want int) {
		t.Helper()
		if r.run("wait " + wait); len(r.fetchAll("g")) != want {
			t.Fatalf("after %v, got %v, want %d offsets", r.now.Sub(start), r.fetchAll("g"), want)
		}
	}
	wantLeft("99h", 2)
	wantLeft("2h", 1)
	wantLeft("1000h", 1)
	r.settings.ShardMemory = groupCost
	wantLeft("24h", 0)
}
