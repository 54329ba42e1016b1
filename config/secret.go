package config

import (
	"strconv"
	"strings"
	"unicode"
)

// No setting takes a secret, but one may be typed where a name or a value belongs. It must not be quoted in an error.

// mention quotes an unknown name, if it is safe to.
func (b *Broker) mention(e entry) string {
	if b.mayShow(e.name, e.text) {
		return strconv.Quote(e.name)
	}
	return notShown
}

const notShown = "(name not shown, in case it is a secret)"

// mayShow reports whether an unknown name looks like a setting's. A password on a line of its own, or a line of a key, is
// read as a name too.
func (b *Broker) mayShow(name, text string) bool {
	stray := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	if strings.Contains(name, ".") && !strings.ContainsFunc(name, stray) && len(name) <= maxNameBytes && text != "" {
		return true
	}
	_, edits := b.nearest(name)
	return edits <= slipEdits
}

// holdsSecret recognises a pasted key, and a password's line that a stray backslash or quote has joined to a value.
func holdsSecret(text string) bool {
	text = strings.ReplaceAll(strings.Join(strings.Fields(strings.ToLower(text)), ""), ":", "=")
	for _, sign := range []string{"-----begin", "password=", "secret=", "jaas.config=", "keystore.key=", "loginmodule"} {
		if strings.Contains(text, sign) {
			return true
		}
	}
	return false
}
