package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"kedge/net/auth"
)

func userCommand() *cobra.Command {
	f := newFamily("user", "List, set and delete the users who log in with a password")
	f.add("list", "Show each user", cobra.NoArgs, (*session).listUsers)
	var passwordFile string
	f.add("set NAME", "Make a user, or change its password, which closes its connections", cobra.ExactArgs(1), func(s *session, ctx context.Context, args []string) error {
		return s.setUser(ctx, args[0], passwordFile)
	}).Flags().StringVar(&passwordFile, "new-password-file", "", "read the password from this `FILE`, such as /dev/stdin (default: ask)")
	f.addDestructive("delete NAME", "Delete a user, which closes its connections", cobra.ExactArgs(1), (*session).deleteUser)
	return f.Command
}

// userOutcome is what --json prints of a change.
type userOutcome struct {
	Name    string `json:"name"`
	Changed bool   `json:"changed"`
}

func (s *session) listUsers(ctx context.Context, _ []string) error {
	described, err := s.admin.DescribeUserSCRAMs(ctx)
	if err != nil {
		return explainDenial(err)
	}
	type listed struct {
		Name       string   `json:"name"`
		Mechanisms []string `json:"mechanisms"`
	}
	users, rows := []listed{}, [][]any{}
	for _, d := range described.Sorted() {
		u := listed{Name: d.User}
		for _, credential := range d.CredInfos {
			u.Mechanisms = append(u.Mechanisms, credential.Mechanism.String())
		}
		users, rows = append(users, u), append(rows, []any{u.Name, strings.Join(u.Mechanisms, ", ")})
	}
	s.show(users, func() { s.table([]string{"USER", "MECHANISMS"}, rows) })
	return nil
}

func (s *session) setUser(ctx context.Context, name, passwordFile string) error {
	if err := s.checkRecipient(); err != nil {
		return err
	}
	password, err := newPassword(name, passwordFile)
	if err != nil {
		return err
	}
	// Kafka takes one credential of a user in a request. The one that this very connection may rest on goes last.
	mechanisms := []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512}
	if m := strings.ToUpper(s.flags.login.mechanism); m == "PLAIN" || m == "SCRAM-SHA-256" {
		slices.Reverse(mechanisms)
	}
	for _, mechanism := range mechanisms {
		upsert := kadm.UpsertSCRAM{User: name, Mechanism: mechanism, Iterations: auth.MinIterations, Password: password}
		if err := s.alterUser(ctx, name, nil, []kadm.UpsertSCRAM{upsert}); err != nil {
			return fmt.Errorf("cannot set the %v password of %s: %w", mechanism, name, err)
		}
	}
	s.show(userOutcome{name, true}, func() { s.linef("set the password of %s", name) })
	return nil
}

// checkRecipient keeps a password from whoever has taken a stopped broker's port or socket, as any local user can.
func (s *session) checkRecipient() error {
	if s.flags.brokers != nil || s.flags.socket != "" {
		return nil
	}
	const advice = "; name the broker with --socket or --brokers"
	if s.local == nil {
		return errors.New("a password goes only to a broker whose owner is known" + advice)
	}
	broker, err := listenerOn(s.address)
	if err != nil {
		return err
	}
	owner := int(broker.Uid)
	if service, err := user.Lookup(serviceAccount); owner == 0 || owner == os.Geteuid() || err == nil && service.Uid == strconv.Itoa(owner) {
		return nil
	}
	return fmt.Errorf("the socket %s belongs to user %d%s", s.address, owner, advice)
}

func newPassword(name, file string) (string, error) {
	if file != "" {
		return readPasswordFile(file)
	}
	password, err := askPassword("New password for " + name)
	switch {
	case errors.Is(err, errNoTerminal):
		return "", fmt.Errorf("%w; give --new-password-file", err)
	case err != nil:
		return "", err
	case password == "":
		return "", errors.New("the password is empty")
	}
	again, err := askPassword("Again")
	if err == nil && again != password {
		err = errors.New("the passwords differ; nothing was changed")
	}
	return password, err
}

func (s *session) deleteUser(ctx context.Context, args []string) error {
	name := args[0]
	described, err := s.admin.DescribeUserSCRAMs(ctx, name)
	if err = cmp.Or(err, described[name].Err); err != nil && !errors.Is(err, kerr.ResourceNotFound) {
		return explainDenial(err)
	}
	credentials := described[name].CredInfos
	if len(credentials) > 0 {
		if err := s.confirm("Delete the user %s, and close its connections?", name); err != nil {
			return err
		}
	}
	for _, credential := range credentials {
		if err := s.alterUser(ctx, name, []kadm.DeleteSCRAM{{User: name, Mechanism: credential.Mechanism}}, nil); err != nil {
			return fmt.Errorf("cannot delete %s: %w", name, err)
		}
	}
	s.show(userOutcome{name, len(credentials) > 0}, func() {
		s.linef(either(len(credentials) > 0, "deleted %s; its ACLs stay", "there is no user %s"), name)
	})
	return nil
}

func (s *session) alterUser(ctx context.Context, name string, deletions []kadm.DeleteSCRAM, upserts []kadm.UpsertSCRAM) error {
	altered, err := s.admin.AlterUserSCRAMs(ctx, deletions, upserts)
	return explainDenial(cmp.Or(err, refusal(altered[name].Err, altered[name].ErrMessage)))
}

func explainDenial(err error) error {
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return rewordedError{err, "this takes a super user: run it on the box as root, or log in as one of super.users"}
	}
	return err
}
