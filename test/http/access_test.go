package http_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

func login(user, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}

func TestEachViewerSeesWhatTheACLsAllow(t *testing.T) {
	s := start(t, harness.Options{Settings: map[string]string{"acl.enable": "true", "super.users": "User:ANONYMOUS"}})
	client := s.kafka()
	s.createTopics(client, 1, "open", "listed", "secret-topic")
	for _, topic := range []string{"open", "secret-topic"} {
		s.produce(client, &kgo.Record{Topic: topic})
		s.commit(client, "ours", topic, 0)
		s.commit(client, "secret-group", topic, 0)
	}
	harness.SetPassword(t, client, "ann", "sésame")
	grant := func(acl *kadm.ACLBuilder) {
		_, err := kadm.NewClient(client).CreateACLs(t.Context(), acl.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ann"))
		harness.Must(t, err)
	}
	grant(kadm.NewACLs().Topics("open").Operations(kadm.OpRead))
	grant(kadm.NewACLs().Topics("listed").Groups("ours").Operations(kadm.OpDescribe))

	ann := s.with(login("ann", "sésame"))
	hidesSecrets := func(paths ...string) {
		for _, path := range paths {
			if body := ann.want(http.StatusOK, path).body; strings.Contains(body, "secret") {
				t.Errorf("%s gives %s", path, body)
			}
		}
	}
	hidesSecrets("/api/topics", "/api/groups", "/api/topic?name=open", "/api/topic?name=listed", "/api/group?name=ours", "/api/records?topic=open", "/metrics")
	ann.awaitMetrics(map[string]float64{`kedge_group_lag{group="ours",topic="open"}`: 1, "kedge_group_lag_omitted": 3})
	if got := decode[[]struct{ Name string }](ann, "/api/topics"); !slices.Equal(got, []struct{ Name string }{{"listed"}, {"open"}}) {
		t.Errorf("the topics are %v", got)
	}
	if ours := decode[struct{ Lag, Topics int }](ann, "/api/group?name=ours"); ours.Lag != 1 || ours.Topics != 1 {
		t.Errorf("the group is %+v", ours)
	}
	// What is hidden must look like what is not there.
	for path, status := range map[string]int{"/api/topic?name=%-topic": 404, "/api/group?name=%-group": 404, "/api/records?topic=%-topic": 403} {
		if hidden, absent := ann.want(status, strings.Replace(path, "%", "secret", 1)), ann.want(status, strings.Replace(path, "%", "absent", 1)); hidden.body != absent.body {
			t.Errorf("%s gives %q and %q", path, hidden.body, absent.body)
		}
	}
	ann.want(http.StatusForbidden, "/api/records?topic=listed")
	ofCluster := []string{"/api/overview", "/api/history?span=0", "/api/clients", "/api/host"}
	for _, path := range ofCluster {
		ann.want(http.StatusForbidden, path)
	}
	grant(kadm.NewACLs().Clusters().Operations(kadm.OpDescribe))
	hidesSecrets(ofCluster...)

	harness.SetPassword(t, client, "ann", "another")
	if stale, unknown := ann.want(401, "/api/topics"), s.with(login("nobody", "x")).want(401, "/api/topics"); stale.body != unknown.body {
		t.Errorf("a wrong password gives %q, and a wrong user %q", stale.body, unknown.body)
	}
	if strings.Contains(s.Log(), "sésame") {
		t.Error("the password is in the log")
	}
}

func TestAScrapeWithNoLoginIsShownNoNames(t *testing.T) {
	s := start(t, harness.Options{Settings: map[string]string{"listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT"}})
	_, port, _ := net.SplitHostPort(s.Addr())
	for _, args := range [][]string{{"produce", "secret-topic"}, {"group", "reset", "secret-group", "-t", "secret-topic", "--to", "start", "--yes"}} {
		command := exec.Command(harness.KedgeBinary(), append(args, "--socket", "@kedge/"+port)...)
		command.Stdin = strings.NewReader("a\nb\n")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	for _, scraper := range []site{s, s.with(login("nobody", "x"))} {
		for series := range scraper.awaitMetrics(map[string]float64{"kedge_groups": 1, "kedge_topics": 3}) {
			if strings.Contains(series, "secret") {
				t.Errorf("it is shown %s", series)
			}
		}
	}
	if !t.Failed() {
		s.awaitMetrics(map[string]float64{"kedge_group_lag_omitted": 2})
	}
}

// newCertificate makes one that vouches for itself, as a server on loopback and as a client, and saves it with its key.
func newCertificate(t *testing.T) (path string, roots *x509.CertPool) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ann"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Must(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})...)
	path, roots = filepath.Join(t.TempDir(), "both.pem"), x509.NewCertPool()
	harness.Must(t, os.WriteFile(path, text, 0o600))
	roots.AppendCertsFromPEM(text)
	return path, roots
}

func TestACertificateIsALoginOnlyWhereKafkaTakesItForOne(t *testing.T) {
	for protocol, status := range map[string]int{"SSL": http.StatusOK, "SASL_SSL": http.StatusUnauthorized} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			path, roots := newCertificate(t)
			broker, addr := harness.StartKedgeWithHTTP(t, "https", harness.Options{Settings: map[string]string{
				"listener.security.protocol.map": "PLAINTEXT:" + protocol,
				"ssl.keystore.location":          path, "ssl.truststore.location": path, "ssl.client.auth": "required",
			}})
			showing := func(certificates ...tls.Certificate) site {
				s := siteOf(t, broker, "https://"+addr)
				s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}}
				return s
			}
			showing().want(http.StatusOK, "/metrics")
			showing().want(http.StatusUnauthorized, "/")
			certificate, err := tls.LoadX509KeyPair(path, path)
			harness.Must(t, err)
			if body := showing(certificate).want(status, "/api/broker").body; status == http.StatusOK && !strings.Contains(body, "User:CN=ann") {
				t.Errorf("got %s", body)
			}
		})
	}
}
