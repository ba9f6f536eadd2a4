package unregister

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// This file decides whether the account goes. To revoke a token that something else uses would stop its deliveries.

const chooseAccount = "if it does, pass --keep-account, and if not, --keep-account=false"

func (p *Plan) checkAccount(ctx context.Context, view lookup.View) (err error) {
	o := p.options
	if ptr.Deref(o.KeepAccount, false) {
		return nil
	}
	if view.Partial || view.Snapshot.Scope.IsConfined() {
		p.Warnings = append(p.Warnings, "Only some of the hub's namespaces were read. If the account's token has been copied to another, it stops working there too.")
	}
	if p.isUndecided() {
		if err := p.checkOtherUsers(ctx, view); err != nil {
			return err
		}
	}
	access := o.Access
	if access == nil {
		if access, err = p.made.AccessIn(o.Kubeconfig); err != nil {
			return err
		}
	}
	if access == nil {
		return fmt.Errorf("only your own access to the cluster can delete %s; name that with --from-context or --from-kubeconfig, or pass --keep-account", p.made.AccountName())
	}
	if p.account, err = p.made.FindAccount(ctx, access); err != nil {
		return fmt.Errorf("%w. %s", err, p.wayWithoutCluster())
	}
	if unlisted := p.account.Unlisted(); len(unlisted) > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("You may not list %s on the whole cluster, so the account may have some outside its namespaces, which stay. An administrator can remove them: %s",
			strings.Join(unlisted, ", "), p.made.RemovalCommand()))
	}
	return p.checkOtherInstall(ctx)
}

// isUndecided reports whether neither the caller nor an earlier run has settled that the account goes.
func (p *Plan) isUndecided() bool { return p.options.KeepAccount == nil && !p.made.IsRetired() }

// checkOtherUsers refuses to guess whether another registration or another hub uses the account.
// A token that has leaked or is made up must not keep the account alive, so only the caller can tell.
func (p *Plan) checkOtherUsers(ctx context.Context, view lookup.View) error {
	for _, id := range slices.SortedFunc(maps.Keys(view.Snapshot.Clusters), model.CompareIDs) {
		if other := view.Snapshot.Clusters[id]; credentialsOf(other) != p.made.Key() && p.made.MayBeUsedBy(other) {
			return fmt.Errorf("the hub's Secret %s/%s has a token in the account's name too, and may have a right to use it; %s", id.Namespace, other.Credentials.Secret, chooseAccount)
		}
	}
	foreign, err := p.made.MayBeFromAnotherHub(ctx)
	if err == nil && foreign {
		return fmt.Errorf("the hub's Secret %s may have come from another hub, which may still use its account; %s", p.made.Key(), chooseAccount)
	}
	return err
}

// checkOtherInstall refuses to guess whose account another install uses, if it has copies on the cluster and no account of its own is in sight.
func (p *Plan) checkOtherInstall(ctx context.Context) error {
	isOthers := func(group api.TargetGroup) bool { return group.Cause == string(model.CauseOtherInstall) }
	if !p.isUndecided() || p.Record == nil || !slices.ContainsFunc(p.Record.Groups, isOthers) || p.account.HasNeighbour(ctx) {
		return nil
	}
	return fmt.Errorf("another install has copies on the cluster, and may use this account too; %s", chooseAccount)
}

// wayWithoutCluster says how to finish if the cluster never answers again.
func (p *Plan) wayWithoutCluster() string {
	if !p.needsDrain() {
		return "If the cluster is gone for good, pass --keep-account"
	}
	key := p.made.Key()
	return fmt.Sprintf("If the cluster is gone for good, run kubectl delete secret %s -n %s, and then secret-courier unregister %s --forget", key.Name, key.Namespace, p.ID)
}

func (p *Plan) keptAccount() string {
	return fmt.Sprintf("%s, since you asked for that. To remove it later: %s", p.made.AccountName(), p.made.RemovalCommand())
}
