package cluster

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/test/commands"
	"kedge/test/harness"
)

// With ACLs on and no super user, only the local socket can have done any of this.
func TestLocalCommandsReachEveryBox(t *testing.T) {
	closed := map[string]string{"acl.enable": "true"}
	s := prepare(t, closed, closed, map[string]string{"acl.enable": "true", "process.roles": "controller"})
	harness.Must(t, s.Start())
	s.await(3, "/readyz", http.StatusOK)
	s.wantCode("a stranger's topic", s.create("t", []int32{1}), kerr.TopicAuthorizationFailed)
	equal(t, "the brokers that a voter lists", len(ask[*kmsg.MetadataResponse](s, 3, &kmsg.MetadataRequest{Version: 12}).Brokers), 2)

	s.patientlyOn(3).Run("topic create t --partitions 2").Exits(0)
	for partition := range 2 {
		s.patientlyOn(1).Feed("a\n", fmt.Sprint("produce t --partition ", partition)).Exits(0)
	}
	s.patientlyOn(3).Run("consume t --group g --from start --exit").Prints("a\na\n")
	s.patientlyOn(2).Run("topic describe t").Shows(`\d 1 1,2 \d,\d 0 1 .*`, `\d 2 2,1 \d,\d 0 1 .*`)
	s.patientlyOn(1).Run("group list").Shows(`g .*`)
	s.patientlyOn(2).Run("acl add ann --topic t --consumer --group g").Exits(0)
	s.patientlyOn(3).Run("acl list").Shows(`.*ann.* t .*`)
	s.on(1).Await("cluster status", `Nothing is wrong.`).Exits(0).Shows(`this box 1`, `controller [123]`, `2 \S+ live broker \d+ \d+ 0`, `3 \S+ live votes only 0 0 0`)
	s.patientlyOn(3).Await("status", `box 1 at \S+ live.* leads \d+ of its 10 partitions`).Shows(`topics 1, with 2 partitions`, `groups 1`, `this box 3 at \S+ live.*`)

	// A partition that another box leads is not offline.
	for node := range int32(3) {
		s.await(node+1, "/metrics", http.StatusOK, "kedge_partitions_offline 0\n", "kedge_partitions_short 0\n", "kedge_partitions_under_replicated 0\n", `kedge_cluster_box_live{node="3"} 1`)
	}
	s.await(3, "/api/cluster", http.StatusForbidden)
}

func TestCredentialsInTheClustersLogAreNotShown(t *testing.T) {
	s := prepare(t, openToTests)
	harness.Must(t, s.Start())
	harness.Dial(t, s.Node(1).Addr()).AddUser("ann")
	files, err := filepath.Glob(filepath.Join(s.Node(1).DataDirs()[0], "catalog-*"))
	harness.Must(t, err)
	var raw, dumped string
	for _, file := range files {
		data, err := os.ReadFile(file)
		harness.Must(t, err)
		raw, dumped = raw+string(data), dumped+commands.CLI{T: t}.Run("dump", file).Exits(0).Stdout()
	}
	// The log's entries are in base64, and in them so is the credential.
	hidesKey := func(text string) bool {
		for _, quoted := range regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`).FindAllString(text, -1) {
			if decoded, _ := base64.StdEncoding.DecodeString(quoted); strings.Contains(string(decoded), "stored_key") {
				return true
			}
		}
		return false
	}
	if !hidesKey(raw) || hidesKey(dumped) || !strings.Contains(dumped, `"ann"`) {
		t.Errorf("the files have the key: %t; the dump is %.4000s", hidesKey(raw), dumped)
	}
}

func TestABoxThatDoesNotServeSaysWhy(t *testing.T) {
	s := prepare(t, nil, nil, nil)
	harness.Must(t, os.Chmod(s.Node(1).SecretFile(), 0o644))
	if s.Node(1).Start() == nil || !strings.Contains(s.Node(1).Log(), "every user of this box can read") {
		t.Fatal("it does not refuse a secret that anyone can read")
	}
	harness.Must(t, os.Chmod(s.Node(1).SecretFile(), 0o640))
	harness.Must(t, s.Node(1).Start())
	s.on(1).Await("cluster status", `FAULT: this box serves no clients until it has joined .* box 2 does not answer .* box 3 does not answer .*`).Exits(3).Shows(`1 \S+ waiting .*`)
	s.await(1, "/readyz", http.StatusServiceUnavailable, "until it has joined")
	s.await(1, "/healthz", http.StatusOK)
	s.patientlyOn(1).Run("topic describe t").Exits(1, "until it has joined")

	harness.Must(t, s.Start())
	s.wantCode("creating", s.create("t", []int32{1, 2, 3}), nil)
	s.patientlyOn(1).Feed("a\n", "produce t").Exits(0)
	s.on(1).Run("cluster secede --yes").Exits(1, "a majority of the cluster answers")
	harness.Must(t, s.Node(3).Kill())
	harness.Must(t, s.Settle())
	s.patientlyOn(1).Feed("b\nc\n", "produce t").Exits(0)
	s.on(1).Await("cluster status", `warning: box 3, at \S+ is down: .*`).Exits(0).Shows(`3 \S+ down broker 0 9 9`, `t-0 3 1 2`)
	s.await(1, "/metrics", http.StatusOK, "kedge_partitions_under_replicated 9\n", "kedge_partitions_offline 0\n", `kedge_cluster_box_live{node="3"} 0`, `kedge_cluster_box_lag{node="3"} 2`)
	s.await(2, "/api/overview", http.StatusOK, "Box 3, at ", "9 partitions are under-replicated")
	s.await(2, "/api/topic?name=t", http.StatusOK, `"records":3,`, `"leader":1,"replicas":[1,2,3],"in_sync":[1,2]`)
	s.await(2, "/api/records?topic=t&partition=0", http.StatusMisdirectedRequest, "Box 1 leads")

	harness.Must(t, s.Node(2).Kill())
	s.on(1).Await("status", `FAULT: this box is cut off from the majority.* box 2 does not answer .*`).Exits(3).Shows(`this box 1 at \S+ cut off.*`)
	s.await(1, "/readyz", http.StatusServiceUnavailable, "cut off")
	s.await(1, "/metrics", http.StatusOK, "kedge_cluster_in_touch 0\n")
	s.patientlyOn(1).Run("topic list").Exits(0).Shows(`t 1 .*`)
	s.on(1).Run("cluster remove 3 --yes").Exits(1, "cannot reach a majority")
	s.on(1).Run("cluster secede").Exits(1, "nothing was changed", "box 2 at ")
	s.on(1).Run("cluster secede --yes").Exits(0)
	s.await(1, "/readyz", http.StatusOK)
	s.patientlyOn(1).Feed("d\n", "produce t").Exits(0)
	s.patientlyOn(1).Run("consume t --from start --exit").Prints("a\nb\nc\nd\n")
}

func TestABoxIsRemovedAndAdded(t *testing.T) {
	s := three(t, nil)
	s.wantCode("creating", s.create("t", []int32{1, 2, 3}), nil)
	s.wantCode("creating", s.create("sole", []int32{3}), nil)
	harness.Must(t, s.Node(3).Stop())
	// Until its next ping fails, the controller would take the box in again as soon as it is added.
	misses := func(log string) bool {
		return strings.LastIndex(log, `"a box does not answer" node=3`) > strings.LastIndex(log, `"a box answers" node=3`)
	}
	harness.Eventually(t, "box 3 to be missed", func() bool { return misses(s.Node(1).Log()) && misses(s.Node(2).Log()) })
	for words, complaint := range map[string]string{
		"remove 3": "nothing was changed", "remove 3 --yes": "such as sole-0", "remove 1 --yes": "it is this one", "remove 9": "has no box 9",
		"remove three": "is not a node.id", "add 4": "is not ID@HOST:PORT", "add 4@" + s.Node(2).PeerAddr(): "already has that box",
	} {
		s.on(1).Run("cluster "+words).Exits(1, complaint)
	}
	s.on(1).Run("cluster remove 3 --yes --force").Exits(0)
	equal(t, "the replicas", s.describe("t")[0].Replicas, "[1 2]")

	s.on(2).Run("cluster add 3@" + s.Node(3).PeerAddr()).Exits(0)
	s.on(1).Await("cluster status", `warning: box 3, at \S+ has yet to join.*`).Shows(`3 \S+ expected - 0 0 0`)
	for _, dir := range s.Node(3).DataDirs() {
		harness.Must(t, os.RemoveAll(dir))
		harness.Must(t, os.Mkdir(dir, 0o700))
	}
	harness.Must(t, s.Start())
	s.awaitPartition("t", "have three replicas in sync", func(p described) bool { return len(p.ISR) == 3 })
}

func TestALoneBoxHasNoClusterAndMakesSecrets(t *testing.T) {
	t.Parallel()
	s := &site{Cluster: &harness.Cluster{Brokers: []*harness.Broker{harness.StartKedge(t, harness.Options{})}}, t: t}
	for _, words := range []string{"status", "add 2@127.0.0.1:1", "remove 2", "secede"} {
		s.on(1).Run("cluster "+words).Exits(1, "runs alone")
	}
	secret := func() string { return commands.CLI{T: t}.Run("cluster secret").Exits(0).Shows(`\w{32,}`).Stdout() }
	if first := secret(); first == secret() {
		t.Errorf("it printed %q twice", first)
	}
}
