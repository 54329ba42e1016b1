package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^[0-9A-Za-z._-]{0,253}$`)

// parseAddress reads HOST:PORT. The host may be empty, and the port 0.
func parseAddress(address string) (host string, port int, _ error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, errors.New("want HOST:PORT, with an IPv6 address in brackets")
	}
	if err := checkHost(host); err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not a port from 0 to 65535", portText)
	}
	return host, int(number), nil
}

func checkHost(host string) error {
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is neither a host name nor an IP address", host)
	}
	return nil
}

// ParseVoter reads ID@HOST:PORT.
func ParseVoter(text string) (node int32, address string, err error) {
	name, address, _ := strings.Cut(text, "@")
	id, idErr := strconv.ParseUint(name, 10, 31)
	host, port, err := parseAddress(address)
	if idErr != nil || err != nil || host == "" || port == 0 || net.ParseIP(host).IsUnspecified() {
		return 0, "", fmt.Errorf("%q is not ID@HOST:PORT, with a host that the other boxes can reach", text)
	}
	return int32(id), address, nil
}
