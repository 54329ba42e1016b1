package cli

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"kedge/config"
	"kedge/net/auth"
)

// certFlags say where the site's authority is kept: in tls/ beside the configuration file.
type certFlags struct{ file string }

func certCommand() *cobra.Command {
	var f certFlags
	command := parentCommand("cert", "Make certificates, for a site that has no authority of its own")
	command.Long = command.Short + ". The first use makes one, in tls/ beside the configuration file.\n" +
		"None of them expires, so a wrong clock stops nothing."
	command.PersistentFlags().StringVar(&f.file, "config", "", "the broker's configuration `FILE` (default: the service's)")
	command.PersistentPreRun = func(*cobra.Command, []string) {
		if f.file == "" {
			f.file = serviceFile()
		}
	}
	var requireLogins bool
	broker := &cobra.Command{
		Use: "broker [HOST]...", Short: "Make or renew the broker's certificate, for this box's names and addresses and any others given",
		RunE: func(_ *cobra.Command, hosts []string) error { return f.certifyBroker(hosts, requireLogins) },
	}
	broker.Flags().BoolVar(&requireLogins, "require-logins", false, "also make conf.d/tls.toml, which has the broker take only TLS with a login")
	command.AddCommand(broker, &cobra.Command{
		Use: "client NAME FILE", Short: "Make a key and a certificate, in one new file, for the user CN=NAME", Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error { return f.certifyClient(args[0], args[1]) },
	})
	return command
}

func (f certFlags) path(name ...string) string {
	dir, _ := filepath.Abs(filepath.Dir(f.file)) // without a working directory, opening the result fails
	return filepath.Join(append([]string{dir}, name...)...)
}

func (f certFlags) certifyBroker(hosts []string, requireLogins bool) error {
	// The settings may not hold until the certificate is there, or be yet to come.
	if settings, err := config.Load(f.file, nil); err == nil {
		for i := range settings.Listeners {
			if host := toldHost(settings, i); host != "" {
				hosts = append(hosts, host)
			}
		}
	}
	template, names, err := brokerTemplate(hosts)
	if err != nil {
		return err
	}
	site, err := openAuthority(f.path("tls"))
	if err != nil {
		return err
	}
	text, err := site.issue(template)
	if err != nil {
		return err
	}
	keystore := f.path("tls", "broker.pem")
	// The one file has both key and certificate, so a running broker never sees half a renewal.
	if err := writeWhole(keystore, text, keystoreAccess(), os.Rename); err != nil {
		return err
	}
	out := printer{out: os.Stdout}
	out.linef("made %s, for %s", keystore, strings.Join(names, ", "))
	out.linef("clients must trust %s", f.path("tls", authorityName))
	if requireLogins {
		err = f.requireLogins(&out, keystore)
	}
	return cmp.Or(err, out.err)
}

// toldHost is where clients of a listener are sent. It is empty if that depends on how they came.
func toldHost(settings *config.Broker, listener int) string {
	l := settings.Listeners[listener]
	if advertised, ok := settings.Advertised(listener); ok {
		return advertised.Host
	} else if settings.Cluster.Enabled() {
		return endpoints(settings)[l.Name].Host
	}
	return ""
}

func brokerTemplate(hosts []string) (template *x509.Certificate, names []string, _ error) {
	own, err := os.Hostname()
	addresses, failure := net.InterfaceAddrs()
	if err = errors.Join(err, failure); err != nil {
		return nil, nil, err
	}
	isName := regexp.MustCompile(`^(\*\.)?[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$`).MatchString
	if names = slices.Concat(hosts, []string{"localhost"}); isName(own) {
		names = append(names, own, strings.TrimSuffix(own, ".local")+".local")
	}
	for _, address := range addresses {
		if subnet, ok := address.(*net.IPNet); ok && !subnet.IP.IsLinkLocalUnicast() {
			names = append(names, subnet.IP.String())
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	template = &x509.Certificate{Subject: pkix.Name{CommonName: "Kedge broker"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else if template.DNSNames = append(template.DNSNames, name); !isName(name) {
			return nil, nil, fmt.Errorf("%q is neither a host name nor an IP address", name)
		}
	}
	return template, names, nil
}

// keystoreAccess lets the service read what root makes for it, and nobody else.
func keystoreAccess() access {
	if group, err := user.LookupGroup(serviceAccount); err == nil && os.Geteuid() == 0 {
		if id, err := strconv.Atoi(group.Gid); err == nil {
			return access{0o640, id}
		}
	}
	return private
}

func (f certFlags) requireLogins(out *printer, keystore string) error {
	settings, err := config.Load(f.file, nil)
	if err != nil {
		return err
	}
	var listeners, advertised []string
	for i, l := range settings.Listeners {
		listeners = append(listeners, "SASL_SSL://"+l.Address())
		if as, ok := settings.Advertised(i); ok {
			advertised = append(advertised, "SASL_SSL://"+as.Address())
		}
	}
	var text strings.Builder
	text.WriteString("# Made by \"kedge cert broker --require-logins\", and now yours to edit.\n")
	if err := toml.NewEncoder(&text).Encode(map[string]any{"listeners": listeners, "advertised.listeners": advertised, "ssl.keystore.location": keystore}); err != nil {
		return err
	}
	path := f.path("conf.d", "tls.toml")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := writeWhole(path, []byte(text.String()), public, os.Link); errors.Is(err, fs.ErrExist) {
		out.linef("left %s as it is", path)
	} else if err != nil {
		return err
	} else if settings, err = config.Load(f.file, nil); err != nil {
		return errors.Join(fmt.Errorf("the settings would not hold with %s, so it was not made: %w", path, err), os.Remove(path))
	} else {
		out.linef("made %s, which takes effect at the next restart; kedge user set makes the logins", path)
	}
	if i := slices.IndexFunc(settings.Listeners, func(l config.Listener) bool { return settings.Protocol(l) != config.Protocol{TLS: true, SASL: true} }); i >= 0 {
		return fmt.Errorf("the listener on %s is still not SASL_SSL; kedge config show says which file has it", settings.Listeners[i].Address())
	}
	return nil
}

func (f certFlags) certifyClient(name, path string) error {
	if err := auth.CheckName("name", name); err != nil {
		return err
	}
	site, err := openAuthority(f.path("tls"))
	if err != nil {
		return err
	}
	subject := pkix.Name{CommonName: name}
	text, err := site.issue(&x509.Certificate{Subject: subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return err
	}
	if err := writeWhole(path, text, private, os.Link); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is", path)
	} else if err != nil {
		return err
	}
	out := printer{out: os.Stdout}
	out.linef("made %s, for the user %s", path, subject)
	return out.err
}
