package deb

import (
	"fmt"
	"strings"
	"testing"

	"kedge/test/harness"
)

func (s *site) tunesHost(t *testing.T) {
	expect(t, "vm.swappiness", s.box.run(t, "cat", fakeKernelRoot+"/proc/sys/vm/swappiness"), "1")
}

func (s *site) startsWhenTuningFails(t *testing.T) {
	s.box.override(t, "typo", `Environment="TUNE_FLAGS=--root `+fakeKernelRoot+` --no-such-flag"`)
	s.box.run(t, "systemctl", "daemon-reload")
	s.box.run(t, "systemctl", "restart", "kedge")
	expectParts(t, "the journal", s.box.journal(t), "unknown flag: --no-such-flag")
}

// reloads also spares the groups of later steps their wait for more members.
func (s *site) reloads(t *testing.T) {
	process := s.box.unit(t, "MainPID")
	s.box.write(t, "/etc/kedge/conf.d/site.toml", "group.initial.rebalance.delay.ms = 0\nmessage.max.bytes = 777777\n")
	s.box.reload(t)
	expect(t, "the process", s.box.unit(t, "MainPID"), process)
	_, err := client{s.box.host, "127.0.0.1:9092"}.kcat(strings.Repeat("x", 800_000), "-P", "-t", "large")
	expectParts(t, "the answer to a record over the new limit", fmt.Sprint(err), "Broker: Message size too large")
}

func (s *site) failsToReloadBadFile(t *testing.T) {
	process := s.box.unit(t, "MainPID")
	s.box.write(t, "/etc/kedge/conf.d/typo.toml", "num.partitons = 2\n")
	s.box.refused(t, "failed", "systemctl", "reload", "kedge")
	expectParts(t, "the journal's errors", s.box.journal(t, "--priority=err"), "typo.toml", "num.partitions")
	s.box.run(t, "rm", "/etc/kedge/conf.d/typo.toml")
	expect(t, "the process", s.box.unit(t, "MainPID"), process)
	s.plant.expectServed(t)
}

func (s *site) logsFields(t *testing.T) {
	expectParts(t, "the disk's entries", s.box.journal(t, "KEDGE_DISK=/var/lib/kedge", "PRIORITY=6", "SYSLOG_IDENTIFIER=kedge"), " disk=/var/lib/kedge")

	const forged = "/srv/x\nPRIORITY=0\n\x1b[2J"
	s.box.refused(t, "denied", "setpriv", "--reuid=nobody", "--regid=kedge", "--clear-groups", "kedge", "disk", "add", forged)
	expectParts(t, "the refusal", s.box.journal(t, "KEDGE_DISK="+forged, "PRIORITY=3"), `disk="/srv/x\nPRIORITY=0\n\x1b[2J"`)
	expect(t, "the emergencies", s.box.journal(t, "PRIORITY=0"), "")
}

func (s *site) comesBackAfterReboot(t *testing.T) {
	s.office.produce(t, "before the reboot")
	s.box.reboot(t)
	s.box.awaitServing(t)
	s.plant.expectNext(t, "before the reboot")
}

// startsFromSocket leaves the socket enabled, for the upgrade and the removal.
func (s *site) startsFromSocket(t *testing.T) {
	s.box.run(t, "systemctl", "stop", "kedge")
	s.box.run(t, "systemctl", "enable", "--now", "kedge.socket")
	expect(t, "the state before a client comes", s.box.unit(t, "ActiveState"), "inactive")
	s.office.produce(t, "knock")
	s.plant.expectNext(t, "knock")
	client{s.plant.host, "[fd77::1]:9092"}.expectServed(t)
}

func (s *site) waitsForAddress(t *testing.T) {
	s.box.write(t, "/etc/kedge/conf.d/late.toml", `listeners = ["PLAINTEXT://10.77.5.1:9092"]`)
	s.box.run(t, "systemctl", "restart", "--no-block", "kedge")
	harness.Eventually(t, "the broker to try the address", func() bool { return strings.Contains(s.box.journal(t), "10.77.5.1:9092") })
	cable(t, "late", s.box.host, "10.77.5.1/24", s.office.host, "10.77.5.2/24")
	s.box.awaitServing(t)
	client{s.office.host, "10.77.5.1:9092"}.expectServed(t)
}

// explainsItself gives no command a flag to say where the broker is.
func (s *site) explainsItself(t *testing.T) {
	expectParts(t, "the status", s.box.run(t, "kedge", "status"), "/run/kedge/admin.sock", "/var/lib/kedge: online")
	expect(t, "the record", s.box.run(t, "sh", "-ec", "echo local | kedge produce notes; kedge consume notes -e"), "local")
	expectParts(t, "the page", s.box.run(t, "bash", "-ec", `exec 3<>/dev/tcp/127.0.0.1/9644; printf 'GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3; cat <&3`), " 200 OK")

	s.box.run(t, "systemctl", "stop", "kedge")
	s.box.refused(t, "its service is stopped", "kedge", "status")
	s.box.run(t, "journalctl", "--sync")
	s.box.run(t, "kedge", "support-bundle", "-o", "/srv/bundle.tar.gz")
	expectParts(t, "the bundle", s.box.run(t, "tar", "-xzOf", "/srv/bundle.tar.gz"), "created topic topic=notes", "ActiveState=inactive")
	s.box.run(t, "systemctl", "start", "kedge")
}

// requiresLogins follows docs/security.md, so the keys that root makes must be readable inside the unit.
func (s *site) requiresLogins(t *testing.T) {
	s.box.run(t, "sh", "-ec", "umask 077; echo a-long-secret | kedge user set pump --new-password-file /dev/stdin; kedge cert broker --require-logins")
	const pending = "does not yet run on what its files say of listeners, ssl.keystore.location\n"
	expectParts(t, "the status", s.box.run(t, "kedge", "status"), pending)
	s.box.run(t, "systemctl", "restart", "kedge")
	if status := s.box.run(t, "kedge", "status"); strings.Contains(status, "does not yet run") || !strings.Contains(status, "SASL_SSL://") {
		t.Errorf("after the restart the status is:\n%s", status)
	}
	got, err := client{s.office.host, "10.77.5.1:9092"}.kcat("", "-C", "-c", "1", "-t", "readings",
		"-X", "security.protocol=SASL_SSL", "-X", "ssl.ca.location="+s.box.root+"/etc/kedge/tls/ca.pem",
		"-X", "sasl.mechanism=SCRAM-SHA-512", "-X", "sasl.username=pump", "-X", "sasl.password=a-long-secret")
	harness.Must(t, err)
	expect(t, "the first record", got, "one")
}

// foundsCluster follows docs/cluster.md, so the secret must be readable inside the unit, and the port open to other boxes.
func (s *site) foundsCluster(t *testing.T) {
	s.box.run(t, "sh", "-ec", "kedge cluster secret | install -m 640 -g kedge /dev/stdin /etc/kedge/cluster.secret")
	s.box.write(t, "/etc/kedge/conf.d/cluster.toml",
		"controller.quorum.voters = ['1@10.77.5.1:9093', '2@10.77.5.2:9093']\ncluster.secret.file = '/etc/kedge/cluster.secret'\n")
	s.box.write(t, "/etc/kedge/conf.d/uplink.toml", "[[uplink]]\nname = 'hq'\nbrokers = ['127.0.0.1:1']\npush = ['readings']\n")
	s.box.run(t, "systemctl", "restart", "kedge")
	s.box.awaitUnit(t, "StatusText", "1 of 2 boxes live, controller 1")
	// It may find a fault, while the partitions get their leader.
	if status, _ := s.box.try("kedge", "status"); strings.Contains(status, "does not yet run") || !strings.Contains(status, "hq, push") {
		t.Errorf("the status is:\n%s", status)
	}
	_, err := s.office.host.try("", "bash", "-c", "exec 3<>/dev/tcp/10.77.5.1/9093")
	harness.Must(t, err)
	expect(t, "the first record", s.box.run(t, "kedge", "consume", "readings", "-n", "1"), "one")
}
