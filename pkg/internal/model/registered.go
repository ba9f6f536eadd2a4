package model

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// RegisterRecord is what a registration keeps of the run of register that wrote it. It is stored on hubs: extend it, never change it.
type RegisterRecord struct {
	// ID tells this registration's objects on the cluster from those of other registrations and hubs.
	ID string `json:"id"`
	// For is the cluster, as NAMESPACE/NAME.
	For string `json:"for"`
	// NamespaceUID is that of the registration's namespace, if a caller could read it.
	NamespaceUID     types.UID    `json:"namespaceUID,omitempty"`
	AccountUID       types.UID    `json:"accountUID,omitempty"`
	AccountNamespace string       `json:"accountNamespace"`
	Namespaces       []string     `json:"namespaces,omitempty"`
	Wiring           bool         `json:"wiring,omitempty"`
	Checks           bool         `json:"checks,omitempty"`
	Readers          bool         `json:"readers,omitempty"`
	ConfigMaps       bool         `json:"configMaps,omitempty"`
	Expires          *metav1.Time `json:"expires,omitempty"`
	// TokenLifetimeSeconds is what was asked for, and the cluster may have granted less. An earlier release left it out.
	TokenLifetimeSeconds int64 `json:"tokenLifetimeSeconds,omitempty"`
	// OwnServer and OwnProxy are set if the hub's way to the cluster was given by flags, which a later run has to repeat.
	OwnServer bool `json:"ownServer,omitempty"`
	OwnProxy  bool `json:"ownProxy,omitempty"`
}

// ReadRegisterRecord returns the record among a registration's annotations, or nil if register did not make that.
func ReadRegisterRecord(annotations map[string]string) *RegisterRecord {
	var r RegisterRecord
	if text := annotations[source.AnnotationRegisterRecord]; text == "" || json.Unmarshal([]byte(text), &r) != nil || r.ID == "" {
		return nil
	}
	return &r
}

// RegisterRecordFor returns the record of the run that made a cluster's credentials, or nil if they were made in another way.
func RegisterRecordFor(cluster *remote.Cluster) *RegisterRecord {
	if len(cluster.Registrations) == 0 {
		return nil
	}
	return ReadRegisterRecord(cluster.Registrations[0].Annotations)
}

// RegisterSecret returns the name of the Secret in which register stores a cluster's credentials.
func RegisterSecret(cluster string) string { return cluster + "-access" }

// RegisterCommand returns the command that renews a cluster's token, with some more flags.
// It is empty if register did not make the credentials that are in use, or would refuse to replace them.
func RegisterCommand(cluster *remote.Cluster, flags ...string) string {
	record := RegisterRecordFor(cluster)
	if record == nil || cluster.Credentials.Secret != RegisterSecret(cluster.ID.Name) || usesHubToken(cluster) {
		return ""
	}
	words := slices.Concat([]string{"secret-courier register", cluster.ID.String()}, flags, []string{"--from-context CONTEXT"})
	// A tenant may read this, so it has no address.
	if record.OwnServer {
		words = append(words, "--server URL")
	}
	if record.OwnProxy {
		words = append(words, "--proxy-url URL")
	}
	return strings.Join(words, " ")
}

func usesHubToken(cluster *remote.Cluster) bool {
	return slices.ContainsFunc(cluster.Registrations, func(r remote.Registration) bool { return r.Annotations[api.AnnotationAuth] != "" && !r.Outranked })
}

// namespaceList matches a list that is short enough for a message, and can be pasted into a shell. Whoever writes a registration chooses its record.
var namespaceList = regexp.MustCompile(`^[a-z0-9,-]{1,400}$`)

// widening returns the flag that opens a namespace to the account, or nothing if it is open. An empty namespace means the whole cluster.
func (r *RegisterRecord) widening(namespace string) []string {
	switch {
	case len(r.Namespaces) == 0 || slices.Contains(r.Namespaces, namespace):
		return nil
	case namespace == "" || namespace == AnyNamespace:
		return []string{"--namespaces '*'"}
	}
	// The flag replaces the list, so it has to repeat the namespaces that the account has.
	if list := strings.Join(append(slices.Clip(r.Namespaces), namespace), ","); namespaceList.MatchString(list) {
		return []string{"--namespaces " + list}
	}
	return []string{"--namespaces PRESENT-ONES,NAMESPACE"}
}
