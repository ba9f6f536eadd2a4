package register

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// target makes the account's objects on the cluster with the caller's access, and can undo that.
type target struct {
	client.Client
	account account
	// existing has the wanted objects that are there already, by description.
	existing map[string]client.Object
	// obsolete are an earlier run's objects that this one replaces. Each comes before those that it refers to.
	obsolete []client.Object
	changes  []change
}

// change is a write that was made, or may have been. Before is nil for a creation.
type change struct{ before, after client.Object }

// survey reads what is there, and writes nothing. It refuses a name that is taken, and a caller who
// could not clean up. The last record, which may be nil, says where to look if we may not look everywhere.
func (t *target) survey(ctx context.Context, wanted []client.Object, last *record) error {
	t.existing = map[string]client.Object{}
	for _, object := range wanted {
		found := blank(object)
		switch err := t.Get(ctx, client.ObjectKeyFromObject(object), found); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return t.cannot(err, "get", object)
		case !t.account.owns(found):
			return fmt.Errorf("the cluster has a %s that is not this registration's; delete it first, or choose another name", describe(object))
		default:
			t.existing[describe(object)] = found
		}
	}
	for _, kind := range slices.Backward(kinds) {
		owned, _, err := t.listOwned(ctx, kind, last)
		if err != nil {
			return cannot(err, "list the cluster's %ss, to find those of an earlier run", kind.Kind)
		}
		t.obsolete = append(t.obsolete, slices.DeleteFunc(owned, func(object client.Object) bool { return t.existing[describe(object)] != nil })...)
	}
	for _, object := range slices.Concat(wanted, t.obsolete) {
		if err := t.Delete(ctx, blank(object), client.DryRunAll); client.IgnoreNotFound(err) != nil {
			return t.cannot(err, "rehearse the deletion of", object)
		}
	}
	return nil
}

// cannot reports a failed request, with advice for the managed clusters that close kube-system even to their administrators.
func (t *target) cannot(err error, verb string, object client.Object) error {
	failed := cannot(err, "%s %s on the cluster", verb, describe(object))
	if apierrors.IsForbidden(err) && object.GetNamespace() == metav1.NamespaceSystem && t.account.AccountNamespace == metav1.NamespaceSystem {
		return fmt.Errorf("%w. If kube-system is closed to you, choose another namespace with --account-namespace", failed)
	}
	return failed
}

// listOwned returns the account's objects of one kind, and whether the caller could look for them on the whole cluster.
func (t *target) listOwned(ctx context.Context, kind schema.GroupVersionKind, last *record) (_ []client.Object, everywhere bool, _ error) {
	owned, err := t.listOwnedIn(ctx, kind, metav1.NamespaceAll)
	if !apierrors.IsForbidden(err) {
		return owned, true, err
	}
	// The caller administers only some namespaces.
	accounts := []*record{&t.account.record}
	if last != nil {
		accounts = append(accounts, last)
	}
	var namespaces []string
	for _, r := range accounts {
		switch {
		case kind.Group == "":
			namespaces = append(namespaces, r.AccountNamespace)
		case !isClusterScoped(kind):
			namespaces = append(namespaces, r.Namespaces...)
		case len(r.Namespaces) == 0:
			return nil, false, err
		}
	}
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		more, err := t.listOwnedIn(ctx, kind, namespace)
		if err != nil {
			return nil, false, err
		}
		owned = append(owned, more...)
	}
	return owned, false, nil
}

func (t *target) listOwnedIn(ctx context.Context, kind schema.GroupVersionKind, namespace string) (owned []client.Object, _ error) {
	list := metadataList(kind)
	if err := t.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{labelID: t.account.ID}); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		item.SetGroupVersionKind(kind)
		if t.account.owns(&item) {
			owned = append(owned, &item)
		}
	}
	return owned, nil
}

// ensure creates or updates objects. An interrupt never cuts a write off, since that write could still take effect after it has been undone.
func (t *target) ensure(interrupt context.Context, objects ...client.Object) error {
	ctx := context.WithoutCancel(interrupt)
	for _, wanted := range objects {
		if interrupt.Err() != nil {
			return errInterrupted
		}
		var err error
		made, verb := change{before: t.existing[describe(wanted)], after: wanted}, "create"
		if made.before == nil {
			err = t.Create(ctx, wanted)
		} else {
			made.after, verb = withRightsOf(made.before, wanted), "patch"
			if equality.Semantic.DeepEqual(made.before, made.after) {
				continue
			}
			err = t.Patch(ctx, made.after.DeepCopyObject().(client.Object), client.MergeFromWithOptions(made.before, client.MergeFromWithOptimisticLock{}))
		}
		if !wasRefused(err) {
			t.changes = append(t.changes, made)
		}
		if err != nil {
			return t.cannot(err, verb, wanted)
		}
	}
	return nil
}

// undo takes back the changes, the latest first, and returns the objects for which it could not.
func (t *target) undo(ctx context.Context, changes []change) (left []client.Object) {
	answering := true
	for _, c := range slices.Backward(changes) {
		if !answering {
			left = append(left, c.after)
			continue
		}
		var err error
		if c.before == nil {
			err = t.remove(ctx, c.after)
		} else {
			err = t.Patch(ctx, c.before, client.MergeFrom(c.after))
		}
		if client.IgnoreNotFound(err) != nil {
			left = append(left, c.after)
			answering = statusCode(err) != 0 // Otherwise each object would wait for its own timeout.
		}
	}
	return left
}

// remove deletes an object if it is ours.
func (t *target) remove(ctx context.Context, object client.Object) error {
	found := blank(object)
	if err := t.Get(ctx, client.ObjectKeyFromObject(object), found); err != nil || !t.account.owns(found) {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(t.Delete(ctx, found, client.Preconditions{UID: new(found.GetUID())}))
}

func (t *target) removeObsolete(ctx context.Context) error {
	for i, object := range t.obsolete {
		if err := t.remove(ctx, object); err != nil {
			return fmt.Errorf("%w. The new token is stored, but these are still in force: %s", cannot(err, "delete %s", describe(object)), describeAll(t.obsolete[i:]))
		}
	}
	return nil
}
