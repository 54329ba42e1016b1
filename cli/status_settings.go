package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/net/web"
)

// keptAlike are the beginnings of the settings that each box of a cluster has for itself, though they decide who gets in
// and what becomes of records. Where they differ, that depends on which box leads.
var keptAlike = []string{
	"acl.", "allow.everyone.", "super.users", "trusted.networks", "ssl.client.auth", "sasl.enabled.", "uplink",
	"auto.create.topics.", "delete.topic.", "durability", "min.insync.", "unclean.leader.", "log.retention.", "log.cleanup.", "message.max.",
}

// examineSettings holds what the broker runs on against its files, and against what the other boxes run on.
func (e *examination) examineSettings(ctx context.Context) {
	if e.outOfTouch() {
		return
	}
	brokers, err := e.connection.admin.ListBrokers(ctx)
	if err != nil || len(brokers) == 0 { // which examineTopics has reported
		return
	}
	self, nodes := brokers[0].NodeID, brokers.NodeIDs()
	if e.Members != nil {
		self = e.Members.Node
		nodes = slices.DeleteFunc(nodes, func(node int32) bool { box := e.Members.Box(node); return box == nil || box.State != web.Live })
	}
	described, _ := e.connection.admin.DescribeBrokerConfigs(ctx, nodes...) // a box that does not answer is reported as such
	running := make(map[string][]kadm.Config)
	for _, box := range described {
		running[box.Name] = box.Configs
	}
	own := running[fmt.Sprint(self)]
	if own == nil { // it only votes
		return
	}
	e.Listeners = inForce(own)["listeners"]
	if e.box.settingsErr == nil && e.box.asService && e.Address == web.ServiceSocket {
		e.judgeFiles(e.box.settings, own)
	}
	for _, node := range nodes {
		e.judgeLikeness(own, running[fmt.Sprint(node)], node)
	}
}

// judgeFiles finds the edit that nobody has put into effect.
func (s *status) judgeFiles(files *config.Broker, running []kadm.Config) {
	started := make(map[string]string)
	for _, setting := range running {
		started[setting.Key] = fromFiles(setting)
	}
	var changed []string
	for _, setting := range files.Describe() {
		if was, known := started[setting.Name]; known && was != either(setting.Source == config.SourceBroker, setting.Value, "") {
			changed = append(changed, setting.Name)
		}
	}
	if changed != nil {
		s.warn("settings", "the broker does not yet run on what its files say of "+someOf(changed), "run systemctl restart kedge; for some settings, reload is enough")
	}
}

// fromFiles is the value that the broker's files gave a setting, whatever clients have set since.
func fromFiles(setting kadm.Config) string {
	for _, given := range append(setting.Synonyms, kadm.ConfigSynonym{Key: setting.Key, Value: setting.Value, Source: setting.Source}) {
		if given.Key == setting.Key && given.Source == kmsg.ConfigSourceStaticBrokerConfig && given.Value != nil {
			return *given.Value
		}
	}
	return ""
}

func (s *status) judgeLikeness(own, other []kadm.Config, node int32) {
	here := inForce(own)
	var different []string
	for _, setting := range other {
		matters := slices.ContainsFunc(keptAlike, func(start string) bool { return strings.HasPrefix(setting.Key, start) })
		if value, known := here[setting.Key]; matters && known && value != setting.MaybeValue() {
			different = append(different, setting.Key)
		}
	}
	if there := inForce(other)["listeners"]; there != "" && !slices.Equal(listenerNames(there), listenerNames(here["listeners"])) {
		different = append(different, "the names of its listeners")
	}
	if different != nil {
		s.warn("settings", fmt.Sprintf("box %d differs from this one in %s", node, someOf(different)),
			"give every box the same, since each goes by its own; kedge config show has a box's settings")
	}
}

func listenerNames(listeners string) (names []string) {
	for listener := range strings.SplitSeq(listeners, ",") {
		name, _, named := strings.Cut(listener, "://")
		names = append(names, either(named, name, "PLAINTEXT"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// examineUsers finds a broker that asks for logins and knows none.
func (e *examination) examineUsers(ctx context.Context) {
	settings := e.box.settings
	if e.outOfTouch() || !slices.ContainsFunc(settings.Listeners, func(l config.Listener) bool { return settings.Protocol(l).SASL }) {
		return
	}
	if users, err := e.connection.admin.DescribeUserSCRAMs(ctx); err == nil && len(users) == 0 {
		e.warn("clients", "a listener asks for a login, and there are no users", "run kedge user set NAME")
	}
}
