package source

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/overlap"
	"github.com/secret-courier/secret-courier/remote"
)

// Composition has the values of the variables, and the inputs, from which a source's
// content is made for one cluster. Bind looks them up, and Compose merges the data.
type Composition struct {
	// Version changes with the variables and the inputs. It is made from names and resourceVersions, never from data.
	Version string
	// Inputs has every input that the cluster needs, by name.
	Inputs map[string]Input
	// Used names the inputs that are merged, in order. Absent names the optional inputs that do not exist.
	Used, Absent []string
	// Problem is set if there is nothing to deliver. The copies then stay as they are.
	Problem *Unavailable
	// Lacking has the entries that a stored version has to gain before it covers the cluster, and Unstored the inputs among those.
	// Both are empty unless the source is a result of WithVersion.
	Lacking  []Entry
	Unstored map[string]Input

	values content.Values
	// data has the data of the inputs that are merged, in order. For a stored
	// version, that includes the inputs which all clusters share, though Used leaves those out.
	data []*content.Input
	// layers describes each of those.
	layers []layer
	// kept has the certificates that overlap. keptFrom names where those came from, and is a part of Version.
	kept     content.Kept
	keptFrom []string
	// origins has the inputs of this cluster that have a variable in their name.
	origins []overlap.Origin
}

// layer is an input that is merged.
type layer struct {
	name string
	// origin is overlap.Shared unless the input has a variable in its name.
	origin overlap.Origin
}

// Unavailable says why a source has no content for a cluster.
type Unavailable struct {
	Reason  api.Reason
	Message string
}

func unavailable(reason api.Reason, format string, args ...any) *Unavailable {
	return &Unavailable{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// NeedsComposing reports whether the source has inputs or variables, and has not been through Compose. Until then it has no content.
func (s *Source) NeedsComposing() bool { return s.recipe != nil && s.Composition == nil }

// VariesByCluster reports whether the content can differ between clusters, because a variable is in the data or in
// the name of an input, or was until lately. It may be called only on a source that needs composing.
func (s *Source) VariesByCluster() bool {
	return len(s.recipe.Variables) > 0 || s.Memory.Varies() || slices.ContainsFunc(s.Spec.From, func(ref InputRef) bool { return len(ref.Name.Variables) > 0 })
}

// MayVary is VariesByCluster by a source's annotations alone. It is true wherever that may be.
func MayVary(secret metav1.Object) bool {
	annotations := secret.GetAnnotations()
	return strings.Contains(annotations[api.AnnotationFrom], "$") || annotations[api.AnnotationSubstitute] != ""
}

// MayChangeUnedited reports whether a copy's data can change with no write to the source or an input: by a cluster's label, or by the deletion of an optional input.
func (s *Spec) MayChangeUnedited() bool {
	return s.NamesInputByLabel() || !s.Substitute.Empty() || slices.ContainsFunc(s.From, func(ref InputRef) bool { return ref.Optional })
}

// NamesInputByLabel reports whether an input depends on a label of the cluster.
func (s *Spec) NamesInputByLabel() bool {
	isLabel := func(variable content.Variable) bool { _, is := variable.Label(); return is }
	return slices.ContainsFunc(s.From, func(ref InputRef) bool { return slices.ContainsFunc(ref.Name.Variables, isLabel) })
}

// LabelsInVariables returns the keys of the cluster's labels that the content or the name of an input depends on, sorted.
func (s *Source) LabelsInVariables() (keys []string) {
	if s.recipe == nil {
		return nil
	}
	variables := s.recipe.Variables
	for _, ref := range s.Spec.From {
		variables = slices.Concat(variables, ref.Name.Variables)
	}
	for _, variable := range variables {
		if key, isLabel := variable.Label(); isLabel {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Bind looks up the values of a source's variables on a cluster, and picks its inputs
// from those given. It touches no data, so it is cheap enough to call for every cluster.
func (s *Source) Bind(cluster *remote.Cluster, inputs map[types.NamespacedName]Input) *Composition {
	c := &Composition{Inputs: make(map[string]Input, len(s.Spec.From)), values: content.Values{}}
	if s.version != nil && s.version.unserved[cluster.ID.String()] {
		return &Composition{Version: "unserved", Problem: unavailable(api.ReasonInputNotFound, "the version was made while the source had no content for this cluster")}
	}
	if s.version != nil {
		cluster = s.asStored(cluster, c)
	}
	c.note(c.lookUp(s.recipe.Variables, cluster))
	for _, ref := range s.Spec.From {
		if problem := c.lookUp(ref.Name.Variables, cluster); problem != nil {
			// An optional input is not meant for a cluster that lacks the label.
			if !ref.Optional || problem.Reason != api.ReasonInputNotFound {
				c.note(problem)
			}
			continue
		}
		name := s.inputName(ref, c.values)
		switch isName := isInputName(name.Name); {
		case isName && s.version != nil:
			s.addStored(c, ref, name, inputs[name])
		case isName:
			c.add(name, inputs[name], ref)
		case !ref.Optional:
			c.note(unavailable(api.ReasonInputNotFound, "on this cluster an input is named %s, which no Secret can be; change the cluster's label, or %s",
				Quote(name.Name), api.AnnotationFrom))
		}
	}

	s.keep(c, cluster.ID)

	sum := sha256.New()
	for _, from := range c.keptFrom {
		_, _ = fmt.Fprintln(sum, from)
	}
	for _, variable := range slices.Sorted(maps.Keys(c.values)) {
		_, _ = fmt.Fprintln(sum, variable, c.values[variable]) // A hash takes any write.
	}
	for _, name := range slices.Sorted(maps.Keys(c.Inputs)) {
		_, _ = fmt.Fprintln(sum, name, c.Inputs[name].State, c.Inputs[name].ResourceVersion)
	}
	_, _ = fmt.Fprintln(sum, c.Problem)
	c.Version = fmt.Sprintf("%.8x", sum.Sum(nil))
	return c
}

func (s *Source) inputName(ref InputRef, values content.Values) types.NamespacedName {
	return types.NamespacedName{Namespace: s.Name.Namespace, Name: strings.ToLower(string(ref.Name.Render(values)))}
}

// note records a problem, which may be nil. Of several, it keeps the one that most needs a person.
func (c *Composition) note(problem *Unavailable) {
	reasons := api.Reasons()
	if problem != nil && (c.Problem == nil || slices.Index(reasons, problem.Reason) < slices.Index(reasons, c.Problem.Reason)) {
		c.Problem = problem
	}
}

// lookUp adds the cluster's values of some variables, and returns a problem if one is missing or unsafe.
func (c *Composition) lookUp(variables []content.Variable, cluster *remote.Cluster) *Unavailable {
	for _, variable := range variables {
		value, found := cluster.ID.Name, true
		if key, isLabel := variable.Label(); isLabel {
			value, found = cluster.Labels[key]
		} else if variable == content.ClusterNamespace {
			value, found = cluster.ID.Namespace, cluster.ID.Namespace != ""
		}
		switch {
		case !found:
			return unavailable(api.ReasonInputNotFound, "the cluster has no value for ${%s}; label its registration, or list it in %s",
				variable, api.AnnotationExcludeClusters)
		case !content.IsSafe(value):
			return unavailable(api.ReasonInvalid, "the cluster's value for ${%s} has a character outside A-Za-z0-9._-, so it is not put in; "+
				"use a label instead, or list the cluster in %s", variable, api.AnnotationExcludeClusters)
		}
		c.values[variable] = value
	}
	return nil
}

// add records an input, and the problem if it cannot be used.
func (c *Composition) add(name types.NamespacedName, input Input, ref InputRef) {
	c.Inputs[name.Name] = input
	origin := overlap.Shared
	if len(ref.Name.Variables) > 0 {
		origin = overlap.Origin(name.Name)
		c.origins = append(c.origins, origin)
	}
	switch {
	case input.State == InputReady:
		c.Used, c.data = append(c.Used, name.Name), append(c.data, input.Data)
		c.layers = append(c.layers, layer{name: name.Name, origin: origin})
	case input.State == InputMissing && ref.Optional:
		c.Absent = append(c.Absent, name.Name)
	case input.State == InputMissing:
		c.note(unavailable(api.ReasonInputNotFound, "there is no %s; create it, or end its entry in %s with ? to make it optional", Describe(name), api.AnnotationFrom))
	case input.State == InputForbidden && input.Why != "":
		c.note(unavailable(api.ReasonForbidden, "%s is named as an input, but %s", Describe(name), input.Why))
	case input.State == InputForbidden:
		c.note(unavailable(api.ReasonForbidden, "nothing lets a source read %s, if it exists; annotate it with %s=true, or add %s to %s on Namespace %s",
			Describe(name), api.AnnotationAllowRead, name.Name, api.AnnotationAllowRead, name.Namespace))
	case input.State == InputUnreadable:
		c.note(unavailable(api.ReasonPending, "the input %s cannot be read from the hub: %s", name, input.Why))
	default:
		c.note(beingRead)
	}
}

var beingRead = unavailable(api.ReasonPending, "the inputs are being read")

// AwaitingInputs returns the source as it is on a cluster whose inputs are still being read from the hub.
func (s *Source) AwaitingInputs(now time.Time) *Source {
	return s.Withheld(*beingRead, now)
}

// Withheld returns the source without any content, for clusters whose copies
// are to stay as they are. why is shown as the state of their targets.
func (s *Source) Withheld(why Unavailable, now time.Time) *Source {
	withheld := s.Compose(&Composition{Version: fmt.Sprintf("%.8x", sha256.Sum256([]byte(why.Message))), Problem: &why}, now)
	withheld.Template = nil
	return withheld
}

// Compose returns the source with the content that a result of Bind gives it.
// The result keeps c, and if the data cannot be merged, c.Problem says why.
func (s *Source) Compose(c *Composition, now time.Time) *Source {
	composed := *s
	composed.Composition, composed.Seen = c, now
	if c.Problem != nil {
		return &composed
	}
	var err error
	composed.Template, err = newTemplate(s.recipe, &s.Spec, c)
	if errors.Is(err, content.ErrNoData) {
		c.Problem = unavailable(api.ReasonInputNotFound, "none of the optional inputs is there, and the source has no data of its own; create one, or add a default")
	} else if err != nil {
		c.Problem = unavailable(api.ReasonInvalid, "%v", err)
	}
	return &composed
}

// HasInput reports whether the source would read an input of some name for a cluster.
func (s *Source) HasInput(name string, cluster *remote.Cluster) bool {
	c := &Composition{values: content.Values{}}
	return slices.ContainsFunc(s.Spec.From, func(ref InputRef) bool {
		return c.lookUp(ref.Name.Variables, cluster) == nil && s.inputName(ref, c.values).Name == name
	})
}
