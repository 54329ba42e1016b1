package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/config"
	"kedge/store"
)

func topicCommand() *cobra.Command {
	f := newFamily("topic", "List, create, describe, alter and delete topics")
	addTopicList(f)
	addTopicCreate(f)
	f.add("describe TOPIC", "Show a topic's settings and partitions", cobra.ExactArgs(1), (*session).describeTopic)
	addTopicAlter(f)
	f.addDestructive("delete TOPIC...", "Delete topics, with all their records", cobra.MinimumNArgs(1), (*session).deleteTopics)
	return f.Command
}

// isBrokersOwn goes by the name, since Kafka's metadata has no word for the uplinks' topic.
func isBrokersOwn(topic string) bool { return store.IsInternal(topic) || topic == store.UplinkTopic }

// findTopic returns an error that wraps kerr.UnknownTopicOrPartition if there is no such topic.
func (c *connection) findTopic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := c.admin.ListTopics(ctx, name)
	if err == nil {
		err = topics[name].Err
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return kadm.TopicDetail{}, rewordedError{err, fmt.Sprintf("there is no topic %q; see kedge topic list", name)}
	case err != nil:
		return kadm.TopicDetail{}, fmt.Errorf("topic %q: %w", name, err)
	}
	return topics[name], nil
}

// topicSettings returns all the settings in force, by name.
func (c *connection) topicSettings(ctx context.Context, topic string) (map[string]kadm.Config, error) {
	described, err := c.admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, fmt.Errorf("the settings of topic %q: %w", topic, err)
	}
	settings := make(map[string]kadm.Config)
	for _, resource := range described {
		if resource.Err != nil {
			return nil, fmt.Errorf("the settings of topic %q: %w", topic, refusal(resource.Err, resource.ErrMessage))
		}
		for _, setting := range resource.Configs {
			settings[setting.Key] = setting
		}
	}
	return settings, nil
}

func parseTopicSettings(assignments []string) (map[string]*string, error) {
	settings := make(map[string]*string)
	for _, assignment := range assignments {
		name, value, found := strings.Cut(assignment, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, fmt.Errorf("--set takes NAME=VALUE, not %q", assignment)
		}
		if settings[name] != nil {
			return nil, fmt.Errorf("%s is set twice", name)
		}
		value, err := config.SpellForTopic(name, value)
		if err != nil {
			return nil, err
		}
		for _, note := range config.Ineffective(map[string]string{name: value}) {
			notef("%s", note)
		}
		settings[name] = &value
	}
	return settings, nil
}

// An outcome is what a command that is safe to repeat did about one topic or group.
type outcome struct {
	Name    string `json:"name"`
	Changed bool   `json:"changed"`
	Error   string `json:"error,omitzero"`
}

// changeEach goes on past a failure, and reports on every name.
func (s *session) changeEach(names []string, change func(name string) (changed bool, err error), ifChanged, ifNot string) error {
	var outcomes []outcome
	var failures []error
	for _, name := range names {
		changed, err := change(name)
		o := outcome{Name: name, Changed: changed}
		if err != nil {
			o.Error, failures = err.Error(), append(failures, err)
		} else if !s.asJSON {
			s.linef(either(changed, ifChanged, ifNot), name)
		}
		outcomes = append(outcomes, o)
	}
	s.show(outcomes, func() {})
	return errors.Join(failures...)
}
