package unregister

import (
	"cmp"
	"context"
	"fmt"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
	"github.com/secret-courier/secret-courier/pkg/internal/command/request"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

// Run carries the plan out. After an error, p.Record shows what the cluster still has.
func (p *Plan) Run(ctx context.Context, out register.Narrator) error {
	if p.needsDrain() {
		if err := p.drain(ctx, out); err != nil {
			return fmt.Errorf("%w. No account or registration was deleted, and a drain that has begun goes on; to finish, run this again", err)
		}
	}
	if p.made != nil {
		if err := p.remove(ctx, out); err != nil {
			return fmt.Errorf("%w. To finish, run this again", err)
		}
	}
	for _, other := range p.others {
		out.Warn("Left %s.", p.describeOther(other))
	}
	if p.Record != nil && p.Record.Leftovers > 0 {
		out.Warn("The cluster keeps %s of another install or registration. If it shows as %s for that, run secret-courier unregister %s --forget.",
			words.Count(p.Record.Leftovers, "copy", "copies"), api.ReasonDeregistered, words.ShellWord(p.ID.String()))
	}
	return nil
}

// Outcome says what a Run that has succeeded has left of the cluster's registration.
func (p *Plan) Outcome() string {
	switch {
	case len(p.others) > 0:
		return p.ID.String() + " is still registered, by what was left."
	case p.mayHaveOthers:
		return p.ID.String() + " has no registration that you can see, but a kind that you could not list may have one; check secret-courier clusters."
	}
	return p.ID.String() + " is unregistered."
}

func (p *Plan) drain(ctx context.Context, out register.Narrator) (err error) {
	o := p.options
	if err := request.DrainAll(ctx, o.Hub, p.cluster, o.Timeout); err != nil {
		return err
	}
	p.Record, err = request.AwaitDrain(ctx, o.Hub, p.cluster, o.Timeout, func(progress string) { out.Waiting("the drain: " + cmp.Or(progress, "no report yet")) })
	if err != nil {
		return err
	}
	out.Done("Drained the cluster")
	if err := p.takeStockAgain(ctx); err != nil || p.made == nil {
		return err
	}
	if p.account != nil {
		// A copy that was about to be taken over shows as another install's only now.
		if err := p.checkOtherInstall(ctx); err != nil {
			return err
		}
	}
	return p.made.ConfirmDrain(ctx)
}

func (p *Plan) remove(ctx context.Context, out register.Narrator) error {
	if p.account == nil {
		out.Warn("Kept %s", p.keptAccount())
	} else if err := p.removeAccount(ctx, out); err != nil {
		return err
	}
	if err := p.made.Delete(ctx); err != nil {
		return err
	}
	out.Done("Deleted Secret %s on the hub", p.made.Key())
	return nil
}

func (p *Plan) removeAccount(ctx context.Context, out register.Narrator) error {
	// A later run that reaches the cluster in another way must note that too.
	if err := p.made.Retire(ctx, p.account); err != nil {
		return err
	}
	found := p.account.String()
	out.Waiting("the account to go")
	if err := p.account.Remove(ctx, p.options.Timeout); err != nil {
		return err
	}
	if found == "" {
		out.Done("Found nothing left of %s on the cluster", p.made.AccountName())
	} else {
		out.Done("Deleted on the cluster: %s", found)
	}
	return nil
}
