package commands

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

func TestClientsAndRefusals(t *testing.T) {
	t.Parallel()
	b := start(t, nil)
	local, x := CLI{t, []string{"--socket", socketOf(b)}}, newBox(t, b.Addr(), b.DataDirs()...)
	local.Run("clients").Prints("No client has been served since the broker started.\n")

	pump := local.client(b.Addr(), kgo.ClientID("pump\x1b[2J"), kgo.SoftwareNameAndVersion("firmware", "1.2"))
	if _, err := kadm.NewClient(pump).CreateTopic(local.patient(), 1, 1, nil, "a b"); err == nil {
		t.Fatal("a topic was made with a space in its name")
	}
	const line = `127.0.0.1 PLAINTEXT User:ANONYMOUS pump\\x1b\[2J firmware 1.2 `
	local.Await("clients", line+`\d open, since .* CreateTopics: INVALID_TOPIC_EXCEPTION.*`)
	x.awaitProblems()
	x.run("status").Shows(`clients [12] connections?`)
	pump.Close()
	local.Await("clients", line+`closed .* CreateTopics: INVALID_TOPIC_EXCEPTION.*`)

	At(t, b.Addr()).Run("topic list --tls").Exits(5)
	local.Await("clients", "refused 127.0.0.1 .*: it speaks TLS, .*").Shows("fix give the client the port and security.protocol .*")
	x.awaitProblems([]string{"warning clients: 127.0.0.1 was refused", "it speaks TLS", "security.protocol"})
	var listed struct {
		Refused []struct{ Address, Reason string }
	}
	if local.Run("clients --json").Exits(0).JSON(&listed); len(listed.Refused) != 1 || listed.Refused[0].Reason != "wrong_protocol" {
		t.Errorf("the refused are %v", listed.Refused)
	}

	harness.Must(t, b.Stop())
	local.Run("clients").Exits(5, "nothing listens there")
}
