package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"kedge/net/uplink"
)

// An uplinkSession is one run of kedge uplink's commands.
type uplinkSession struct {
	*localSession
	withPartitions bool
	through        *int64
}

func uplinkCommand() *cobra.Command {
	command := parentCommand("uplink", "See how forwarding to another cluster is going")
	command.Long = "See how the broker's [[uplink]] tables are doing. " + localOnly
	s := &uplinkSession{localSession: newLocalSession(command)}
	s.withJSON(s.addTo(command, "status", "Show each uplink's state and backlog",
		"It says when that will have been sent, or will fill a disk. In a cluster\n"+
			"this is for the partitions that this box leads. The exit status is 3 if there is a fault, which a link that is down is not.", s.status),
	).Flags().BoolVar(&s.withPartitions, "partitions", false, "list each partition")
	skip := s.withYes(s.addTo(command, "skip UPLINK TOPIC PARTITION OFFSET", "Give up a record that the other end refuses",
		"The rest of its partition can then follow. kedge uplink status\nprints the whole command. The record stays in its own topic, and is counted as skipped.", s.skip))
	skip.Flags().Func("through", "give up every record as far as this `OFFSET` too, which asks first", func(text string) error {
		offset, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return errors.New("it takes a number from 0 up")
		}
		s.through = new(int64(offset))
		return nil
	})
	return command
}

func (s *uplinkSession) status(ctx context.Context, _ []string) error {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	all, err := s.Uplinks(ctx)
	if err != nil {
		return err
	}
	var verdict status
	verdict.judgeUplinks(all)
	s.show(all, func() {
		s.showUplinks(all)
		verdict.listProblems(&s.printer)
	})
	return verdict.outcome()
}

func (s *uplinkSession) showUplinks(all []uplink.Status) {
	if len(all) == 0 {
		s.linef("The broker has no uplink. An [[uplink]] table in its settings makes one, at the next restart.")
		return
	}
	var rows, partitions [][]any
	for _, u := range all {
		rows = append(rows, []any{
			u.Name, u.Direction, u.State, size(u.BacklogBytes), roughly(&u.BacklogAgeSeconds), size(int64(u.BytesPerSecond)) + "/s",
			roughly(u.CatchUpSeconds), roughly(u.DiskFullSeconds), u.Lost, u.Skipped, u.Withheld,
		})
		for _, p := range u.Partitions {
			partitions = append(partitions, []any{
				u.Name, u.Direction, partitionName(p.Topic, p.Partition), p.Target, p.Position, p.Backlog, size(p.BacklogBytes),
				roughly(&p.BacklogAgeSeconds), p.Lost, p.Skipped, p.Withheld,
			})
		}
	}
	s.table([]string{"UPLINK", "WAY", "STATE", "BACKLOG", "AGE", "RATE", "CATCH-UP", "DISK FULL", "LOST", "SKIPPED", "WITHHELD"}, rows)
	if s.withPartitions {
		s.section([]string{"UPLINK", "WAY", "PARTITION", "TO", "POSITION", "RECORDS", "BACKLOG", "AGE", "LOST", "SKIPPED", "WITHHELD"}, partitions)
	}
}

// roughly gives a time, and a dash for none.
func roughly(seconds *float64) string {
	if seconds == nil || *seconds < 1 {
		return "-"
	}
	var from time.Time
	return strings.TrimSpace(humanize.RelTime(from, from.Add(time.Duration(*seconds)*time.Second), "", ""))
}

func (s *uplinkSession) skip(ctx context.Context, args []string) error {
	partition, partitionErr := strconv.ParseUint(args[2], 10, 31)
	offset, offsetErr := strconv.ParseUint(args[3], 10, 63)
	if partitionErr != nil || offsetErr != nil {
		return fmt.Errorf("PARTITION and OFFSET are numbers from 0 up, and not %q and %q", args[2], args[3])
	}
	skip := uplink.Skip{Uplink: args[0], Topic: args[1], Partition: int32(partition), Offset: int64(offset), Through: int64(offset)}
	what := fmt.Sprintf("offset %d of %s", offset, partitionName(skip.Topic, skip.Partition))
	if s.through != nil {
		skip.Through, what = *s.through, fmt.Sprintf("offsets %d to %d of %s", offset, *s.through, partitionName(skip.Topic, skip.Partition))
		if err := s.confirm("Uplink %s will never send %s, whether or not they would be refused.", skip.Uplink, what); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	if err := s.SkipRecords(ctx, skip); err != nil {
		return err
	}
	s.linef("Skipping %s.", what)
	return nil
}
