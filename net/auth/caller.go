package auth

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	userPrefix = "User:"
	anonymous  = userPrefix + "ANONYMOUS"
	// Cluster is the name of the one resource of its kind.
	Cluster = "kafka-cluster"
)

// Caller is who is asking. Its zero value may do nothing.
type Caller struct {
	guard     *Guard
	principal string
	address   netip.Addr
	local     bool
	// mechanism and storedKey are of the credential that it logged in with, if it did.
	mechanism string
	storedKey []byte
}

// Anonymous is a peer that has not logged in. Whether it is served at all is for Trusts to say.
func (g *Guard) Anonymous(peer netip.Addr) Caller {
	return Caller{guard: g, principal: anonymous, address: bare(peer)}
}

// Local is one whom the local socket has admitted, who may do anything.
func (g *Guard) Local(name string) Caller {
	return Caller{guard: g, principal: "Local:" + name, address: netip.IPv6Loopback(), local: true}
}

// Principal is the caller's name as ACLs have it.
func (c Caller) Principal() string { return c.principal }

// IsAnonymous reports whether the caller has shown no proof of who it is.
func (c Caller) IsAnonymous() bool { return c.principal == anonymous }

// IsLocal reports whether the caller came by the local socket.
func (c Caller) IsLocal() bool { return c.local }

// Revoked reports whether the password that the caller logged in with has since been changed or deleted.
func (c Caller) Revoked() bool {
	return c.mechanism != "" && !bytes.Equal(c.guard.source.Access().Users[c.principal[len(userPrefix):]][c.mechanism].StoredKey, c.storedKey)
}

func (c Caller) isSuper(r *rules) bool {
	return c.local || slices.Contains(r.settings.Security.SuperUsers, c.principal) && (!c.IsAnonymous() || c.address.IsLoopback())
}

// May is the one decision on what a caller may do.
func (c Caller) May(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	if c.guard == nil {
		return false
	}
	if kind == kmsg.ACLResourceTypeCluster && (operation == kmsg.ACLOperationAlter || operation == kmsg.ACLOperationAlterConfigs) {
		return c.MayAdminister(operation)
	}
	if !c.guard.source.Settings().Security.ACLs {
		return true
	}
	r := c.guard.current()
	if c.isSuper(r) {
		return true
	}
	verdict := r.acls.judge(c, operation, kind, name)
	return verdict == allowed || verdict == ungoverned && r.settings.Security.OpenWithoutACLs
}

// DescribesTopic reports whether the caller may know of a topic.
func (c Caller) DescribesTopic(name string) bool {
	return c.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name)
}

// DescribesGroup reports whether the caller may know of a group.
func (c Caller) DescribesGroup(id string) bool {
	return c.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, id)
}

// MayAdminister is May for the cluster, where nothing is open by default: it takes a super user, or a login and an ACL.
func (c Caller) MayAdminister(operation kmsg.ACLOperation) bool {
	if c.guard == nil {
		return false
	}
	r := c.guard.current()
	return c.isSuper(r) ||
		r.settings.Security.ACLs && !c.IsAnonymous() && r.acls.judge(c, operation, kmsg.ACLResourceTypeCluster, Cluster) == allowed
}

// MayWriteSomeTopic reports whether there could be a topic that the caller may write.
func (c Caller) MayWriteSomeTopic() bool {
	const write, topic = kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic
	// No literal ACL has a name that ends so, and so this stands for all the names that only a pattern matches.
	const unnamed = "\x00"
	if c.guard == nil || c.May(write, topic, unnamed) {
		return c.guard != nil
	}
	for _, acl := range c.guard.current().access.ACLs {
		if acl.Kind != topic || acl.Permission != kmsg.ACLPermissionTypeAllow || acl.Principal != c.principal && acl.Principal != everyone {
			continue
		}
		if c.May(write, topic, acl.Name) || c.May(write, topic, acl.Name+unnamed) {
			return true
		}
	}
	return false
}
