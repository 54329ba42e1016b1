package config

import (
	"fmt"
	"net/netip"
	"strings"
)

// HTTP holds the settings of metrics and the console.
type HTTP struct {
	Address         string // HOST:PORT; empty for none
	TLS             bool
	ConsoleNetworks []netip.Prefix
	HostNames       []string
}

func (h *HTTP) settings() []setting {
	return []setting{
		{
			name: "http.listener", value: scalar("HOST:PORT or https://HOST:PORT", h.setListener),
			help: "Where metrics, health checks and the console are served; nowhere if unset. HTTPS uses the broker's certificate.",
		}, {
			name: "http.console.networks", reloads: true, value: list("CIDRs", h.setConsoleNetworks),
			help: "Who may open the console, and with it the records, besides loopback. A peer must be in `trusted.networks` too.",
		}, {
			name: "http.host.names", reloads: true, value: list("host names", h.setHostNames),
			help: "The names by which browsers and Prometheus reach this machine, besides its addresses, its own name and the listeners'.",
		},
	}
}

func (h *HTTP) setListener(text string) (string, bool) {
	if text == "" {
		h.Address, h.TLS = "", false
		return "", true
	}
	scheme, address, found := strings.Cut(strings.TrimSuffix(text, "/"), "://")
	if !found {
		scheme, address = "http", scheme
	}
	h.Address, h.TLS = address, strings.EqualFold(scheme, "https")
	_, _, err := parseAddress(address)
	return text, err == nil && (h.TLS || strings.EqualFold(scheme, "http"))
}

func (h *HTTP) setConsoleNetworks(items []string) error {
	networks, err := ParseNetworks(items)
	if h.ConsoleNetworks = networks.Prefixes; networks.Attached {
		return fmt.Errorf("%q is only for trusted.networks; 0.0.0.0/0 and ::/0 open the console to all of those", Attached)
	}
	return err
}

func (h *HTTP) setHostNames(names []string) error {
	h.HostNames = names
	for _, name := range names {
		if err := checkHost(name); err != nil {
			return err
		}
	}
	return nil
}
