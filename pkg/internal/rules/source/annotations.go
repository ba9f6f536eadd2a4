package source

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// otherKeys are our annotations for a registration, an input or a command. They do not make a Secret a source.
var otherKeys = slices.Concat(registrationKeys, []string{api.AnnotationKubeconfigKey, api.AnnotationAllowRead, api.AnnotationRolloutRequest})

var (
	sourceKeys = slices.Sorted(maps.Keys(readers))
	allKeys    = slices.Concat(otherKeys, sourceKeys)
)

// KnownKeys returns every annotation under api.Prefix that is read on a source, an input, a registration or a hub Namespace.
func KnownKeys() []string {
	return sets.List(sets.New(allKeys...).Insert(namespaceKeys...))
}

// readers has, for every annotation of a source, the function that parses its
// value into a Spec. The function's error is shown after the annotation's key.
var readers = map[string]func(spec *Spec, value string) error{
	api.AnnotationClusters:          func(s *Spec, v string) (err error) { s.Clusters, err = parseClusters(v); return },
	api.AnnotationClusterSelector:   func(s *Spec, v string) (err error) { s.ClusterSelector, err = ParseSelector(v); return },
	api.AnnotationClusterNamespaces: func(s *Spec, v string) (err error) { s.ClusterNamespaces, err = ParseNamespaces(v); return },
	api.AnnotationNamespaces:        func(s *Spec, v string) (err error) { s.Namespaces, err = ParseNamespaces(v); return },
	api.AnnotationNamespaceSelector: func(s *Spec, v string) (err error) { s.NamespaceSelector, err = ParseSelector(v); return },
	api.AnnotationCreateNamespace:   func(s *Spec, v string) (err error) { s.CreateNamespace, err = ParseBool(v); return },
	api.AnnotationName:              readCopyName,
	api.AnnotationKind:              readKind,
	api.AnnotationKeys:              func(s *Spec, v string) (err error) { s.Keys, err = parseKeys(v); return },
	api.AnnotationWaitFor:           func(s *Spec, v string) (err error) { s.WaitFor, err = parseCondition(v); return },
	api.AnnotationPaused:            func(s *Spec, v string) (err error) { s.Paused, err = ParseBool(v); return },
	api.AnnotationOnConflict:        func(s *Spec, v string) (err error) { s.Adopt, err = parseChoice(v, "adopt", "fail"); return },
	api.AnnotationOnDelete:          func(s *Spec, v string) (err error) { s.OnDelete, err = parseOnDelete(v); return },

	api.AnnotationFrom:              func(s *Spec, v string) (err error) { s.From, err = parseFrom(v); return },
	api.AnnotationMerge:             func(s *Spec, v string) (err error) { s.Merge, err = parseMerge(v); return },
	api.AnnotationOverlap:           func(s *Spec, v string) (err error) { s.Overlap, err = parseDuration(v, time.Second); return },
	api.AnnotationSubstitute:        func(s *Spec, v string) (err error) { s.Substitute, err = parseGlobs(v, dataKeys); return },
	api.AnnotationExcludeClusters:   func(s *Spec, v string) (err error) { s.ExcludeClusters, err = parseClusterGlobs(v); return },
	api.AnnotationExcludeNamespaces: func(s *Spec, v string) (err error) { s.ExcludeNamespaces, err = ParseNamespaces(v); return },

	api.AnnotationRollout:          func(s *Spec, v string) (err error) { s.Rollout.Waves, err = parseWaves(v); return },
	api.AnnotationRolloutSoak:      func(s *Spec, v string) (err error) { s.Rollout.Soak, err = parseDuration(v, 0); return },
	api.AnnotationRolloutTimeout:   func(s *Spec, v string) (err error) { s.Rollout.Timeout, err = parseDuration(v, time.Second); return },
	api.AnnotationRolloutCheck:     func(s *Spec, v string) (err error) { s.Rollout.Check, err = parseCheck(v); return },
	api.AnnotationRolloutPromotion: func(s *Spec, v string) (err error) { s.Rollout.Manual, err = parseChoice(v, "manual", "auto"); return },
	api.AnnotationRolloutOnFailure: func(s *Spec, v string) (err error) { s.Rollout.Halts, err = parseChoice(v, "halt", "rollback"); return },
	api.AnnotationRolloutTolerance: func(s *Spec, v string) (err error) { s.Rollout.Tolerance, err = parseTolerance(v); return },

	api.AnnotationDropMetadata: func(s *Spec, v string) (err error) { s.DropMetadata, err = parseGlobs(v, metadataKeys); return },
	api.AnnotationKeepMetadata: func(s *Spec, v string) (err error) { s.KeepMetadata, err = parseGlobs(v, metadataKeys); return },

	api.AnnotationServiceAccounts: func(s *Spec, v string) (err error) {
		s.Wiring.ServiceAccounts, err = parseGlobs(v, serviceAccountNames)
		return
	},
	api.AnnotationMountContainers: func(s *Spec, v string) (err error) {
		s.Wiring.MountContainers, err = parseGlobs(v, containerNames)
		return
	},
	api.AnnotationPullSelector:      func(s *Spec, v string) (err error) { s.Wiring.PullSelector, err = ParseSelector(v); return },
	api.AnnotationMountSelector:     func(s *Spec, v string) (err error) { s.Wiring.MountSelector, err = ParseSelector(v); return },
	api.AnnotationMountRoot:         func(s *Spec, v string) (err error) { s.Wiring.MountRoot, err = parseDirectory(v); return },
	api.AnnotationRestart:           func(s *Spec, v string) (err error) { s.Wiring.Restart, err = ParseBool(v); return },
	api.AnnotationReplaceStuckPods:  func(s *Spec, v string) (err error) { s.Wiring.ReplaceStuckPods, err = ParseBool(v); return },
	api.AnnotationDefaultPullSecret: func(s *Spec, v string) (err error) { s.Wiring.DefaultPull, err = ParseBool(v); return },
}

// parseSpec reads a source's annotations, and fills in the defaults. Its error is an *InvalidError.
func parseSpec(secret *corev1.Secret) (Spec, error) {
	spec := Spec{CopyName: secret.Name, Wiring: Wiring{MountRoot: DefaultMountRoot, MountContainers: Globs{Patterns: []string{"*"}}}}
	if metav1.HasAnnotation(secret.ObjectMeta, api.AnnotationRollout) {
		spec.Rollout = defaultRollout
	}
	spec.Rollout.Request = parseRequest(secret.Annotations[api.AnnotationRolloutRequest])
	for _, key := range slices.Sorted(maps.Keys(secret.Annotations)) {
		if read, known := readers[key]; known {
			if err := read(&spec, secret.Annotations[key]); err != nil {
				return Spec{}, &InvalidError{Key: key, Problem: err.Error()}
			}
		} else if meant := misspelling(key, secret.Annotations); meant != "" && !slices.Contains(otherKeys, key) {
			return Spec{}, errUnknownKey(key, meant, secret.Annotations)
		}
	}
	if err := spec.addNephio(secret.Annotations); err != nil {
		return Spec{}, err
	}
	if spec.Namespaces.Empty() && spec.NamespaceSelector == nil {
		spec.Namespaces.Names = []string{secret.Namespace}
	}
	spec.Namespaces.Names = slices.DeleteFunc(spec.Namespaces.Names, spec.ExcludeNamespaces.Match)
	if spec.OnDelete == "" {
		spec.OnDelete = Delete
		if spec.Nephio {
			spec.OnDelete = Keep
		}
	}
	if err := spec.CheckTargets(len(spec.Clusters)); err != nil {
		return Spec{}, err
	}
	return spec, spec.checkCombination(secret.Annotations)
}

// addNephio adds the clusters and the namespace that Nephio's annotations name.
func (s *Spec) addNephio(annotations map[string]string) error {
	s.Nephio = optsInByNephio(annotations)
	if s.Nephio {
		names, err := parseClusters(annotations[api.NephioClusterName])
		if err != nil {
			return &InvalidError{Key: api.NephioClusterName, Problem: err.Error()}
		}
		skipped := sets.New(s.Clusters...).Insert("mgmt")
		s.Clusters = append(s.Clusters, slices.DeleteFunc(names, skipped.Has)...)
	}
	if namespace := strings.ToLower(trim(annotations[api.NephioRemoteNamespace])); namespace != "" {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return &InvalidError{Key: api.NephioRemoteNamespace,
				Problem: Quote(namespace) + " is not one namespace's name; for several, use " + api.AnnotationNamespaces}
		}
		if at, found := slices.BinarySearch(s.Namespaces.Names, namespace); !found {
			s.Namespaces.Names = slices.Insert(s.Namespaces.Names, at, namespace)
		}
	}
	return nil
}

// checkCombination refuses annotations that are valid one by one, but name no cluster or lack another that they need.
func (s *Spec) checkCombination(annotations map[string]string) error {
	if !s.Nephio && len(s.Clusters) == 0 && s.ClusterSelector == nil {
		return errNoClusters(annotations)
	}
	for _, key := range []string{api.AnnotationMountContainers, api.AnnotationMountRoot} {
		if _, given := annotations[key]; given && s.Wiring.MountSelector == nil {
			return &InvalidError{Key: key, Problem: "has no effect alone; add " + api.AnnotationMountSelector}
		}
	}
	for _, key := range []string{
		api.AnnotationRolloutSoak, api.AnnotationRolloutTimeout, api.AnnotationRolloutCheck, api.AnnotationRolloutPromotion, api.AnnotationRolloutOnFailure,
		api.AnnotationRolloutTolerance,
	} {
		if _, given := annotations[key]; given && s.Rollout.Waves == nil {
			return &InvalidError{Key: key, Problem: "has no effect alone; add " + api.AnnotationRollout}
		}
	}
	if s.Wiring.ReplaceStuckPods && !s.Wiring.Pulls() {
		return &InvalidError{Key: api.AnnotationReplaceStuckPods,
			Problem: "has no effect alone; add " + api.AnnotationServiceAccounts + ", " + api.AnnotationPullSelector + " or " + api.AnnotationDefaultPullSecret}
	}
	return cmp.Or(s.checkKind(), s.checkMerge())
}
