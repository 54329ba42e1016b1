package config

import (
	"fmt"
	"regexp"
	"strings"
)

// patterns each match the whole of a topic's name.
type patterns []*regexp.Regexp

func (ps *patterns) set(items []string) error {
	*ps = nil
	for _, item := range items {
		text, err := withHostname(item, regexp.QuoteMeta)
		if err != nil {
			return err
		}
		if strings.Contains(text, "${") {
			return fmt.Errorf("the only variable is %s", hostnameVariable)
		}
		p, err := regexp.Compile(text)
		if err != nil {
			return fmt.Errorf("%w (these are regular expressions, in which any text is .*)", err)
		}
		p.Longest()
		*ps = append(*ps, p)
	}
	return nil
}

const unmatched = -1

// fit is how much of a name the closest pattern spells out before its first wildcard.
func (ps patterns) fit(name string) int {
	best := unmatched
	// The first two hold a broker's own state.
	if strings.HasPrefix(name, "__") || name == PositionsTopic || !fitsTopic(name) {
		return best
	}
	for _, p := range ps {
		if found := p.FindStringIndex(name); found != nil && found[0] == 0 && found[1] == len(name) {
			literal, _ := p.LiteralPrefix()
			best = max(best, len(literal))
		}
	}
	return best
}

// Pushing reports whether the uplink has anything to push.
func (u *Uplink) Pushing() bool { return len(u.push) > 0 }

// Pulling reports whether the uplink has anything to pull.
func (u *Uplink) Pulling() bool { return len(u.pull) > 0 }

// Pushes reports whether a local topic is sent. One that both lists match goes the way of the closer pattern.
func (u *Uplink) Pushes(topic string) bool {
	fit := u.push.fit(topic)
	return fit != unmatched && fit >= u.pull.fit(topic)
}

// Pulls reports whether an upstream topic is brought down. What the uplink has pushed there is not.
func (u *Uplink) Pulls(topic string) bool {
	fit := u.pull.fit(topic)
	if local, ok := strings.CutPrefix(topic, u.Prefix); ok && u.Pushes(local) && len(u.Prefix)+u.push.fit(local) >= fit {
		return false
	}
	return fit != unmatched && !u.Pushes(topic)
}

// Awaits reports whether a topic is the uplink's to make, when it learns how the upstream has it. A pattern that spells out
// no part of a name keeps none from the box's own clients.
func (u *Uplink) Awaits(topic string) bool { return u.Pulls(topic) && u.pull.fit(topic) > 0 }

// PulledNames returns the only topics that can be pulled, or nil if a pattern has a wildcard.
func (u *Uplink) PulledNames() (names []string) {
	for _, p := range u.pull {
		name, complete := p.LiteralPrefix()
		if !complete {
			return nil
		}
		names = append(names, name)
	}
	return names
}
