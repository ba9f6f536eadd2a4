package preview

import (
	"fmt"
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
)

// Remarks are what plan says beside its result. Scripts read their JSON form: extend it, never change it.
type Remarks struct {
	// Warnings are likely mistakes.
	Warnings []Remark `json:"warnings"`
	// NotChecked is what was left out or assumed.
	NotChecked []Remark `json:"notChecked"`

	tell func(line string)
}

// Remark is one warning, or one thing that was not checked.
type Remark struct {
	// Subject is a Secret, a cluster or a document. It is empty for the whole plan.
	Subject string `json:"subject,omitempty"`
	// Message is the remark itself.
	Message string `json:"message"`
	// LacksRights is set if the caller may not read what it would take to check the subject. That fails --strict.
	LacksRights bool `json:"lacksRights,omitempty"`
	// Undecided is set if the subject may gain or lose copies that the plan does not show. That fails --strict.
	Undecided bool `json:"undecided,omitempty"`
}

// NewRemarks takes a function that shows each remark to the user as soon as it is made.
func NewRemarks(tell func(line string)) *Remarks {
	return &Remarks{Warnings: []Remark{}, NotChecked: []Remark{}, tell: tell}
}

// note is for people only. It is not in the JSON form.
func (r *Remarks) note(format string, args ...any) { r.tell("note: " + fmt.Sprintf(format, args...)) }

func (r *Remarks) warn(subject, message string) {
	r.Warnings = append(r.Warnings, Remark{Subject: subject, Message: message})
	r.tell("warning: " + subject + ": " + message)
}

func (r *Remarks) notChecked(subject, message string) {
	r.NotChecked = append(r.NotChecked, Remark{Subject: subject, Message: message})
	r.note("%s: not checked: %s", subject, message)
}

// lacksRights is notChecked for something that the caller could check with more rights.
func (r *Remarks) lacksRights(subject, message string) {
	r.notChecked(subject, message)
	r.NotChecked[len(r.NotChecked)-1].LacksRights = true
}

// undecided is notChecked for something that may change who has a Secret.
func (r *Remarks) undecided(subject, message string) {
	r.notChecked(subject, message)
	r.NotChecked[len(r.NotChecked)-1].Undecided = true
}

// failing returns the remarks that fail --strict.
func (r *Remarks) failing() []Remark {
	return slices.DeleteFunc(slices.Clone(r.NotChecked), func(remark Remark) bool { return !remark.LacksRights && !remark.Undecided })
}

// leftOut is notChecked for the plan as a whole.
func (r *Remarks) leftOut(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	r.NotChecked = append(r.NotChecked, Remark{Message: message})
	r.note("%s", message)
}

// check checks the annotations of a forecast, and remarks on what that finds.
func (r *Remarks) check(f *manifest.Forecast, registers bool) manifest.Checked {
	checked := f.Check(registers)
	r.remarkOn(checked)
	return checked
}

func (r *Remarks) remarkOn(checked manifest.Checked) {
	for _, warning := range checked.Warnings {
		r.warn(checked.Subject, warning)
	}
	for _, message := range checked.Unchecked {
		r.notChecked(checked.Subject, message)
	}
}

// checkAlone is check for a manifest that is not compared with the hub.
func (r *Remarks) checkAlone(m *manifest.Manifest) manifest.Checked {
	return r.check(m.Forecast(nil, mayRegister(m)), mayRegister(m))
}

func (r *Remarks) warnOfNamespace(m *manifest.Manifest) {
	if warning := m.NamespaceWarning(); warning != "" {
		r.warn("Namespace "+m.Secret.Name, warning)
	}
}
