// ApiVersions, versions 0 to 5.

package api

import (
	"context"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxAPIVersions = 5

var softwareLabel = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (s *Session) apiVersions(_ context.Context, req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	// From version 5 a client may say which broker it meant to reach, naming both the cluster and the node.
	namesCluster, namesNode := req.ClusterID != nil, req.Version >= 5 && req.NodeID != -1
	switch {
	case req.Version >= 3 && (!softwareLabel.MatchString(req.ClientSoftwareName) || !softwareLabel.MatchString(req.ClientSoftwareVersion)),
		namesCluster != namesNode:
		resp.ErrorCode = kerr.InvalidRequest.Code
	case namesCluster && (*req.ClusterID != s.store.ClusterID() || req.NodeID != s.settings.NodeID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
	default:
		if req.Version >= 3 {
			s.client.Peer.SetSoftware(req.ClientSoftwareName + " " + req.ClientSoftwareVersion)
		}
		for _, served := range s.requests {
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{
				ApiKey: served.key.Int16(), MinVersion: served.minVersion, MaxVersion: served.maxVersion,
			})
		}
		addFeatures(resp, req.Version)
	}
	return resp
}

// apiVersionsTooNew tells a newer client, in the layout that every version can read, which versions to try.
func apiVersionsTooNew() *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: maxAPIVersions}}
	return resp
}

// A feature is a switch by which clients choose between protocols. Each is on, at its highest level.
type feature struct {
	name            string
	lowest, highest int16
}

var features = []feature{
	{"group.version", 0, 1},
	// These are Kafka 4.4's levels. Tools read the broker's release from them.
	{"metadata.version", 7, 33},
	{"transaction.version", 0, 2},
}

func addFeatures(resp *kmsg.ApiVersionsResponse, version int16) {
	// Clients ignore the levels unless this is 0 or more. They never change, so neither does it.
	resp.FinalizedFeaturesEpoch = 0
	for _, f := range features {
		resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
			Name: f.name, MinVersionLevel: f.highest, MaxVersionLevel: f.highest,
		})
		// Java clients from before version 4 reject a lowest level of 0.
		if f.lowest > 0 || version >= 4 {
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
				Name: f.name, MinVersion: f.lowest, MaxVersion: f.highest,
			})
		}
	}
}
