package commands

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kedge/test/harness"
)

// A box is a machine as the local commands see it: its settings file, and its systemctl and journalctl.
type box struct {
	t           *testing.T
	addr, tools string
	file        string
}

func newBox(t *testing.T, addr string, dirs ...string) box {
	x := box{t, addr, t.TempDir(), filepath.Join(t.TempDir(), "kedge.toml")}
	x.configure(fmt.Sprintf("log.dirs = %q\n", strings.Join(dirs, ",")))
	return x
}

func (x box) configure(text string) { harness.Must(x.t, os.WriteFile(x.file, []byte(text), 0o600)) }

// tool stands in for a program of systemd's. It is a link to a script that exists already, since a file that was just
// written cannot be run while another test's child holds it open.
func (x box) tool(name, output string) {
	path := filepath.Join(x.tools, name)
	harness.Must(x.t, os.WriteFile(path+".txt", []byte(output), 0o600))
	if _, err := os.Lstat(path); err != nil {
		harness.Must(x.t, os.Symlink(filepath.Join(harness.Root(), "test", "commands", "testdata", "tool"), path))
	}
}

// prepare gives no --brokers and no --socket, so the command must find the broker by its settings.
func (x box) prepare(words string, more ...string) *Run {
	r := CLI{T: x.t}.Prepare(words, append(more, "--config", x.file, "--listen", x.addr)...)
	r.Cmd.Env = []string{"PATH=" + x.tools, "STATE_DIRECTORY=" + x.tools}
	return r
}

func (x box) run(words string, more ...string) *Run { return x.prepare(words, more...).Start().Wait() }

type report struct {
	Healthy, Answers bool
	Problems         []struct{ Level, Kind, What, Fix string }
}

// problems leaves out those of the machine that runs the tests.
func (x box) problems() (lines []string) {
	x.t.Helper()
	var status report
	r := x.run("status --json --timeout 1m")
	r.JSON(&status)
	faulty := false
	for _, p := range status.Problems {
		if faulty = faulty || p.Level == "fault"; p.Kind != "host" {
			lines = append(lines, fmt.Sprintf("%s %s: %s; %s", p.Level, p.Kind, p.What, p.Fix))
		}
	}
	if r.Exits(map[bool]int{true: 3}[faulty]); status.Healthy == faulty {
		x.t.Fatalf("healthy is wrong in %v", r)
	}
	return lines
}

// awaitProblems waits until the problems are as many as the lists of phrases, and each has those of its list.
func (x box) awaitProblems(want ...[]string) {
	x.t.Helper()
	var got []string
	defer func() {
		if x.t.Failed() {
			x.t.Logf("the problems are %q", got)
		}
	}()
	harness.Eventually(x.t, fmt.Sprintf("the problems %q", want), func() bool {
		got = x.problems()
		return slices.EqualFunc(got, want, func(problem string, phrases []string) bool {
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(problem, phrase) })
		})
	})
}

func socketOf(b *harness.Broker) string {
	_, port, _ := net.SplitHostPort(b.Addr())
	return "@kedge/" + port
}

func TestStatusFollowsALostDisk(t *testing.T) {
	t.Parallel()
	dirs := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	b := start(t, dirs, "disk.failover.ms", "1h")
	k, x := At(t, b.Addr()), newBox(t, b.Addr(), dirs...)
	k.Run("topic create single -p 2").Exits(0)
	for _, partition := range []string{"0", "1"} {
		k.Feed("a\n", "produce single -p "+partition).Exits(0)
	}
	x.awaitProblems()
	x.run("status").Shows("broker answers at "+socketOf(b), "topics 1, with 2 partitions", "disk .*/a: online, .* free of .*")
	k.Run("topic create triple -r 3").Exits(0)
	x.awaitProblems([]string{"warning partitions", "triple-0 (2 of 3)", "kedge disk add"})
	k.Run("topic delete triple --yes").Exits(0)

	harness.Must(t, b.Stop())
	harness.Must(t, os.Rename(dirs[1], dirs[1]+".away"))
	harness.Must(t, b.Start())
	x.awaitProblems([]string{"fault disk", dirs[1] + " is missing", "mount it"}, []string{"fault partitions", "single-", "kedge disk retire"},
		[]string{"fault partitions", "1 partition is offline"}, []string{"warning partitions", "__consumer_offsets-0 (1 of 2)"})
	k.Run("status").Exits(3, "fault").Shows("FAULT: disk .*/b has failed: .*")
	k.Run("topic list").Exits(0).Shows("single 2 .*")

	harness.Must(t, os.Rename(dirs[1]+".away", dirs[1]))
	x.awaitProblems()
}

func TestStatusOfAFullDisk(t *testing.T) {
	t.Parallel()
	b := start(t, nil, "log.dir.max.bytes", "8000000")
	k, x := At(t, b.Addr()), newBox(t, b.Addr(), b.DataDirs()...)
	k.Run("topic create t").Exits(0)
	producer := k.Prepare("produce t")
	producer.Cmd.Stdin = strings.NewReader(strings.Repeat(strings.Repeat("x", 9999)+"\n", 1000))
	producer.Start()
	x.awaitProblems([]string{"fault disk", "is full", "shorten retention"})
	harness.Must(t, producer.Cmd.Process.Kill())
	producer.Wait()
}

func TestStatusOfABrokerThatIsDown(t *testing.T) {
	t.Parallel()
	x := newBox(t, harness.ReserveAddr(t), t.TempDir())
	x.awaitProblems([]string{"fault broker", "nothing listens", "kedge serve"})
	x.tool("journalctl", "kedge: an older reason\nStarting\nkedge: listen tcp :9092: address already in use\nkedge.service: Failed with result 'exit-code'.\n")
	for state, phrases := range map[string][]string{
		"masked\nActiveState=inactive":                          {"masked", "systemctl unmask"},
		"loaded\nActiveState=inactive":                          {"stopped", "systemctl start kedge"},
		"loaded\nActiveState=activating\nSubState=start":        {"still starting"},
		"loaded\nActiveState=activating\nSubState=auto-restart": {"fails: listen tcp :9092: address already in use;", "journalctl -u kedge"},
	} {
		x.tool("systemctl", "LoadState="+state+"\n")
		x.awaitProblems(phrases)
	}
	x.tool("systemctl", "LoadState=loaded\nActiveState=active\n")
	x.run("status").Exits(3).Shows("broker does not answer at "+x.addr, "FAULT: the service runs, .*", "fix .*systemctl restart kedge")
}

func TestStatusNamesABadSetting(t *testing.T) {
	t.Parallel()
	b := start(t, nil)
	x := newBox(t, b.Addr())
	x.configure("\nlog.retention.huors = 1\n")
	x.awaitProblems([]string{"fault settings", x.file + ":2", "log.retention.hours"})
}

func TestStatusLooksAtTheCertificate(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	x := newBox(t, g.Addr())
	x.configure(fmt.Sprintf("ssl.keystore.location = %q\n", g.path(keystore)))
	x.awaitProblems()
	// The running broker keeps the one that it has, so nothing else shows this until the next start.
	harness.Must(t, os.WriteFile(g.path(keystore), []byte(g.read(t, authority)), 0o600))
	x.awaitProblems([]string{"fault certificate", g.path(keystore), "kedge cert broker"})
}

func TestStatusMissesANameInTheCertificate(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	x := newBox(t, "SSL://"+g.Addr())
	x.file = g.path("kedge.toml")
	x.configure(fmt.Sprintf("ssl.keystore.location = %q\nlisteners = 'SSL://:9092'\nadvertised.listeners = 'SSL://box7.example:9092'\n", g.path(keystore)))
	x.awaitProblems([]string{"warning certificate", "is not for box7.example", "kedge cert broker"})
	g.certify(t, "broker")
	x.awaitProblems()
}

func TestTheUplinksTopicIsTheBrokersOwn(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "kedge.toml")
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, "[[uplink]]\nname = 'hq'\nbrokers = [%q]\npush = ['t']\n", harness.ReserveAddr(t)), 0o600))
	k := At(t, harness.StartKedge(t, harness.Options{Args: []string{"--config", file}}).Addr())
	k.Await("topic list --internal", "__kedge_uplinks .*")
	k.Run("topic list --json").Prints("[]\n")
	k.Run("status").Shows("topics 0, with 0 partitions")
}

func TestStatusMissesUsers(t *testing.T) {
	t.Parallel()
	b := start(t, nil)
	x := newBox(t, "SASL_PLAINTEXT://"+b.Addr(), b.DataDirs()...)
	x.awaitProblems([]string{"warning clients", "no users", "kedge user set"})
	CLI{T: t}.Feed("secret\n", "user set ann --new-password-file /dev/stdin --socket", socketOf(b)).Exits(0)
	x.awaitProblems()
}

// After make install, or systemctl edit, the service's file is not the package's.
func TestCommandsAskSystemdForTheServicesFile(t *testing.T) {
	t.Parallel()
	for _, form := range []struct{ dir, property string }{{"etc", "A=1 CONFIG=%s B=2"}, {"e t c", `"A=1 2" "CONFIG=%s"`}} {
		x := box{t: t, tools: t.TempDir(), file: filepath.Join(t.TempDir(), form.dir, "kedge.toml")}
		harness.Must(t, os.Mkdir(filepath.Dir(x.file), 0o700))
		x.configure("node.id = 7\n")
		x.tool("systemctl", "Environment="+fmt.Sprintf(form.property, x.file)+"\n")
		run := func(words string) *Run {
			r := CLI{T: t}.Prepare(words)
			r.Cmd.Env = []string{"PATH=" + x.tools}
			return r.Start().Wait().Exits(0)
		}
		// The first shows that the second will not write to this machine's /etc.
		run("config show").Shows("node.id = 7 .*")
		run("cert broker --require-logins").Shows("made .*/" + form.dir + "/conf.d/tls.toml, .*")
	}
}

func TestAFrozenBroker(t *testing.T) {
	t.Parallel()
	b := start(t, nil)
	harness.Must(t, syscall.Kill(b.Pid(), syscall.SIGSTOP))
	At(t, b.Addr()).Run("topic list --timeout 1s").Exits(5, "no answer in 1s")
	newBox(t, b.Addr(), b.DataDirs()...).run("status --timeout 1s").Exits(3).Shows("FAULT: .*hung.*no answer in 1s")
}

func TestUnreachableBrokers(t *testing.T) {
	t.Parallel()
	nowhere := harness.ReserveAddr(t)
	for _, words := range []string{"topic list", "group delete g --yes", "produce t", "consume t"} {
		At(t, nowhere).Run(words).Exits(5, nowhere, "nothing listens there")
	}
	At(t, nowhere).Run("status").Exits(3).Shows("FAULT: cannot connect .*")
	absent := filepath.Join(t.TempDir(), "s")
	for _, words := range []string{"topic list", "disk list", "cluster status", "uplink status", "clients"} {
		CLI{T: t}.Run(words+" --socket", absent).Exits(5, absent, "nothing listens there")
		CLI{T: t}.Run(words+" --socket", "").Exits(1, "it is empty")
	}

	b := start(t, nil, "advertised.listeners", nowhere)
	At(t, b.Addr()).Run("topic list").Exits(5, nowhere, "advertised.listeners")
	CLI{T: t}.Run("topic create t --socket", socketOf(b)).Prints("created t\n")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	var build struct{ Version string }
	k := CLI{T: t}
	k.Run("version --json").Exits(0).JSON(&build)
	k.Run("--version").Prints("kedge " + build.Version + "\n")
	k.Run("version").Shows(`kedge \S+ \(go\S+, linux/\w+\)`)
}
