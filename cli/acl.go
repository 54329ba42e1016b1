package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/store/catalog"
)

func aclCommand() *cobra.Command {
	f := newFamily("acl", "List, add and remove what users may do, once acl.enable is true")
	f.Long = f.Short + ".\nA USER is a name, ANONYMOUS for clients that have not logged in, or * for all. A denial wins over a grant."
	f.add("list [USER]", "Show the ACLs", cobra.MaximumNArgs(1), func(s *session, ctx context.Context, args []string) error {
		acls, err := s.describeACLs(ctx, args)
		if err == nil {
			s.showACLs(ctx, acls)
		}
		return err
	})
	var flags aclFlags
	add := f.add("add USER", "Allow or deny operations on resources", cobra.ExactArgs(1), func(s *session, ctx context.Context, args []string) error {
		acls, err := flags.expand(args[0])
		if err != nil {
			return err
		}
		return s.addACLs(ctx, acls)
	})
	add.Example = "  kedge acl add pump --producer --topic 'sensors.*'\n  kedge acl add dashboard --consumer --topic '*' --group dashboard"
	flags.bind(add)
	flags.bind(f.addDestructive("remove USER", "Undo an add with the same flags, or with none remove all of a user's ACLs", cobra.ExactArgs(1),
		func(s *session, ctx context.Context, args []string) error { return s.removeACLs(ctx, args[0], &flags) }))
	return f.Command
}

func (s *session) describeACLs(ctx context.Context, user []string) (acls []catalog.ACL, _ error) {
	request := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	if len(user) > 0 {
		request.Principal = new(principalOf(user[0]))
	}
	reply, err := request.RequestWith(ctx, s.kafka)
	if err != nil {
		return nil, err
	}
	for _, r := range reply.Resources {
		for _, a := range r.ACLs {
			acls = append(acls, catalog.ACL{
				Kind: r.ResourceType, Name: r.ResourceName, Pattern: r.ResourcePatternType,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
			})
		}
	}
	return acls, replyError(reply.ErrorCode, reply.ErrorMessage)
}

func replyError(code int16, message *string) error {
	return explainDenial(refusal(kerr.ErrorForCode(code), *cmp.Or(message, new(""))))
}

func (s *session) addACLs(ctx context.Context, acls []catalog.ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.Kind, ResourceName: acl.Name, ResourcePatternType: acl.Pattern,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	reply, err := request.RequestWith(ctx, s.kafka)
	if err != nil {
		return err
	}
	for _, result := range reply.Results {
		if err := replyError(result.ErrorCode, result.ErrorMessage); err != nil {
			return fmt.Errorf("cannot add an ACL: %w", err)
		}
	}
	s.showACLs(ctx, acls)
	return nil
}

func (s *session) removeACLs(ctx context.Context, user string, flags *aclFlags) error {
	doomed, err := s.describeACLs(ctx, []string{user})
	if err != nil {
		return err
	}
	if flags.given() {
		named, err := flags.expand(user)
		if err != nil {
			return err
		}
		doomed = slices.DeleteFunc(doomed, func(acl catalog.ACL) bool { return !slices.Contains(named, acl) })
	}
	if len(doomed) > 0 {
		denies := slices.ContainsFunc(doomed, func(acl catalog.ACL) bool { return acl.Permission == kmsg.ACLPermissionTypeDeny })
		if err := s.confirm("Remove %s of %s%s?", count(len(doomed), "ACL", "ACLs"), principalOf(user), either(denies, ", denials included", "")); err != nil {
			return err
		}
	}
	// A filter is at most 2 KiB, and a request 64.
	for some := range slices.Chunk(doomed, 25) {
		if err := s.deleteACLs(ctx, some); err != nil {
			return fmt.Errorf("cannot remove an ACL: %w", err)
		}
	}
	s.show(append([]catalog.ACL{}, doomed...), func() { s.linef("removed %s", count(len(doomed), "ACL", "ACLs")) })
	return nil
}

func (s *session) deleteACLs(ctx context.Context, acls []catalog.ACL) error {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, acl := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: acl.Kind, ResourceName: &acl.Name, ResourcePatternType: acl.Pattern,
			Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	reply, err := request.RequestWith(ctx, s.kafka)
	for i := 0; err == nil && i < len(reply.Results); i++ {
		err = replyError(reply.Results[i].ErrorCode, reply.Results[i].ErrorMessage)
	}
	return err
}

func (s *session) showACLs(ctx context.Context, acls []catalog.ACL) {
	var rows [][]any
	slices.SortStableFunc(acls, func(a, b catalog.ACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Operation, b.Operation))
	})
	word := func(value fmt.Stringer) string { return strings.ReplaceAll(strings.ToLower(value.String()), "_", "-") }
	for _, acl := range acls {
		name := acl.Name + either(acl.Pattern == kmsg.ACLResourcePatternTypePrefixed, "*", "")
		rows = append(rows, []any{strings.TrimPrefix(acl.Principal, "User:"), word(acl.Permission), word(acl.Operation), word(acl.Kind), name, acl.Host})
	}
	s.show(append([]catalog.ACL{}, acls...), func() { s.table([]string{"USER", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "FROM"}, rows) })
	if s.local == nil { // only over the socket can ACLs be managed while they are off
		return
	}
	if settings := s.brokerSettings(ctx); settings["acl.enable"] == "false" && settings["authorizer.class.name"] == "" {
		notef("ACLs are not checked yet: set acl.enable = true, and reload")
	}
}
