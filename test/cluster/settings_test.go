package cluster

import (
	"fmt"
	"testing"

	"kedge/test/commands"
	"kedge/test/harness"
)

// Box 3 stands for one that has the default listener, in a cluster that asks for logins.
func TestANewBoxWithOtherListenersIsKeptOut(t *testing.T) {
	s := prepare(t, nil, nil, nil)
	harness.Must(t, s.Start())
	harness.Must(t, s.Node(3).Stop())
	voters := fmt.Sprintf("1@%s,2@%s,3@%s", s.Node(1).PeerAddr(), s.Node(2).PeerAddr(), s.Node(3).PeerAddr())
	dir := t.TempDir()
	replacement := func(listener string) *commands.Run {
		return commands.CLI{T: t}.Prepare("serve --set node.id=3 --set listener.security.protocol.map=OTHER:PLAINTEXT", "--data-dir", dir, "--listen", listener+"://"+s.Node(3).Addr(),
			"--set", "controller.quorum.voters="+voters, "--set", "cluster.secret.file="+s.Node(3).SecretFile(), "--set", "broker.session.timeout.ms=5000").Start()
	}

	misfit := replacement("OTHER")
	s.on(3).Await("cluster status", `FAULT: this box is kept out of the cluster, since it has none of its listeners: PLAINTEXT`).Exits(3)
	s.on(1).Await("cluster status", `3 \S+ joining .*`)
	if _, err := s.Node(3).Metadata(t.Context()); err == nil {
		t.Error("the box serves clients")
	}
	misfit.Interrupt().Exits(0)

	fit := replacement("PLAINTEXT")
	s.on(1).Await("cluster status", `3 \S+ live broker \d+ 8 0`)
	fit.Interrupt().Exits(0)
}

func TestStatusNamesABoxWithOtherSettings(t *testing.T) {
	s := prepare(t, nil, nil, map[string]string{"acl.enable": "true", "log.retention.bytes": "1GiB", "disk.move.percent": "70"})
	harness.Must(t, s.Start())
	status := s.patientlyOn(1).Await("status", `warning: box 3 differs from this one in acl.enable, log.retention.bytes`).Shows(`listens PLAINTEXT://\S+`)
	if status.Has(`warning: box [12] differs.*`) {
		t.Errorf("boxes that are alike are said to differ: %v", status)
	}
}
