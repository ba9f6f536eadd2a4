package status

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// Advice says why copies with this cause are still there, and what ends that.
// It takes their sources as namespace/name, in any number.
func Advice(cause model.Cause, sources ...string) string {
	name := soleSource(sources)
	byName := pruneCommand(name)
	return map[model.Cause]string{
		model.CauseUnwanted:          "deleted after --prune-delay, once the cluster answers and is not paused; if it is paused, run secret-courier resume --cluster CLUSTER; otherwise, if this lasts, see the controller's log, or run " + byName,
		model.CauseDrained:           "the cluster is drained, so they are deleted once it answers and is not paused; if they are held, run secret-courier drain CLUSTER --yes; if this lasts, see secret-courier status --cluster CLUSTER",
		model.CauseOnDeleteKeep:      "on-delete is keep; to delete them, run " + byName,
		model.CauseBreaker:           "too many sources went at once; restore them, or run secret-courier prune --yes",
		model.CausePruneOff:          "the controller runs with --prune=false; run secret-courier prune --yes",
		model.CauseOtherInstall:      "another install made them; if this hub has their source, see secret-courier status " + name + ", and otherwise restore it, or run " + byName,
		model.CauseOtherRegistration: "they came through another registration of this cluster; if that has gone, run " + byName,
		model.CauseSourceInvalid:     "the source is invalid or unreadable, or lacks an input; see secret-courier status " + name,
		model.CauseSourcePaused:      "the source is paused; to go on, run secret-courier resume " + name,
		model.CauseForbidden:         "the source may no longer deliver them; mend what secret-courier status " + name + " --all-targets names, or run " + byName,
		model.CauseClusterAmbiguous:  "the cluster's name has become ambiguous; write namespace/name in the source",
		model.CauseArgoCDProject:     "the cluster's Argo CD project is not in --argocd-projects, so no source reaches it; list the project there, or run " + byName,
		model.CauseDeregistered:      "the cluster's registration has gone; register it again and drain it, or if it is gone for good, run secret-courier unregister CLUSTER --forget",
		model.CauseNamespaceUnknown:  "the cluster's credentials may not list namespaces, so a selector cannot be judged; for the way to give them that right, see secret-courier status " + name,
		model.CauseNotWatched:        "the controller does not read their source's namespace; put it in --watch-namespaces, with the Role secret-courier-watch, or if the source has gone, run " + byName,
		model.CauseNoTargets:         "the source selects no known cluster any more; mend it or delete it, or run " + byName,
		model.CauseRegistrationGone:  "the registration whose labels selected this cluster may have gone, or cannot be listed, or an Argo CD Secret has added labels that the selector rules out; restore the registration or the labels, or run " + byName,
		model.CauseHubRestored:       "they are newer than the hub, which seems to have been restored; apply their sources as they should be, run secret-courier promote " + name + " to go by a source that the hub has, or run " + byName,
		model.CauseTargetNotFound:    "an edit of the source took them away, and has a new name, glob or selector that matches nothing; see secret-courier status " + name + " and correct that, or run " + byName,
	}[cause]
}

// AdviceOn is Advice for a caller who knows what the sources have lost, if anything.
func AdviceOn(cause model.Cause, lacks []model.Lack, sources ...string) string {
	var parts []string
	for _, lack := range slices.Compact(slices.Sorted(slices.Values(lacks))) {
		if advice := lack.Advice(); advice != "" {
			parts = append(parts, advice)
		}
	}
	if len(parts) == 0 {
		return Advice(cause, sources...)
	}
	return strings.Join(parts, ". For others, ") + ", or run " + pruneCommand(soleSource(sources))
}

func pruneCommand(source string) string { return "secret-courier prune --source " + source + " --yes" }

// soleSource returns the source's name if there is just one source, and otherwise a placeholder. Anybody on a
// cluster can write a stamp, so only a valid name goes into a command that somebody will paste.
func soleSource(sources []string) string {
	if len(sources) > 0 && !slices.ContainsFunc(sources, func(other string) bool { return other != sources[0] }) {
		if key := model.ParseKey(sources[0]); len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) == 0 {
			return sources[0]
		}
	}
	return "NS/NAME"
}
