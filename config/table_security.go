package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	SCRAMSHA256 = "SCRAM-SHA-256"
	SCRAMSHA512 = "SCRAM-SHA-512"
)

// Security holds the settings of TLS, logins and ACLs. None is a secret: keys are in files, and passwords are not kept.
type Security struct {
	CertificateFile string
	KeyFile         string // if not CertificateFile
	ClientCAFile    string
	ClientAuth      tls.ClientAuthType
	// MinTLS and MaxTLS are crypto/tls's numbers.
	MinTLS, MaxTLS uint16
	PrincipalRules PrincipalRules

	Mechanisms       []string
	SessionLifetime  time.Duration // zero for no limit
	FailedLoginDelay time.Duration

	ACLs            bool
	SuperUsers      []string
	OpenWithoutACLs bool

	protocols           map[string]Protocol
	controllerListeners []string
}

func (s *Security) settings() []setting {
	onlyPEM := only("PEM", "kedge reads only PEM files; `openssl pkcs12 -nodes` converts a keystore")
	return []setting{
		{
			name: "listener.security.protocol.map", value: protocolMap(&s.protocols),
			help: "The protocol of each listener that is not named after one: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.",
		}, {
			name: "controller.listener.names", value: list("names", func(names []string) error {
				s.controllerListeners = splitList(strings.ToUpper(strings.Join(names, ",")))
				return nil
			}),
			help: "Listeners that a Kafka file keeps for its controller. They are not opened.",
		}, {
			name: "ssl.keystore.type", initial: "PEM", value: onlyPEM,
			help: "The format of `ssl.keystore.location`.",
		}, {
			name: "ssl.keystore.location", reloads: true, value: filePath(&s.CertificateFile),
			help: "A file with the broker's certificate chain and, unless `ssl.key.location` is set, its unencrypted key. It is read again when it changes.",
		}, {
			name: "ssl.key.location", reloads: true, value: filePath(&s.KeyFile),
			help: "A file with the broker's unencrypted key.",
		}, {
			name: "ssl.truststore.type", initial: "PEM", value: onlyPEM,
			help: "The format of `ssl.truststore.location`.",
		}, {
			name: "ssl.truststore.location", reloads: true, value: filePath(&s.ClientCAFile),
			help: "A file with the authorities that sign clients' certificates.",
		}, {
			name: "ssl.client.auth", initial: "none", reloads: true, value: clientAuth(&s.ClientAuth),
			help: "Whether SSL listeners ask for a client certificate, whose subject is then the client's principal. SASL_SSL listeners do not.",
		}, {
			name: "ssl.enabled.protocols", initial: "TLSv1.2,TLSv1.3", reloads: true, value: tlsVersions(s),
			help: "The versions of TLS that are spoken.",
		}, {
			name: "ssl.principal.mapping.rules", initial: keepSubject, reloads: true, value: principalRules(&s.PrincipalRules),
			help: "How a certificate's subject becomes a user's name. The first rule that matches the whole subject is used.",
		}, {
			name: "sasl.enabled.mechanisms", initial: Plain + "," + SCRAMSHA256 + "," + SCRAMSHA512, reloads: true, value: mechanisms(&s.Mechanisms),
			help: "The ways to log in. All are checked against the same users.",
		}, {
			name: "connections.max.reauth.ms", initial: "0", reloads: true, value: duration(&s.SessionLifetime, time.Millisecond, 0, math.MaxInt64),
			help: "How soon a client must log in again on a live connection. 0 is never.",
		}, {
			name: "connection.failed.authentication.delay.ms", initial: "100", reloads: true,
			value: duration(&s.FailedLoginDelay, time.Millisecond, 0, 10_000),
			help:  "The wait before a login is refused. It doubles with each failure of one user from one address, up to 32 times as long.",
		}, {
			name: "acl.enable", initial: "false", reloads: true, value: boolean(&s.ACLs),
			help: "Whether ACLs are checked. Until they are, every client that is served may use every topic and group.",
		}, {
			name: "authorizer.class.name", reloads: true, value: authorizer(&s.ACLs),
			help: "Kafka's way to say `acl.enable = true`.",
		}, {
			name: "super.users", reloads: true, value: superUsers(&s.SuperUsers),
			help: "Who may do anything. `User:ANONYMOUS` counts only from loopback.",
		}, {
			name: "allow.everyone.if.no.acl.found", initial: "false", reloads: true, value: boolean(&s.OpenWithoutACLs),
			help: "Whether a topic, group or transactional id that has no ACL is open to all.",
		},
	}
}

func (s *Security) check() error {
	if s.ClientAuth != tls.NoClientCert && s.ClientCAFile == "" {
		return fmt.Errorf("%w ssl.client.auth: it needs ssl.truststore.location", ErrInvalid)
	}
	return nil
}

func clientAuth(field *tls.ClientAuthType) value {
	modes := map[string]tls.ClientAuthType{"none": tls.NoClientCert, "requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}
	return scalar("none, requested or required", func(text string) (canonical string, ok bool) {
		canonical = strings.ToLower(text)
		*field, ok = modes[canonical]
		return canonical, ok
	})
}

// tlsVersions passes over the obsolete versions that old files list beside a current one.
func tlsVersions(s *Security) value {
	return list("TLSv1.2, TLSv1.3", func(names []string) error {
		var versions []uint16
		for _, name := range names {
			switch strings.ToLower(name) {
			case "tlsv1.2":
				versions = append(versions, tls.VersionTLS12)
			case "tlsv1.3":
				versions = append(versions, tls.VersionTLS13)
			case "tlsv1", "tlsv1.1":
			default:
				return fmt.Errorf("%q is not a version of TLS", name)
			}
		}
		if len(versions) == 0 {
			return errors.New("want TLSv1.2, TLSv1.3 or both")
		}
		s.MinTLS, s.MaxTLS = slices.Min(versions), slices.Max(versions)
		return nil
	})
}

func mechanisms(field *[]string) value {
	const known = Plain + ", " + SCRAMSHA256 + ", " + SCRAMSHA512
	return list(known, func(names []string) error {
		*field = splitList(strings.ToUpper(strings.Join(names, ",")))
		if len(names) == 0 || slices.ContainsFunc(*field, func(name string) bool { return !slices.Contains(splitList(known), name) }) {
			return errors.New("want some of " + known)
		}
		return nil
	})
}

func authorizer(enabled *bool) value {
	return scalar("Kafka's StandardAuthorizer, AclAuthorizer or SimpleAclAuthorizer", func(class string) (string, bool) {
		standard := slices.Contains([]string{
			"org.apache.kafka.metadata.authorizer.StandardAuthorizer", "kafka.security.authorizer.AclAuthorizer", "kafka.security.auth.SimpleAclAuthorizer",
		}, class)
		*enabled = *enabled || standard
		return class, standard || class == ""
	})
}

// superUsers are parted by semicolons, since a certificate's subject has commas.
func superUsers(field *[]string) value {
	return scalar("User:NAME, or several parted by semicolons", func(text string) (string, bool) {
		*field = nil
		for principal := range strings.SplitSeq(text, ";") {
			if principal = strings.TrimSpace(principal); principal == "" {
				continue
			}
			if name, ok := strings.CutPrefix(principal, "User:"); !ok || name == "" || strings.Contains(name, "User:") {
				return "", false
			}
			*field = append(*field, principal)
		}
		return text, true
	})
}
