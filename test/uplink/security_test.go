package uplink_test

import (
	"crypto/x509/pkix"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"kedge/test/harness"
)

func TestLoginsAndTheLeastRights(t *testing.T) {
	start := harness.StartKedge
	if harness.OnKafka() && *long {
		start = harness.StartKafka
	} else {
		onlyKedge(t)
	}
	authority := harness.NewAuthority(t)
	hq := endOf(t, start(t, harness.Secured(t, harness.Options{}, authority)))
	harness.Dial(t, hq.Addr()).AddUser(harness.User)
	hq.create("kedge-uplink-positions", 2, "cleanup.policy=compact")
	for _, topic := range []string{"p.up", "p.up-closed", "down"} {
		hq.create(topic, 1)
	}
	// These are the rights that docs/uplink.md lists.
	allow := func(acls *kadm.ACLBuilder, pattern kadm.ACLPattern, operations ...kadm.ACLOperation) {
		_, err := hq.admin.CreateACLs(patient(t), acls.ResourcePatternType(pattern).Operations(operations...).Allow("User:"+harness.User, "User:CN=box"))
		harness.Must(t, err)
	}
	allow(kadm.NewACLs().Topics("p.up"), kadm.ACLPatternLiteral, kadm.OpWrite)
	allow(kadm.NewACLs().Topics("down"), kadm.ACLPatternLiteral, kadm.OpRead)
	allow(kadm.NewACLs().Topics("kedge-uplink-positions"), kadm.ACLPatternLiteral, kadm.OpRead, kadm.OpWrite)
	allow(kadm.NewACLs().TransactionalIDs("kedge-uplink.hq."), kadm.ACLPatternPrefixed, kadm.OpWrite)

	const wrong = "not the password"
	password := filepath.Join(t.TempDir(), "password")
	table := func(protocol, login string) string {
		return fmt.Sprintf("brokers = [%q]\npush = ['up.*']\nprefix = 'p.'\npull = ['down']\ntimeout.ms = 4000\nssl.truststore.location = %q\n%s",
			hq.AddrOf(protocol), authority.File, login)
	}
	b := startBox(t, harness.Options{}, table(harness.SASLSSL, fmt.Sprintf("sasl.username = %q\nsasl.password.file = %q", harness.User, password)))
	downFor := func(reason string) {
		t.Helper()
		b.await("push", "the link to be down for "+reason, func(s status) bool { return strings.Contains(s.Problem, reason) })
	}
	downFor("sasl.password.file")
	harness.Must(t, os.WriteFile(password, []byte(wrong), 0o600))
	downFor("SASL_AUTHENTICATION_FAILED")
	harness.Must(t, os.WriteFile(password, []byte("\ufeff"+harness.Password+"\r\n"), 0o600))

	pushed, pulled := &series{name: "pushed", partitions: 1}, &series{name: "pulled", partitions: 1}
	upstream, local := hq.reader("p.up"), b.reader("down")
	exchange := func() {
		t.Helper()
		b.write("up", pushed, 10)
		hq.write("down", pulled, 10)
		upstream.want(pushed)
		local.want(pulled)
	}
	for _, topic := range []string{"up-closed", "up-missing", "up"} {
		b.create(topic, 1)
	}
	closed := &series{name: "closed", partitions: 1}
	b.write("up-closed", closed, 5)
	b.write("up-missing", &series{name: "missing", partitions: 1}, 5)
	exchange()
	stopped := b.await("push", "two partitions to stop", func(s status) bool { return s.Blocked == 2 })
	wantIn(t, "the reason", stopped.Partitions[0].Problem, "TOPIC_AUTHORIZATION_FAILED")
	allow(kadm.NewACLs().Topics("p.up-closed"), kadm.ACLPatternLiteral, kadm.OpWrite)
	hq.reader("p.up-closed").want(closed)

	bundle := filepath.Join(t.TempDir(), "bundle.tar.gz")
	b.kedge("support-bundle", "--config", b.file, "--output", bundle)
	unpacked, err := exec.Command("tar", "-xzOf", bundle).Output()
	harness.Must(t, err)
	shown, _ := run(t, "config", "show", "--config", b.file)
	wantIn(t, "config show", shown, `uplink = [{name = "hq"`, password)
	wantIn(t, "the bundle", string(unpacked), `"backlog_bytes"`, password)
	for what, text := range map[string]string{"the log": b.Log(), "config show": shown, "the bundle": string(unpacked)} {
		if strings.Contains(text, harness.Password) || strings.Contains(text, wrong) {
			t.Errorf("%s has a password", what)
		}
	}

	certificate := authority.Issue(t, pkix.Name{CommonName: "box"}.ToRDNSequence())
	b.configure(t, table(harness.SSL, fmt.Sprintf("ssl.keystore.location = %q", certificate.File)))
	harness.Crash(t, b.Broker)
	exchange()

	b.configure(t, strings.Replace(table(harness.SSL, ""), authority.File, harness.NewAuthority(t).File, 1))
	harness.Restart(t, b.Broker)
	downFor("certificate signed by unknown authority")
}

func TestALoginGoesInTheClearOnlyIfToldTo(t *testing.T) {
	onlyKedge(t)
	hq := harness.StartKedge(t, harness.Secured(t, harness.Options{}, harness.NewAuthority(t)))
	harness.Dial(t, hq.Addr()).AddUser(harness.User)
	password := filepath.Join(t.TempDir(), "password")
	harness.Must(t, os.WriteFile(password, []byte(harness.Password), 0o600))
	table := fmt.Sprintf("brokers = [%q]\npull = ['.*']\nsasl.username = %q\nsasl.password.file = %q\n", hq.AddrOf(harness.SASLPlaintext), harness.User, password)

	b := startBox(t, harness.Options{}, table)
	first := b.await("pull", "the first attempt", func(s status) bool { return s.State == "idle" || strings.Contains(s.Problem, "TLS") })
	wantIn(t, "the problem", first.Problem, "set tls = false")
	b.configure(t, table+"tls = false")
	harness.Restart(t, b.Broker)
	b.await("pull", "the link to be up", func(s status) bool { return s.State == "idle" })
}
