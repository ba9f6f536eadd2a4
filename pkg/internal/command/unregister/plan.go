// Package unregister drains a cluster, and removes the account and the Secret that register made for it. It deletes nothing else.
//
// Prepare finds all that would stop the removal, and writes nothing. Each step of Run leaves a state from which a new Prepare goes on.
package unregister

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/hubtoken"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
	"github.com/secret-courier/secret-courier/pkg/internal/command/request"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Options describe a removal.
type Options struct {
	Hub    *lookup.Hub
	Config *rest.Config
	// Asked may lack its namespace. Fallback is where to look if the whole hub may not be read.
	Asked    remote.ID
	Fallback string
	// Access is nil if the caller has named no way to the cluster. One is then looked for in Kubeconfig.
	Access     *register.Access
	Kubeconfig *clientcmdapi.Config
	// KeepAccount is nil if the caller has not said. The account then goes, but the removal is refused if something else may use it.
	KeepAccount *bool
	// Timeout bounds each wait.
	Timeout time.Duration
}

// Plan is a removal that has been checked.
type Plan struct {
	options Options
	ID      remote.ID
	// Record is the last that was read of the cluster's record, and may be nil.
	Record *records.Record
	// Warnings are for the caller to read before the removal.
	Warnings []string

	// cluster is nil if an earlier run has retired its only registration.
	cluster *remote.Cluster
	// made is nil if register did not make a registration of the cluster.
	made *register.Made
	// account is nil unless it is to be removed.
	account *register.Account
	// others are the registrations that stay.
	others []remote.Registration
	// mayHaveOthers is set if a kind of registration could not be listed.
	mayHaveOthers bool
}

// Prepare checks a removal.
func Prepare(ctx context.Context, options Options) (*Plan, error) {
	p := &Plan{options: options}
	view, err := p.find(ctx)
	if err == nil {
		err = p.checkHub(ctx, view)
	}
	if err == nil && p.made != nil {
		err = p.checkAccount(ctx, view)
	}
	// The caller must still be able to tell a name that fits several clusters.
	if err != nil && !lookup.IsAmbiguous(err) {
		err = fmt.Errorf("nothing was changed: %w", err)
	}
	return p, err
}

// find settles which cluster is meant: one that is registered, or one whose removal is unfinished.
func (p *Plan) find(ctx context.Context) (lookup.View, error) {
	o := p.options
	cluster, view, missing := o.Hub.FindCluster(ctx, o.Asked, o.Fallback)
	if lookup.IsAmbiguous(missing) || view.Snapshot.Clusters == nil {
		return view, missing
	}
	candidates, err := register.FindRetired(ctx, o.Config, o.Asked, append(view.Snapshot.Scope.Namespaces(), o.Fallback)...)
	if err != nil {
		return view, err
	}
	if cluster != nil && !slices.Contains(candidates, cluster.ID) {
		candidates = append(candidates, cluster.ID)
	}
	switch len(candidates) {
	case 0:
		return view, fmt.Errorf("%w. An earlier run may have removed it; if that failed half way, write NAMESPACE/NAME. "+
			"If it is %s, register it again first, or if it is gone, pass --forget",
			missing, api.ReasonDeregistered)
	case 1:
		p.ID, p.cluster = candidates[0], cluster
	default:
		return view, fmt.Errorf("%s could be %s or %s; write NAMESPACE/NAME", o.Asked, candidates[0], candidates[1])
	}
	if p.made, err = register.ReadMade(ctx, o.Config, p.ID); err == nil && p.made == nil && cluster == nil {
		err = errors.New("its Secret has just changed; run this again")
	}
	return view, err
}

// needsDrain is false once the Secret is retired, which it is only after a drain.
func (p *Plan) needsDrain() bool { return p.made == nil || !p.made.IsRetired() }

func (p *Plan) checkHub(ctx context.Context, view lookup.View) (err error) {
	if p.Record, err = p.options.Hub.Record(ctx, p.ID); err != nil {
		return err
	}
	if err := p.takeStock(view); err != nil {
		return err
	}
	if p.made != nil {
		if err := p.made.Rehearse(ctx); err != nil {
			return err
		}
	}
	switch {
	case !p.needsDrain():
		return nil
	case p.cluster == nil:
		return errors.New("it has just been registered again; run this again")
	case p.cluster.Duplicated:
		return fmt.Errorf("a cluster whose registrations are in dispute cannot be drained: %w", routing.ReadGate(p.cluster))
	}
	if err := request.CheckDrainable(p.cluster); err != nil {
		return err
	}
	p.warnOfWhatStays(view)
	return request.RehearseDrainAll(ctx, p.options.Hub, p.cluster)
}

func (p *Plan) warnOfWhatStays(view lookup.View) {
	if byToken, _ := hubtoken.Wanted(p.cluster); byToken {
		p.Warnings = append(p.Warnings, "The cluster goes on trusting the hub's tokens. To end that, delete there what you applied from hub-token-rbac.yaml.")
	}
	var naming []string
	for name, src := range view.Snapshot.Sources {
		if slices.Contains(src.Spec.Clusters, p.ID.String()) || (name.Namespace == p.ID.Namespace && slices.Contains(src.Spec.Clusters, p.ID.Name)) {
			naming = append(naming, name.String())
		}
	}
	if slices.Sort(naming); len(naming) > 0 && len(p.others) == 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("Take the cluster out of %s on %s. A source that still names it becomes %s.",
			api.AnnotationClusters, words.FirstOf(naming, 5), api.ReasonClusterNotFound))
	}
}

// Steps says what Run would do.
func (p *Plan) Steps() (steps []string) {
	if p.needsDrain() {
		steps = append(steps, "Drain "+p.ID.String()+": remove its wiring and its copies, also those that are kept or held")
	}
	switch {
	case p.account != nil && p.account.String() != "":
		steps = append(steps, "Delete on the cluster: "+p.account.String())
	case p.account == nil && p.made != nil:
		steps = append(steps, "Keep "+p.keptAccount())
	}
	if p.made != nil {
		steps = append(steps, "Delete on the hub: Secret "+p.made.Key().String())
	}
	for _, other := range p.others {
		steps = append(steps, "Leave "+p.describeOther(other))
	}
	return steps
}

func (p *Plan) describeOther(other remote.Registration) string {
	state := "with " + api.AnnotationDrain + "=true"
	if drained, _ := routing.IsDrained(p.cluster); !drained && !p.needsDrain() {
		state = "with no drain, since somebody has ended that"
	}
	return fmt.Sprintf("%s, which registers the cluster and which register did not make, %s", routing.Describe(other), state)
}
