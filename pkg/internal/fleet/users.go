package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/wiring"
)

// users is what is known of the objects that use one cluster's copies. A kind
// has a view only while it is needed.
type users struct {
	wake  func()
	views map[wiring.Kind]*view[metav1.Object, *wiring.Object]
	stuck *stuckPods

	// changed has the copies whose data we have changed, until their workloads have followed.
	changed map[plan.Key]time.Time
	// unwired goes from one plan of the wiring into the next plan of the copies.
	unwired map[plan.Key]bool
}

func newUsers(wake func()) *users {
	return &users{wake: wake, views: map[wiring.Kind]*view[metav1.Object, *wiring.Object]{}, changed: map[plan.Key]time.Time{}}
}

// wiringPlan is a plan with the copies that it was made for.
type wiringPlan struct {
	wiring.Plan
	copies map[plan.Key]wiring.Copy
}

// plan looks at the kinds that the copies need, and plans their wiring.
func (u *users) plan(ctx context.Context, l look, input plan.Input, decided *plan.Plan) (wiringPlan, error) {
	wired := wiredCopies(decided)
	if len(wired) == 0 && len(u.views) == 0 {
		u.unwired = nil
		return wiringPlan{}, nil
	}
	if err := u.refresh(ctx, l, wired); err != nil {
		return wiringPlan{}, err
	}

	p := wiringPlan{copies: u.copies(input, decided)}
	unseen := map[plan.Key]*plan.Problem{}
	for key, kinds := range wired {
		for _, kind := range wiring.Kinds(kinds) {
			if !u.views[kind].sees(key.Namespace) && unseen[key] == nil {
				unseen[key] = forbidden(input.Cluster, "list "+string(kind)+"s", key.Namespace)
				p.copies[key] = wiring.Copy{}
			}
		}
	}
	var objects []*wiring.Object
	for _, v := range u.views {
		objects = slices.AppendSeq(objects, maps.Values(v.Items()))
	}
	owner := wiring.Owner(&plan.Stamp{Install: input.World.Install, Registration: input.Cluster.ID})
	p.Plan = wiring.For(wiring.Input{Copies: p.copies, Objects: objects, Owner: owner, Now: time.Now()})
	u.settle(p, wired)

	// What cannot be seen is reported only to a source that asks for it.
	for _, outcome := range decided.Outcomes {
		if problem := unseen[outcome.Key()]; problem != nil && plan.WiredBy(&outcome.Source.Spec.Wiring) != 0 {
			p.Problems[outcome.Key()] = problem
		}
	}
	return p, nil
}

// wiredCopies returns the kinds of wiring that each copy has or is to get. Held
// and kept copies are left out, since theirs stays as it is.
func wiredCopies(decided *plan.Plan) map[plan.Key]plan.Wired {
	wired := map[plan.Key]plan.Wired{}
	for _, outcome := range decided.Outcomes {
		if outcome.Copy != nil && outcome.Copy.Stamp.Wired != 0 {
			wired[outcome.Key()] = outcome.Copy.Stamp.Wired
		}
	}
	for _, action := range decided.Actions {
		if action.Source != nil && action.Stamp.Wired != 0 {
			wired[action.Key] = action.Stamp.Wired
		}
	}
	for _, leftover := range decided.Leftovers {
		if leftover.Fate == plan.Pending && leftover.Copy.Stamp.Wired != 0 {
			wired[leftover.Key] = leftover.Copy.Stamp.Wired
		}
	}
	return wired
}

func (u *users) refresh(ctx context.Context, l look, wired map[plan.Key]plan.Wired) error {
	var all plan.Wired
	var namespaces []string
	for key, kinds := range wired {
		all |= kinds
		namespaces = append(namespaces, key.Namespace)
	}
	for _, kind := range wiring.Kinds(all) {
		if u.views[kind] == nil {
			v := &view[metav1.Object, *wiring.Object]{feed: kind.Feed}
			v.Reduce, v.Same, v.Changed = wiring.Reduce, (*wiring.Object).Same, func(plan.Key) { u.wake() }
			u.views[kind] = v
		}
	}
	var lists errgroup.Group
	for _, v := range u.views {
		lists.Go(func() error { return v.refresh(ctx, l, func() []string { return namespaces }) })
	}
	return lists.Wait()
}

func (u *users) copies(input plan.Input, decided *plan.Plan) map[plan.Key]wiring.Copy {
	copies := make(map[plan.Key]wiring.Copy, len(input.Secrets))
	for key := range input.Secrets {
		copies[key] = wiring.Copy{}
	}
	for _, outcome := range decided.Outcomes {
		key := outcome.Key()
		if outcome.Copy != nil {
			stamp := outcome.Copy.Stamp
			copies[key] = wiring.Copy{Wants: &outcome.Source.Spec.Wiring, Owner: wiring.Owner(stamp), Revision: stamp.Revision, Changed: u.changed[key]}
		} else if copies[key].Wants == nil {
			copies[key] = wiring.Copy{Arriving: outcome.Problem == plan.InFlight}
		}
	}
	return copies
}

// settle notes the copies whose wiring is complete, and closes the views that are no longer needed.
func (u *users) settle(p wiringPlan, wired map[plan.Key]plan.Wired) {
	waiting := map[plan.Key]bool{}
	for _, change := range p.Changes {
		for _, key := range change.Copies {
			waiting[key] = true
		}
	}
	u.unwired = map[plan.Key]bool{}
	var all plan.Wired
	for key, kinds := range wired {
		all |= kinds
		if wants := p.copies[key].Wants; wants != nil && !waiting[key] && p.Problems[key] == nil {
			delete(u.changed, key)
			if kinds != plan.WiredBy(wants) {
				u.unwired[key] = true
				u.wake()
			}
		}
	}
	maps.DeleteFunc(u.changed, func(key plan.Key, _ time.Time) bool { return wired[key] == 0 })
	for kind, v := range u.views {
		if len(p.Changes) == 0 && !slices.Contains(wiring.Kinds(all), kind) {
			v.close()
			delete(u.views, kind)
		}
	}
}

func (u *users) next() (next time.Time) {
	for _, v := range u.views {
		next = plan.Earliest(next, v.next())
	}
	if u.stuck != nil {
		next = plan.Earliest(next, u.stuck.view.next())
	}
	return next
}

func (u *users) close() {
	for _, v := range u.views {
		v.close()
	}
	if u.stuck != nil {
		u.stuck.reset()
	}
}
