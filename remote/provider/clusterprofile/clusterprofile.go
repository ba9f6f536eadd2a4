// Package clusterprofile describes the clusters of the Cluster Inventory API, in whichever version the hub serves.
//
// It runs no credential plugin. It reads the Secret that each of the well-known plugins would read.
package clusterprofile

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/gentype"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/conn"
	"github.com/secret-courier/secret-courier/remote/internal/follow"
)

// Name is what this kind of cluster is called in flags and in output.
const Name = "clusterprofile"

// Resource is that of a ClusterProfile.
var Resource = v1alpha2.GroupVersion.WithResource(resource).GroupResource()

const resource = "clusterprofiles"

// New returns the inventory of one namespace of the hub, or of all if it is empty.
func New(hub *conn.Client, namespace string) (remote.Inventory, error) {
	old, err := hub.Custom(v1alpha1.GroupVersion, v1alpha1.AddToScheme)
	if err != nil {
		return nil, err
	}
	current, err := hub.Custom(v1alpha2.GroupVersion, v1alpha2.AddToScheme)
	if err != nil {
		return nil, err
	}
	// v1alpha1 comes first, because v1alpha2 hides what an older manager writes in credentialProviders.
	feed := kube.FirstServed(
		kube.NewFeed(gentype.NewClientWithList(resource, old, metav1.ParameterCodec, namespace,
			func() *v1alpha1.ClusterProfile { return &v1alpha1.ClusterProfile{} },
			func() *v1alpha1.ClusterProfileList { return &v1alpha1.ClusterProfileList{} }), metav1.ListOptions{}),
		kube.NewFeed(gentype.NewClientWithList(resource, current, metav1.ParameterCodec, namespace,
			func() *v1alpha2.ClusterProfile { return &v1alpha2.ClusterProfile{} },
			func() *v1alpha2.ClusterProfileList { return &v1alpha2.ClusterProfileList{} }), metav1.ListOptions{}),
	)
	return follow.New(follow.Options{
		Name: Name, Resource: Resource, Feed: feed, Describe: describe,
		MayName: func(secret *corev1.Secret) bool {
			return len(secret.Data[tokenKey]) > 0 || follow.HasKubeconfig(secret)
		},
	}), nil
}

func describe(object metav1.Object) (*follow.Entry, error) {
	var version schema.GroupVersion
	var status v1alpha2.ClusterProfileStatus
	switch profile := object.(type) {
	case *v1alpha2.ClusterProfile:
		version, status = v1alpha2.GroupVersion, profile.Status
	case *v1alpha1.ClusterProfile:
		version, status = v1alpha1.GroupVersion, upgrade(&profile.Status)
	default:
		return nil, fmt.Errorf("unexpected %T", object)
	}
	ready := meta.IsStatusConditionTrue(status.Conditions, v1alpha2.ClusterConditionControlPlaneHealthy)
	registration := remote.NewRegistration(version.WithResource(resource), v1alpha2.Kind, object)
	entry := follow.NewEntry(Name, object.GetNamespace(), registration, object, ready, status.Conditions)
	setAccess(entry, status.AccessProviders)
	return entry, nil
}

// upgrade converts a status from v1alpha1 to v1alpha2.
func upgrade(old *v1alpha1.ClusterProfileStatus) v1alpha2.ClusterProfileStatus {
	status := v1alpha2.ClusterProfileStatus{Conditions: old.Conditions}
	for _, provider := range slices.Concat(old.AccessProviders, old.CredentialProviders) {
		from := provider.Cluster
		cluster := v1alpha2.Cluster{
			Server: from.Server, TLSServerName: from.TLSServerName, InsecureSkipTLSVerify: from.InsecureSkipTLSVerify,
			CertificateAuthorityData: from.CertificateAuthorityData, ProxyURL: from.ProxyURL,
		}
		for _, extension := range from.Extensions {
			cluster.Extensions = append(cluster.Extensions, v1alpha2.NamedExtension(extension))
		}
		status.AccessProviders = append(status.AccessProviders, v1alpha2.AccessProvider{Name: provider.Name, Cluster: cluster})
	}
	return status
}
