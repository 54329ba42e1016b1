package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kedge/net/web"
	"kedge/store/catalog"
)

func (s diskSession) retire(ctx context.Context, args []string) error {
	d, err := s.lookUp(ctx, args[0])
	if err != nil {
		return err
	}
	if d.IO != nil && len(d.Copies) > 0 {
		return fmt.Errorf("%s works and still has %s; drain it first", d.Path, count(len(d.Copies), "copy", "copies"))
	}
	if sole := soleCopies(d); len(sole) > 0 {
		s.linef("%s is %s. Retiring it gives up these records for good, even if it comes back:", d.Path, d.State)
		for _, c := range sole {
			s.linef("  %s: %s", partitionName(c.Topic, c.Partition), either(c.Role == catalog.Away, fmt.Sprintf("offsets %d to %d", c.From, c.End-1), "all of them"))
		}
		if err := s.confirmLoss(ctx, d); err != nil {
			return err
		}
	}
	if err := s.RetireDisk(ctx, d.ID); err != nil {
		return err
	}
	s.linef("retired %s; if log.dirs names it, put a disk that is in use in its place there", d.Path)
	return nil
}

func (s diskSession) confirmLoss(ctx context.Context, listed web.Disk) error {
	if err := s.confirm("Give them up?"); err != nil || s.yes {
		return err
	}
	// The answer may have taken long, and covers only the partitions that were listed.
	now, err := s.lookUp(ctx, listed.ID.String())
	if err != nil {
		return err
	}
	agreed := make(map[string]bool)
	for _, c := range soleCopies(listed) {
		agreed[partitionName(c.Topic, c.Partition)] = true
	}
	if slices.ContainsFunc(soleCopies(now), func(c web.Copy) bool { return !agreed[partitionName(c.Topic, c.Partition)] }) {
		return errors.New("nothing was changed: more records have come to depend on the disk; run this again to see them")
	}
	return nil
}

func soleCopies(d web.Disk) []web.Copy {
	return slices.DeleteFunc(slices.Clone(d.Copies), func(c web.Copy) bool { return !c.Sole })
}
