package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kedge/config"
	"kedge/net/web"
)

// clusterPatience is longer than the broker waits for the other boxes, at its default settings.
const clusterPatience = time.Minute

// A clusterSession is one run of kedge cluster's commands.
type clusterSession struct {
	*localSession
	force bool
}

func clusterCommand() *cobra.Command {
	command := parentCommand("cluster", "Show, add and remove the boxes of a cluster")
	command.Long = command.Short + ". Any of its boxes will do.\n" + localOnly
	s := &clusterSession{localSession: newLocalSession(command)}
	s.withJSON(s.addTo(command, "status", "Show the boxes, the controller, and the replicas that lag",
		"The exit status is 3 if this box or some partition does not serve.", s.status))
	s.addTo(command, "add ID@HOST:PORT", "Have the cluster expect another box",
		"It is taken in once it runs, with empty disks, that node.id and the cluster's secret.", s.add)
	s.withYes(s.addTo(command, "remove ID", "Give up a box for good",
		"Other boxes get replicas in place of its own, if there are enough.\nTo replace a box there is no need: start the new one with empty disks and the same node.id.", s.remove),
	).Flags().BoolVar(&s.force, "force", false, "go on though it alone has some records, which are then lost")
	s.withYes(s.addTo(command, "secede", "Go on with this box alone, when a majority is gone for good",
		"Records that only the others have are lost,\nacknowledged ones too, and those boxes can come back only with empty disks. If they are merely out of reach and\n"+
			"still serve, there will be two clusters that can never be merged. Switch them off first.", s.secede))
	command.AddCommand(&cobra.Command{
		Use: "secret", Short: "Print a new secret for cluster.secret.file, which needs no broker", Args: cobra.NoArgs,
		Example: "  kedge cluster secret | sudo install -m 640 -g kedge /dev/stdin /etc/kedge/cluster.secret",
		RunE: func(*cobra.Command, []string) error {
			s.linef("%s%s", rand.Text(), rand.Text())
			return s.err
		},
	})
	return command
}

func (s *clusterSession) report(ctx context.Context) (*web.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	return s.Cluster(ctx)
}

func (s *clusterSession) add(ctx context.Context, args []string) error {
	voter := args[0]
	node, address, err := config.ParseVoter(voter)
	if err != nil {
		return err
	}
	if err := s.AddBox(ctx, voter); err != nil {
		return err
	}
	s.linef("box %d is expected at %s; start it with empty disks, and add it to every box's controller.quorum.voters", node, address)
	return nil
}

func (s *clusterSession) remove(ctx context.Context, args []string) error {
	id, err := strconv.ParseUint(args[0], 10, 31)
	if err != nil {
		return fmt.Errorf("%q is not a node.id; see kedge cluster status", args[0])
	}
	report, err := s.report(ctx)
	if err != nil {
		return err
	}
	box := report.Box(int32(id))
	if box == nil {
		return fmt.Errorf("the cluster has no box %d; see kedge cluster status", id)
	}
	if err := s.confirm("Box %d, at %s, is %s and has %s. Removing it gives those up%s.",
		box.Node, box.Address, box.State, count(box.Replicas, "replica", "replicas"), either(s.force, ", with any records that no other box has", "")); err != nil {
		return err
	}
	if err := s.RemoveBox(ctx, box.Node, s.force); err != nil {
		return err
	}
	s.linef("removed box %d; stop it, and take it out of every box's controller.quorum.voters", box.Node)
	return nil
}

func (s *clusterSession) secede(ctx context.Context, _ []string) error {
	report, err := s.report(ctx)
	if err != nil {
		return err
	}
	if err := report.MaySecede(); err != nil {
		return err
	}
	var others []string
	for _, box := range report.Boxes {
		if box.Node != report.Node {
			others = append(others, fmt.Sprintf("box %d at %s", box.Node, box.Address))
		}
	}
	if err := s.confirm("Seceding gives up %s for good, with every record that this box lacks. They must be switched off, and stay off until their disks are emptied.",
		strings.Join(others, " and ")); err != nil {
		return err
	}
	if err := s.Secede(ctx); err != nil {
		return err
	}
	s.linef("box %d is now the cluster's only member; bring others in with kedge cluster add", report.Node)
	return nil
}
