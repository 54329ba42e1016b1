package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fetchWait is also how long a partition that is added or moved may wait behind a fetch for the others.
const fetchWait = 500 * time.Millisecond

type consumeFlags struct {
	connectFlags
	recordFormat
	from, group       string
	partitions        []int32
	limit             int64
	exit, uncommitted bool
}

func consumeCommand() *cobra.Command {
	var f consumeFlags
	command := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, one on each line",
		Long: `Print a topic's records, one on each line, and wait for more until interrupted. A terminal gets control characters
escaped, and a pipe or file gets the bytes as they are.

` + positionHelp,
		Example: "  kedge consume readings --from -10\n  kedge consume readings --exit --json > readings.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := atLeastOne(command, "count", f.limit); err != nil {
				return err
			}
			return f.consume(command.Context(), args[0])
		},
	}
	f.bind(command)
	flags := command.Flags()
	flags.StringVar(&f.from, "from", "start", "begin at this `POSITION`, unless --group has an offset")
	flags.BoolVarP(&f.exit, "exit", "e", false, "stop where the topic ends now")
	flags.Int64VarP(&f.limit, "count", "n", 0, "stop after `N` records")
	flags.VarP((*filledString)(&f.group), "group", "g", "read as a member of `GROUP`, and commit what has been written out")
	flags.Int32SliceVarP(&f.partitions, "partition", "p", nil, "read only partition `N`; may be repeated")
	flags.BoolVar(&f.uncommitted, "uncommitted", false, "print the records of open and aborted transactions too")
	flags.BoolVar(&f.asJSON, "json", false, "print each record as a line of JSON, with its partition, offset, timestamp, key and headers")
	flags.VarP(&f.delimiter, "delimiter", "D", "end each record with these `BYTES`, such as '\\0' or '', and not a line break")
	flags.VarP(&f.keySeparator, "key-separator", "K", "print each record's key first, and then these `BYTES`, such as '\\t'")
	command.MarkFlagsMutuallyExclusive("json", "delimiter")
	command.MarkFlagsMutuallyExclusive("json", "key-separator")
	command.MarkFlagsMutuallyExclusive("group", "partition")
	return command
}

func (f *consumeFlags) consume(ctx context.Context, name string) error {
	from, err := parsePosition(f.from, time.Now())
	if err != nil {
		return err
	}
	return f.with(ctx, func(c *connection) error { return f.receive(ctx, c, name, from) })
}

func (f *consumeFlags) receive(ctx context.Context, c *connection, name string, from position) error {
	topic, err := c.findTopic(ctx, name)
	partitions, chooseErr := choosePartitions(topic, f.partitions)
	if err := cmp.Or(err, chooseErr); err != nil {
		return err
	}
	spans, err := c.locate(ctx, from, name, partitions, !f.uncommitted)
	if err != nil {
		return err
	}
	r := &receiver{consumeFlags: f, connection: c, topic: topic, out: newRecordWriter(os.Stdout, f.recordFormat, isTerminal(os.Stdout))}
	if f.exit {
		if err := r.setEnds(ctx, spans); err != nil || len(r.unread) == 0 {
			return err
		}
	}
	if r.client, err = c.another(f.options(name, spans)...); err != nil {
		return err
	}
	defer r.client.CloseAllowingRebalance()

	// A reader that has had enough, such as head, is then an error from a write, and the group can be left in order.
	signal.Ignore(syscall.SIGPIPE)
	running, stop := untilSignal(ctx)
	defer stop()
	if err = r.run(running); errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	return cmp.Or(err, r.commit(ctx))
}

func (f *consumeFlags) isolation() kgo.IsolationLevel {
	if f.uncommitted {
		return kgo.ReadUncommitted()
	}
	return kgo.ReadCommitted()
}

func (f *consumeFlags) options(topic string, spans map[int32]span) []kgo.Opt {
	// A transaction's marker is not printed, but it is often what shows that a partition has been read to its end.
	options := append(sizedFetches(), kgo.FetchIsolationLevel(f.isolation()), kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait))
	starts := make(map[int32]kgo.Offset)
	for index, s := range spans {
		starts[index] = kgo.NewOffset().At(s.start)
	}
	if f.group == "" {
		return append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}))
	}
	return append(options,
		kgo.ConsumeTopics(topic), kgo.ConsumerGroup(f.group), kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(),
		// A group's members need one assignor in common, and every client has one of these by default.
		kgo.Balancers(kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			for index, committed := range offsets[topic] {
				if start, known := starts[index]; known && committed.EpochOffset().Offset < 0 {
					offsets[topic][index] = start
				}
			}
			return offsets, nil
		}))
}
