package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const uplinkHead = "[[uplink]]\nname = 'hq'\nbrokers = ['hq.example:9093']\n"

func TestAnUplinkIsReadAndShown(t *testing.T) {
	hostname, err := os.Hostname()
	must(t, err)
	b := loadFiles(t,
		"kedge.toml", "num.partitions = 2\n"+uplinkHead+"push = ['old']\n[[uplink]]\nname = 'b'\nbrokers = 'b:1'\npull = 'orders'\n",
		"conf.d/hq.toml", uplinkHead+`push = ['sensors\..*']
prefix = "${hostname}."
max.bytes.per.second = "2MiB"
delivery = "At-Least-Once"
ssl.truststore.location = "/ca.pem"
[uplink.sasl]
username = "box"
password.file = "/password"
`)
	if len(b.Uplinks) != 2 {
		t.Fatalf("there are %d uplinks", len(b.Uplinks))
	}
	u := b.Uplinks[1]
	if u.Pushes("old") || !u.Pushes("sensors.a") || u.Prefix != hostname+"." || u.BytesPerSecond != 2<<20 || !u.AtLeastOnce || !u.TLS ||
		u.PasswordFile != "/password" || u.Compression != "zstd" || !slices.Equal(b.Uplinks[0].PulledNames(), []string{"orders"}) {
		t.Errorf("the uplink is %+v", u)
	}

	shown := b.effectiveUplinks()
	if again := loadFiles(t, "shown.toml", shown.TOML()).effectiveUplinks(); again.Value != shown.Value {
		t.Errorf("%s reads back as %s", shown.Value, again.Value)
	}
	if got := b.describeUplinks().Value; !regexp.MustCompile(`^b:[0-9a-f]{8},hq:[0-9a-f]{8}$`).MatchString(got) || !Default().describeUplinks().Unset {
		t.Errorf("clients are shown %q", got)
	}
	next, changes, err := b.Reload(Default())
	if must(t, err); len(next.Uplinks) != 2 || !slices.Contains(changes.Pending, uplinkKey) {
		t.Errorf("a reload leaves %d uplinks, and %+v", len(next.Uplinks), changes)
	}
}

func TestMistakesInAnUplink(t *testing.T) {
	const secret, sound = "hunter2", uplinkHead + "push = ['a']\n"
	const inCluster = "controller.quorum.voters = ['1@a:1']\ncluster.secret.file = 's'\n"
	for text, want := range map[string]string{
		uplinkHead:    "kedge.toml:1: in this [[uplink]]: invalid setting: it needs push, pull or both",
		sound + sound: `kedge.toml:5: in this [[uplink]]: invalid setting: another is named "hq"`,
		inCluster + sound + "prefix = '${hostname}.'":        "kedge.toml:3: in this [[uplink]]: invalid setting prefix: the boxes of a cluster",
		inCluster + sound + "pull = ['${hostname}']":         "in place of ${hostname}",
		sound + "pull = ['a']":                               "both push and pull",
		sound + "pull = ['*']":                               "any text is .*",
		sound + "pull = ['${host}']":                         "the only variable",
		sound + "prefix = 'a/'":                              "cannot begin a topic's name",
		sound + "prefx = 'a'":                                `"prefx": no such name; the nearest is prefix`,
		sound + "num.partitions = 2":                         "put it above",
		sound + "sasl.username = 'a'":                        "go together",
		sound + "sasl.password = 'hunter2'":                  "the nearest is sasl.password.file",
		sound + "hunter2 = 'a'":                              notShown,
		sound + "tls = false\nssl.keystore.location = 'a'":   "contradicts",
		sound + "max.bytes.per.second = '1 Mbit'":            "want a number and then",
		"[uplink]\nname = 'hq'":                              "begin each with a line of [[uplink]]",
		"[[uplink]]\nbrokers = ['hq']":                       `"hq" is not HOST:PORT`,
		"[[uplink]]\nbrokers = ['box:hunter2@hq.example:1']": "seems to hold a password",
	} {
		_, err := Load(writeFiles(t, "kedge.toml", text), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestATopicTravelsOneWay(t *testing.T) {
	for _, c := range []struct{ table, topic, want string }{
		{"push = ['a|ab']", "ab", "push"},
		{"push = ['a']", "ab", ""},
		{"push = ['.*']", "__consumer_offsets", ""},
		{"pull = ['.*']", PositionsTopic, ""},
		{"push = ['.*']\npull = ['orders.*']", "orders", "pull"},
		{"push = ['sensors.*']\npull = ['.*']", "sensors", "push"},
		{"push = ['sensors.*']\npull = ['.*']\nprefix = 'p.'", "p.sensors", ""},
		{"push = ['.*']\npull = ['p[.]orders']\nprefix = 'p.'", "p.orders", "pull"},
	} {
		u := loadFiles(t, "kedge.toml", uplinkHead+c.table).Uplinks[0]
		if push, pull := u.Pushes(c.topic), u.Pulls(c.topic); push != (c.want == "push") || pull != (c.want == "pull") {
			t.Errorf("with %q, %s is pushed: %v, and pulled: %v", c.table, c.topic, push, pull)
		}
	}
}

func FuzzUplink(f *testing.F) {
	f.Add("push = ['a.*']\nsasl = {username = 'a', password.file = 'b'}")
	f.Add("pull = 'a'\n[[uplink]]")
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := Load(writeFiles(t, "kedge.toml", uplinkHead+text), nil); err == nil {
			if u := b.Uplinks[0]; u.Pushes("a") && u.Pulls("a") {
				t.Error("a topic goes both ways")
			}
			loadFiles(t, "shown.toml", b.effectiveUplinks().TOML())
		}
	})
}
