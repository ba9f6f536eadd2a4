// Package preview is the command plan: it shows what the controller would do, with the hub as it is or with some manifests applied.
//
// It reads as much of the hub as the caller may (visibleHub), lays the manifests over that (overlay), inspects
// the clusters, and keeps what was asked about (builder). With --strict, it then judges the plan (strictFacts).
// The files status*.go make the plan of --status-only, which goes by the status objects alone.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

// Options say what to plan for.
type Options struct {
	// Change is planned as if it were applied. If it has any manifests, the plan is about them alone.
	Change manifest.Change
	// Namespace has the sources to show, unless AllNamespaces is set. A manifest that names no namespace goes there.
	Namespace     string
	AllNamespaces bool
	// ContextNamespace is where a controller is assumed to run, if the hub has none.
	ContextNamespace string
	Strict           bool
	Access           cache.Access
	// Progress is survey.Survey.Progress.
	Progress func(read, all int)
}

// Run fills in a plan. It returns an error if none could be made, if a manifest is invalid, or if the plan fails --strict.
func Run(ctx context.Context, h *lookup.Hub, options Options, output *Plan) error {
	manifests := options.Change.All()
	namespaces := placeManifests(manifests, options.Namespace)
	visible, err := readVisible(ctx, h, namespaces, options.ContextNamespace, output.Remarks)
	if err != nil {
		return err
	}
	applied, err := newOverlay(ctx, visible, options.Change, options.Strict, output.Remarks)
	if err != nil {
		return err
	}
	world, err := applied.world(ctx)
	if err != nil {
		return err
	}
	if manifest.OnlyConfigMaps(manifests) && len(applied.sources) == 0 {
		return manifest.ErrNothingToPlan
	}
	hasManifests := len(manifests) > 0
	b := &builder{output: output, world: world, sight: visible.sight, forecasts: applied.sources, affected: applied.affected}
	b.asked = func(name types.NamespacedName) bool {
		if hasManifests {
			return applied.sources[name] != nil
		}
		return options.AllNamespaces || name.Namespace == options.Namespace
	}

	ids, unusable := chooseClusters(b, applied, concernedClusters(ctx, b, applied, hasManifests, options))
	search := survey.LikelyNamespaces(visible.controller, world, slices.Concat(namespaces, applied.formerTargets())...)
	inspections, release, err := survey.Survey{Access: options.Access, Hub: visible.view.Hub, Sight: visible.sight, Search: search, Progress: options.Progress}.Inspect(ctx, world, ids)
	if err != nil {
		return err
	}
	release()
	inspections = append(inspections, unusable...)
	output.Manifests, output.Uncertain = applied.checked, applied.uncertain
	if hasManifests && world.UsesConfigMaps {
		b.before = visible.presentWorld(ctx)
	}
	b.build(inspections)

	var unfit error
	if options.Strict {
		unfit = gatherStrictFacts(ctx, b, applied, hasManifests, inspections).err()
	}
	if hasManifests {
		unfit = cmp.Or(unfit, invalidManifests(output.invalid))
	}
	return cmp.Or(unfit, ctx.Err())
}

// placeManifests gives the fallback to each manifest that names no namespace. It returns the manifests' namespaces, and then the fallback.
func placeManifests(manifests []*manifest.Manifest, fallback string) (namespaces []string) {
	for _, m := range manifests {
		m.Secret.Namespace = cmp.Or(m.Secret.Namespace, fallback)
		if m.IsNamed() && m.Kind != manifest.KindConfigMap && !slices.Contains(namespaces, m.Secret.Namespace) {
			namespaces = append(namespaces, m.Secret.Namespace)
		}
	}
	if !slices.Contains(namespaces, fallback) {
		namespaces = append(namespaces, fallback)
	}
	return namespaces
}

func invalidManifests(n int) error {
	if n == 0 {
		return nil
	}
	return fmt.Errorf("%s Invalid; correct the manifest as shown above", words.Count(n, "source is", "sources are"))
}
