package preview

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// compose gives the composed sources their inputs, with the manifests in place of what is on the hub.
// It adds to the plan each source that has an input among the manifests.
func (o *overlay) compose(ctx context.Context, world *routing.World) *routing.World {
	drafts := hub.Drafts{Secrets: map[types.NamespacedName]*corev1.Secret{}, Consents: map[string]source.Consent{}}
	for name, f := range o.secrets {
		if o.deleted.Has(name) {
			drafts.Secrets[name] = nil
		} else if f.Obstacle == "" {
			drafts.Secrets[name] = f.Result
		}
	}
	for namespace, f := range o.consents {
		drafts.Consents[namespace] = source.NewConsent(f.Result)
	}
	world, assumed := o.hub.view.WithInputs(ctx, world, drafts)
	if len(assumed) > 0 {
		o.remarks.leftOut("you may not read Namespace %s, so its %s is taken to cover every input", words.FirstOf(assumed, 5), api.AnnotationAllowRead)
	}
	o.assumedConsents = assumed

	for _, name := range slices.SortedFunc(maps.Keys(world.Routes), model.CompareKeys) {
		o.showIfItUsesManifest(world.Routes[name])
	}
	sources := slices.SortedFunc(maps.Values(world.Sources), func(a, b *source.Source) int { return model.CompareKeys(a.Name, b.Name) })
	for i := range o.checked {
		checked := &o.checked[i]
		checked.RecogniseInput(sources)
		name := types.NamespacedName{Namespace: checked.Namespace, Name: checked.Name}
		if _, isInput := world.Inputs[name]; !isInput && checked.Result == manifest.NoSource {
			o.remarks.note("%s %s", name, checked.Message)
		} else if isInput && o.secrets[name] != nil && o.secrets[name].HasUnknownData() {
			o.uncertain = true
			o.remarks.notChecked(name.String(), "it is an input whose values are not known, so the copies that have it may change too")
		}
	}
	return world
}

func (o *overlay) showIfItUsesManifest(route *routing.Route) {
	name := route.Source.Name
	for _, input := range slices.Sorted(maps.Keys(route.Inputs)) {
		for _, f := range []*manifest.Forecast{o.secrets[types.NamespacedName{Namespace: name.Namespace, Name: input}], o.consents[name.Namespace]} {
			if f != nil && o.sources[name] == nil {
				o.sources[name] = f
			}
		}
	}
}
