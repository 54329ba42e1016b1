package cli

import (
	"context"
	"maps"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

func addTopicList(f *family) {
	var internal bool
	f.add("list", "List the topics", cobra.NoArgs, func(s *session, ctx context.Context, _ []string) error {
		return s.listTopics(ctx, internal)
	}).Flags().BoolVar(&internal, "internal", false, "list the broker's own topics too")
}

func (s *session) listTopics(ctx context.Context, internal bool) error {
	topics, err := s.admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	if !internal {
		maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool { return isBrokersOwn(name) })
	}
	placed := s.placement(ctx)
	summaries, rows := []topicSummary{}, [][]any{}
	for _, topic := range topics.Sorted() {
		t := placed.summarize(topic)
		summaries, rows = append(summaries, t), append(rows, []any{t.Name, t.Partitions, t.Copies, sizeOrDash(t.Bytes)})
	}
	s.show(summaries, func() { s.table([]string{"TOPIC", "PARTITIONS", "COPIES", "SIZE"}, rows) })
	return nil
}
