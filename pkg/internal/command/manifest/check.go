package manifest

import (
	"slices"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Result is what a manifest turns out to be.
type Result string

// The results of a check. A source is Valid or Invalid.
const (
	Valid        Result = "Valid"
	Invalid      Result = "Invalid"
	NotChecked   Result = "NotChecked"
	Registration Result = "Registration"
	NoSource     Result = "NoSource"
)

// Checked is the verdict on one manifest's annotations. Scripts read its JSON form: extend it, never change it.
type Checked struct {
	// File is the file that has the object.
	File string `json:"file"`
	// Document is the number of its document in that file.
	Document int `json:"document"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Namespace is the Secret's or the cluster's namespace, if that is known.
	Namespace string `json:"namespace,omitempty"`
	// Name is the Secret's or the cluster's name, if that is known.
	Name string `json:"name,omitempty"`
	// Result is Valid or Invalid for a source, and otherwise Registration, NoSource or NotChecked.
	Result Result `json:"result"`
	// Message says more about the result, such as what is invalid.
	Message string `json:"message,omitempty"`

	// Subject is what messages call the manifest.
	Subject string `json:"-"`
	// Source is nil unless the Result is Valid or Invalid.
	Source *source.Source `json:"-"`
	// Warnings are likely mistakes, and Unchecked says what could not be checked.
	Warnings  []string `json:"-"`
	Unchecked []string `json:"-"`
}

// Check reads the annotations of the forecast Secret. Registers says whether that has a part in registering a cluster.
func (f *Forecast) Check(registers bool) Checked {
	c := Checked{File: f.File, Document: f.Document, Kind: f.Kind, Subject: f.Subject(), Warnings: words.NonEmpty(f.misplaced)}
	if f.IsNamed() {
		c.Namespace, c.Name = f.Secret.Namespace, f.Secret.Name
	}
	switch isSource := f.Kind != KindCluster && source.IsSource(f.Result); {
	case f.Obstacle != "":
		c.Result, c.Message, c.Unchecked = NotChecked, f.Obstacle, []string{f.Obstacle}
		// The annotations that are known may still have a mistake.
		if err := source.CheckEach(f.Result, f.isKnown); isSource && err != nil {
			c.Source = source.Failed(f.Result, time.Now(), err)
		}
	case isSource:
		c.Result, c.Source, c.Unchecked = Valid, source.Parse(f.Result, time.Now()), f.unchecked
	case registers:
		c.Result, c.Unchecked = Registration, f.unchecked
		c.Warnings = append(c.Warnings, words.NonEmpty(source.RegistrationWarning(f.registration()))...)
	default:
		c.Result, c.Message = NoSource, source.WhyNoSource(f.Result)
	}
	if c.Source != nil && c.Source.Err != nil {
		c.Result, c.Message = Invalid, c.Source.Err.Error()
	}
	return c
}

// registration describes the result as a registration. An object that makes a Secret counts as that Secret.
func (f *Forecast) registration() remote.Registration {
	registration := remote.Registration{Kind: KindSecret, Annotations: f.Result.Annotations, Labels: f.Result.Labels}
	if f.Kind == KindCluster {
		registration.Kind = KindCluster
	}
	return registration
}

// RecogniseInput replaces the advice to annotate a Secret that is no source, if one of the sources may use it as an input.
func (c *Checked) RecogniseInput(sources []*source.Source) {
	at := slices.IndexFunc(sources, func(src *source.Source) bool { return src.Name.Namespace == c.Namespace && src.Spec.MayUse(c.Name) })
	if at >= 0 && c.Result == NoSource {
		c.Message = "is no source, but may be an input of " + sources[at].Name.Name
	}
}

// Count returns how many manifests have a result.
func Count(all []Checked, result Result) (n int) {
	for _, c := range all {
		if c.Result == result {
			n++
		}
	}
	return n
}
