package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// uplinkKey is the one name in a file that holds tables, and not a value.
const uplinkKey = "uplink"

// readUplinks takes a file's uplinks. Each replaces one of its name from an earlier file.
func (f *tomlFile) readUplinks(tables toml.Primitive, text string) error {
	var decoded []map[string]any
	if f.meta.PrimitiveDecode(tables, &decoded) != nil {
		return fmt.Errorf("%s: %w %s: begin each with a line of [[%[3]s]]", at(f.path, f.lineOf(tables)), ErrInvalid, uplinkKey)
	}
	// The library knows only where the last table is.
	var headers []int
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(strings.Join(strings.Fields(line), ""), "[["+uplinkKey+"]]") {
			headers = append(headers, i+1)
		}
	}
	named := make(map[string]bool)
	for i, table := range decoded {
		u := &Uplink{origin: at(f.path, f.lineOf(tables))}
		if i < len(headers) {
			u.origin = at(f.path, headers[i])
		}
		err := f.broker.fillUplink(u, table)
		if err == nil && named[u.Name] {
			err = fmt.Errorf("%w: another is named %q", ErrInvalid, u.Name)
		}
		if err != nil {
			return fmt.Errorf("%s: in this [[%s]]: %w", u.origin, uplinkKey, err)
		}
		named[u.Name] = true
		f.broker.Uplinks = append(slices.DeleteFunc(f.broker.Uplinks, func(earlier *Uplink) bool { return earlier.Name == u.Name }), u)
	}
	return nil
}

func (b *Broker) fillUplink(u *Uplink, table map[string]any) error {
	values, rows := make(map[string]any), u.settings()
	flattenInto(values, "", table)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.ContainsFunc(rows, func(s setting) bool { return s.name == name }) {
			return b.errNotOfUplink(name, rows)
		}
	}
	for _, s := range rows {
		var err error
		if decoded, ok := values[s.name]; ok {
			err = u.assign(s, decoded)
		} else if s.initial != "" {
			_, err = s.value.set(s.name, s.initial)
		}
		if err != nil {
			return err
		}
	}
	if err := u.check(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

func flattenInto(values map[string]any, prefix string, table map[string]any) {
	for key, decoded := range table {
		if inner, ok := decoded.(map[string]any); ok {
			flattenInto(values, prefix+key+".", inner)
		} else {
			values[prefix+key] = decoded
		}
	}
}

func (u *Uplink) assign(s setting, decoded any) error {
	text, err := s.value.fromTOML(decoded)
	if holdsSecret(text) || s.name == "brokers" && strings.Contains(text, "@") {
		err = errors.New("its value seems to hold a password or a key, which no setting takes")
	}
	if err == nil {
		text, err = s.strictSpelling(text)
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", ErrInvalid, s.name, err)
	}
	canonical, err := s.value.set(s.name, text)
	u.given = append(u.given, Given{s.name, canonical, SourceBroker})
	return err
}

// errNotOfUplink never quotes the value, nor a name that could be a stray password.
func (b *Broker) errNotOfUplink(name string, rows []setting) error {
	if _, ok := b.row(name); ok {
		return fmt.Errorf("%w %s: it is the broker's, so put it above the first [[%s]]", ErrInvalid, name, uplinkKey)
	}
	nearest, edits := nearestAmong(rows, name)
	shown := fmt.Sprintf("%q", name)
	if edits > slipEdits && !strings.Contains(nearest, name) && !b.mayShow(name, "set") {
		shown = notShown
	}
	return fmt.Errorf("%w %s: no such name; the nearest is %s", ErrInvalid, shown, nearest)
}

// effectiveUplinks shows them all as one setting, whose value is the TOML for it on one line.
func (b *Broker) effectiveUplinks() Effective {
	var tables, origins []string
	for _, u := range b.Uplinks {
		tables, origins = append(tables, u.inline()), append(origins, u.origin)
	}
	return Effective{uplinkKey, "[" + strings.Join(tables, ", ") + "]", strings.Join(origins, ", ")}
}

// describeUplinks gives any client enough to tell whether two boxes have the same tables, and no more.
func (b *Broker) describeUplinks() Described {
	var digests []string
	for _, u := range b.Uplinks {
		digests = append(digests, fmt.Sprintf("%s:%.4x", u.Name, sha256.Sum256([]byte(u.inline()))))
	}
	slices.Sort(digests)
	d := Described{Given: Given{uplinkKey, strings.Join(digests, ","), SourceBroker}, ReadOnly: true, Type: TypeString, Help: "Each uplink's name, and a hash of its table."}
	if d.Unset = digests == nil; d.Unset {
		d.Source = SourceDefault
	}
	return d
}

// inline is the table's TOML, on one line.
func (u *Uplink) inline() string {
	var pairs []string
	for _, s := range u.settings() {
		if i := slices.IndexFunc(u.given, func(g Given) bool { return g.Name == s.name }); i >= 0 {
			pairs = append(pairs, s.name+s.value.toTOML(u.given[i].Value))
		}
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
