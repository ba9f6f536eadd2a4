package wiring

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/remote/conn"
)

// Kind is a kind of object that can be made to use a copy.
type Kind string

// The kinds.
const (
	ServiceAccount Kind = "ServiceAccount"
	Deployment     Kind = "Deployment"
	StatefulSet    Kind = "StatefulSet"
	DaemonSet      Kind = "DaemonSet"
	CronJob        Kind = "CronJob"
)

// Kinds returns what must be seen in order to wire or unwire. Workloads bring
// ServiceAccounts with them, since they inherit pull secrets from those.
func Kinds(wired plan.Wired) []Kind {
	switch {
	case wired&plan.WiredWorkloads != 0:
		return []Kind{ServiceAccount, Deployment, StatefulSet, DaemonSet, CronJob}
	case wired != 0:
		return []Kind{ServiceAccount}
	}
	return nil
}

// Feed selects the kind's objects in one namespace, or in all if it is empty.
func (k Kind) Feed(client *conn.Client, namespace string) conn.Feed {
	var all metav1.ListOptions
	switch k {
	case Deployment:
		return conn.NewFeed(client.Apps.Deployments(namespace), all)
	case StatefulSet:
		return conn.NewFeed(client.Apps.StatefulSets(namespace), all)
	case DaemonSet:
		return conn.NewFeed(client.Apps.DaemonSets(namespace), all)
	case CronJob:
		return conn.NewFeed(client.Batch.CronJobs(namespace), all)
	default:
		return conn.NewFeed(client.Core.ServiceAccounts(namespace), all)
	}
}

// Reread gets the object as it is now.
func (o *Object) Reread(ctx context.Context, client *conn.Client) (metav1.Object, error) {
	var live metav1.GetOptions
	switch o.Kind {
	case Deployment:
		return conn.Call(ctx, client.Apps.Deployments(o.Namespace).Get, o.Name, live)
	case StatefulSet:
		return conn.Call(ctx, client.Apps.StatefulSets(o.Namespace).Get, o.Name, live)
	case DaemonSet:
		return conn.Call(ctx, client.Apps.DaemonSets(o.Namespace).Get, o.Name, live)
	case CronJob:
		return conn.Call(ctx, client.Batch.CronJobs(o.Namespace).Get, o.Name, live)
	default:
		return conn.Call(ctx, client.Core.ServiceAccounts(o.Namespace).Get, o.Name, live)
	}
}

// Apply makes the change, unless the object has changed since it was seen. It
// patches, so fields that this client does not know are safe.
func (c Change) Apply(ctx context.Context, client *conn.Client) (metav1.Object, error) {
	patch, err := c.patch()
	if err != nil {
		return nil, fmt.Errorf("build the patch for %s: %w", c.Object, err)
	}
	ctx, cancel := context.WithTimeout(ctx, conn.RequestTimeout)
	defer cancel()
	const strategic = types.StrategicMergePatchType
	namespace, name, options := c.Object.Namespace, c.Object.Name, metav1.PatchOptions{}
	switch c.Object.Kind {
	case Deployment:
		return client.Apps.Deployments(namespace).Patch(ctx, name, strategic, patch, options)
	case StatefulSet:
		return client.Apps.StatefulSets(namespace).Patch(ctx, name, strategic, patch, options)
	case DaemonSet:
		return client.Apps.DaemonSets(namespace).Patch(ctx, name, strategic, patch, options)
	case CronJob:
		return client.Batch.CronJobs(namespace).Patch(ctx, name, strategic, patch, options)
	default:
		return client.Core.ServiceAccounts(namespace).Patch(ctx, name, strategic, patch, options)
	}
}

type patchMetadata struct {
	ResourceVersion string `json:"resourceVersion"`
	// A nil value removes the annotation.
	Annotations map[string]*string `json:"annotations"`
}

func (c Change) patch() ([]byte, error) {
	metadata := patchMetadata{ResourceVersion: c.Object.ResourceVersion, Annotations: map[string]*string{api.StampWiring: nil}}
	if c.after.record != "" {
		metadata.Annotations[api.StampWiring] = &c.after.record
	}
	if c.Object.Kind == ServiceAccount {
		return json.Marshal(struct {
			Metadata         patchMetadata                 `json:"metadata"`
			ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets"`
		}{metadata, c.after.template.Spec.ImagePullSecrets})
	}

	// The skeleton lacks the template's other annotations, so both sides need a
	// common one: emptying the map would be taken as an order to remove them all.
	before, after := c.Object.template.DeepCopy(), c.after.template.DeepCopy()
	metav1.SetMetaDataAnnotation(&before.ObjectMeta, "others", "")
	metav1.SetMetaDataAnnotation(&after.ObjectMeta, "others", "")
	beforeJSON, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	afterJSON, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	template, err := strategicpatch.CreateTwoWayMergePatch(beforeJSON, afterJSON, corev1.PodTemplateSpec{})
	if err != nil {
		return nil, err
	}
	spec := fmt.Appendf(nil, `{"template":%s}`, template)
	if c.Object.Kind == CronJob {
		spec = fmt.Appendf(nil, `{"jobTemplate":{"spec":%s}}`, spec)
	}
	return json.Marshal(struct {
		Metadata patchMetadata   `json:"metadata"`
		Spec     json.RawMessage `json:"spec"`
	}{metadata, spec})
}
