package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// These bound a batch: the client's least, what a broker takes by default, and what fits its default request.
	minBatchBytes     = 512
	defaultBatchBytes = 1_000_012
	maxBatchBytes     = 99 << 20
	// produceBufferBytes keeps several batches on their way, and is small beside an appliance's memory.
	produceBufferBytes = 8 << 20
)

type produceFlags struct {
	connectFlags
	recordFormat
	partitions  []int32
	headers     []string
	compression string
}

func produceCommand() *cobra.Command {
	var f produceFlags
	command := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Send standard input to a topic, a record for each line",
		Long: `Send standard input to a topic, a record for each line. It exits with status 0 once the broker has acknowledged them
all, and otherwise says how far it got. A line loses its LF or CRLF, and the first its byte-order mark; with --delimiter
the bytes go as they are. A key goes to the same partition as the Java client would send it to.`,
		Example: "  echo 'pump-3 71.5' | kedge produce readings --key-separator ' '\n  kedge produce images --delimiter '' < photo.jpg",
		Args:    cobra.ExactArgs(1),
		RunE:    func(command *cobra.Command, args []string) error { return f.produce(command.Context(), args[0]) },
	}
	f.bind(command)
	flags := command.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "read keys, values, headers and timestamps as consume --json prints them")
	flags.VarP(&f.delimiter, "delimiter", "D", "end a record at these `BYTES`, such as '\\0'; with '' all the input is one record")
	flags.VarP(&f.keySeparator, "key-separator", "K", "take what comes before these `BYTES`, such as '\\t', for a record's key")
	flags.Int32SliceVarP(&f.partitions, "partition", "p", nil, "send every record to partition `N`")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "give every record a header, as `NAME=VALUE`; may be repeated")
	flags.StringVarP(&f.compression, "compression", "z", "none", "compress with `CODEC` gzip, snappy, lz4 or zstd")
	command.MarkFlagsMutuallyExclusive("json", "delimiter")
	command.MarkFlagsMutuallyExclusive("json", "key-separator")
	return command
}

func (f *produceFlags) produce(ctx context.Context, name string) error {
	codec, codecErr := parseCodec(f.compression)
	headers, headersErr := parseHeaders(f.headers)
	if err := cmp.Or(codecErr, headersErr); err != nil {
		return err
	} else if len(f.partitions) > 1 {
		return errors.New("--partition takes one number")
	} else if f.keySeparator != nil && len(f.keySeparator) == 0 {
		return errors.New("--key-separator is empty")
	}
	return f.with(ctx, func(c *connection) error { return f.send(ctx, c, name, codec, headers) })
}

func (f *produceFlags) send(ctx context.Context, c *connection, name string, codec kgo.CompressionCodec, headers []kgo.RecordHeader) error {
	topic, err := c.findOrAskForTopic(ctx, name, f.timeout)
	partitions, chooseErr := choosePartitions(topic, f.partitions)
	if err := cmp.Or(err, chooseErr); err != nil {
		return err
	}
	limit := c.batchLimit(ctx, name)
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(name), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(int32(limit)),
		kgo.MaxBufferedBytes(max(produceBufferBytes, limit)), kgo.StopProducerOnDataLossDetected(),
	}
	if len(f.partitions) > 0 {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	client, err := c.another(options...)
	if err != nil {
		return err
	}
	s := &sender{client: client, input: newRecordReader(os.Stdin, f.recordFormat, limit), headers: headers, partition: partitions[0], patience: f.timeout}
	return s.run(ctx)
}

func parseCodec(name string) (kgo.CompressionCodec, error) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	codec, known := codecs[strings.ToLower(name)]
	if !known {
		return codec, fmt.Errorf("--compression takes one of %s, not %q", strings.Join(slices.Sorted(maps.Keys(codecs)), ", "), name)
	}
	return codec, nil
}

func parseHeaders(assignments []string) (headers []kgo.RecordHeader, err error) {
	for _, assignment := range assignments {
		name, value, found := strings.Cut(assignment, "=")
		if !found {
			return nil, fmt.Errorf("--header takes NAME=VALUE, not %q", assignment)
		}
		headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return headers, nil
}

// findOrAskForTopic leaves it to the broker whether a missing topic is created, as other producers do.
func (c *connection) findOrAskForTopic(ctx context.Context, name string, patience time.Duration) (kadm.TopicDetail, error) {
	topic, err := c.findTopic(ctx, name)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return topic, err
	}
	missing := fmt.Errorf("there is no topic %q, and the broker did not create it; see kedge topic create", name)
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &name}}, true
	if _, err := request.RequestWith(ctx, c.kafka); err != nil {
		return topic, err
	}
	// Kafka's answer is the same whether or not it has set about creating the topic.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		time.Sleep(metadataMinAge)
		if topic, err = c.findTopic(ctx, name); err == nil {
			notef("the broker has created %s, with %s", name, count(len(topic.Partitions), "partition", "partitions"))
			return topic, nil
		} else if !kerr.IsRetriable(err) {
			return topic, err
		} else if c.brokerSettings(ctx)["auto.create.topics.enable"] == "false" {
			break
		}
	}
	return topic, missing
}

// batchLimit is the topic's own, since the client does not split a batch that the broker finds too large.
func (c *connection) batchLimit(ctx context.Context, topic string) int {
	settings, _ := c.topicSettings(ctx, topic) // the user may not be allowed to see them
	setting := settings["max.message.bytes"]
	limit, err := strconv.Atoi(setting.MaybeValue())
	if err != nil {
		return defaultBatchBytes
	}
	return max(min(limit, maxBatchBytes), minBatchBytes)
}
