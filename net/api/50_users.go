// DescribeUserScramCredentials and AlterUserScramCredentials, version 0.

package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/config"
	"kedge/net/auth"
	"kedge/store/catalog"
)

var (
	scramMechanisms = map[int8]string{1: config.SCRAMSHA256, 2: config.SCRAMSHA512}

	errNoSuchUser = refusal{kerr.ResourceNotFound, "the user has no such credential"}
	errUserTwice  = refusal{kerr.DuplicateResource, "the request names the user twice"}
)

func (s *Session) describeUserSCRAMCredentials(_ context.Context, req *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	resp, users := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse(), s.store.Access().Users
	var names []string
	for _, user := range req.Users {
		names = append(names, user.Name)
	}
	// A login does not tell which users exist, so nor is this open to all while ACLs are off.
	var denial error
	if !s.caller.MayAdminister(s.rule.cluster) {
		denial = s.deny(clusterKind, auth.Cluster)
		resp.ErrorCode, resp.ErrorMessage = errorCode(denial), errorMessage(denial)
	} else if len(names) == 0 {
		names = slices.Sorted(maps.Keys(users))
	}
	for name, again := range distinct(names) {
		result, err := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}, denial
		switch {
		case err != nil:
		case again:
			err = errUserTwice
		case users[name] == nil:
			err = errNoSuchUser
		default:
			for _, number := range slices.Sorted(maps.Keys(scramMechanisms)) {
				if credential, ok := users[name][scramMechanisms[number]]; ok {
					result.CredentialInfos = append(result.CredentialInfos,
						kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: number, Iterations: credential.Iterations})
				}
			}
		}
		result.ErrorCode, result.ErrorMessage = errorCode(err), errorMessage(err)
		resp.Results = append(resp.Results, result)
	}
	return resp
}

// A userEdit is all that a request does to one user. It is made whole or not at all.
type userEdit struct {
	name        string
	credentials map[string]*catalog.Credential // nil deletes
	// err is a fault of the request, and unmet one that depends on what the user has.
	err, unmet error
}

func (s *Session) alterUserSCRAMCredentials(_ context.Context, req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	edits, denial := readUserEdits(req), s.authorizeCluster()
	failure := s.changeAccess(denial, func(access *catalog.Access) catalog.AccessChange {
		users := make(map[string]catalog.User)
		for _, e := range edits {
			var user catalog.User
			if user, e.unmet = e.apply(access.Users[e.name]); e.err == nil && e.unmet == nil {
				users[e.name] = user
			}
		}
		return catalog.AccessChange{Users: users}
	})
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, e := range edits {
		err := cmp.Or(denial, e.err, e.unmet, failure)
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: e.name, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)})
	}
	return resp
}

func readUserEdits(req *kmsg.AlterUserSCRAMCredentialsRequest) (edits []*userEdit) {
	byName := make(map[string]*userEdit)
	edit := func(name string, number int8) (*userEdit, string) {
		e := byName[name]
		if e == nil {
			e = &userEdit{name: name, credentials: make(map[string]*catalog.Credential)}
			byName[name], edits = e, append(edits, e)
		}
		mechanism, supported := scramMechanisms[number]
		switch _, again := e.credentials[mechanism]; {
		case e.err != nil:
		case name == "":
			e.err = refusal{kerr.UnacceptableCredential, "the user's name is empty"}
		case !supported:
			e.err = refusal{kerr.UnsupportedSaslMechanism, "unknown SCRAM mechanism"}
		case again:
			e.err = errUserTwice
		}
		e.credentials[mechanism] = nil
		return e, mechanism
	}
	for _, deletion := range req.Deletions {
		edit(deletion.Name, deletion.Mechanism)
	}
	for _, u := range req.Upsertions {
		if e, mechanism := edit(u.Name, u.Mechanism); e.err == nil {
			credential, err := auth.NewCredential(u.Name, mechanism, u.Salt, u.SaltedPassword, u.Iterations)
			if e.credentials[mechanism] = &credential; err != nil {
				e.err = refusal{kerr.UnacceptableCredential, err.Error()}
			}
		}
	}
	return edits
}

func (e *userEdit) apply(before catalog.User) (catalog.User, error) {
	user := maps.Collect(maps.All(before))
	for mechanism, credential := range e.credentials {
		if _, had := user[mechanism]; credential != nil {
			user[mechanism] = *credential
		} else if delete(user, mechanism); !had {
			return nil, errNoSuchUser
		}
	}
	return user, nil
}
