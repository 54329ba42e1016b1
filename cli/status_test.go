package cli

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/net/meter"
	"kedge/net/web"
)

func TestCertificateIsJudgedByItsDates(t *testing.T) {
	leaf := &x509.Certificate{NotBefore: noon, NotAfter: noon.AddDate(0, 0, 90)}
	for day, want := range map[int]string{
		-1: "warning the certificate c is not valid until 2027-01-31", 59: "", 61: "warning the certificate c expires on 2027-05-01",
		91: "fault the certificate c expired on 2027-05-01, so clients refuse it",
	} {
		var s status
		var got string
		s.judgeCertificate("c", leaf, noon.AddDate(0, 0, day))
		for _, p := range s.Problems {
			got += fmt.Sprint(p.Level, " ", p.What)
		}
		if got != want {
			t.Errorf("on day %d: got %q, want %q", day, got, want)
		}
	}
}

func TestAFullDiskIsBlamedOnWhatFillsIt(t *testing.T) {
	for kept, want := range map[int64]string{20: "kedge keeps only 20 B", 80: "shorten retention", 0: "shorten retention"} {
		if got := howToMakeRoom(&web.Space{Capacity: 100, Kept: kept}); !strings.HasPrefix(got, want) {
			t.Errorf("with %d%% kept: got %q", kept, got)
		}
	}
}

func TestFilesAreHeldAgainstWhatTheBrokerStartedWith(t *testing.T) {
	files, err := config.Load("", []string{"num.partitions=3", "node.id=2", "message.max.bytes=5000"})
	if err != nil {
		t.Fatal(err)
	}
	const file, client = kmsg.ConfigSourceStaticBrokerConfig, kmsg.ConfigSourceDynamicBrokerConfig
	var s status
	s.judgeFiles(files, []kadm.Config{
		{Key: "node.id", Value: new("2"), Source: file},
		{Key: "message.max.bytes", Value: new("9000"), Source: client, Synonyms: []kadm.ConfigSynonym{
			{Key: "message.max.bytes", Value: new("9000"), Source: client}, {Key: "message.max.bytes", Value: new("5000"), Source: file},
		}},
		{Key: "num.partitions", Value: new("1"), Source: kmsg.ConfigSourceDefaultConfig},
		{Key: "uplink", Value: new("hq:0"), Source: file},
	})
	if len(s.Problems) != 1 || !strings.HasSuffix(s.Problems[0].What, " say of num.partitions, uplink") {
		t.Errorf("got %v", s.Problems)
	}
}

func TestRecentRefusalsGiveOneWarningForEachReason(t *testing.T) {
	refused := func(host byte, reason string, age time.Duration) meter.Refused {
		return meter.Refused{Address: netip.AddrFrom4([4]byte{192, 0, 2, host}), Reason: reason, Detail: reason, Fix: "mend " + reason, Last: noon.Add(-age)}
	}
	var s status
	s.judgeClients(meter.Clients{Refused: []meter.Refused{
		refused(1, "a", 0), refused(2, "b", 5*time.Minute), refused(3, "a", 59*time.Minute), refused(4, "a", 2*time.Hour), refused(5, "c", 2*time.Hour),
		refused(6, meter.CutOff.Name, 0),
	}}, noon)
	const want = "[{warning clients 192.0.2.1 was refused just now: a (likewise 192.0.2.3; see kedge clients) mend a} " +
		"{warning clients 192.0.2.2 was refused 5 minutes ago: b mend b}]"
	if got := fmt.Sprint(s.Problems); got != want {
		t.Errorf("got %s", got)
	}
}

func TestConnectionsThatAreAlikeShareALine(t *testing.T) {
	client := func(address, id, problem string, age time.Duration) meter.Client {
		c := meter.Client{Address: netip.MustParseAddrPort(address), ClientID: id, Since: noon.Add(-age), LastError: problem}
		if problem != "" {
			c.ErrorAt = c.Since
		}
		return c
	}
	var text strings.Builder
	showClients(&printer{out: &text}, meter.Clients{Connected: []meter.Client{
		client("192.0.2.1:1", "a", "newer", 2*time.Minute), client("192.0.2.1:2", "b", "", 0), client("192.0.2.1:3", "a", "older", 3*time.Hour),
	}}, noon)
	const want = `ADDRESS    LISTENER  PRINCIPAL  CLIENT ID  SOFTWARE  CONNECTIONS                LAST ERROR
192.0.2.1  -         -          a          -         2 open, since 3 hours ago  newer, 2 minutes ago
192.0.2.1  -         -          b          -         1 open, since just now     -
`
	if text.String() != want {
		t.Errorf("got\n%s", &text)
	}
}
