package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// Problem is why something is not ready. The message names the cause and the fix.
type Problem struct {
	Reason  api.Reason
	Message string
}

// NewProblem formats a Problem.
func NewProblem(reason api.Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// ConcernsCluster reports whether the problem is that the cluster cannot be reached, or that its
// credentials are invalid. Such a problem may affect every target there.
func (p *Problem) ConcernsCluster() bool {
	return p.Reason == api.ReasonClusterUnreachable || p.Reason == api.ReasonInvalidCredentials
}

var reasons = api.Reasons()

// ByUrgency orders reasons, those that need a person first.
func ByUrgency(a, b api.Reason) int {
	return cmp.Compare(slices.Index(reasons, a), slices.Index(reasons, b))
}

// InFlight is the problem of a target whose copy is about to be written.
var InFlight = NewProblem(api.ReasonPending, "the delivery is under way")

// Overloaded is the problem of a request that was answered with 429. It has no figures, since each new message would be written to the hub.
var Overloaded = NewProblem(api.ReasonPending, "the cluster is overloaded (it answers 429 Too Many Requests), and we try again when it asks us to; "+
	"if this lasts, lower its load, or give our user a FlowSchema with more capacity there")

// IsOurs reports whether the problem is only that the controller has not got round to something. A rollout waits for
// that, and goes on without a cluster that has any other problem. It compares values, since a shard's problems are decoded.
func (p *Problem) IsOurs() bool { return p.Reason == api.ReasonPending && *p != *Overloaded }

// FindWriter returns advice on how to find out who else changes an object. It suggests a watch, because each repair makes the controller the
// fields' manager again. A writer that only removes something manages no field, and shows only in the audit log.
func FindWriter(kind string, key Key) string {
	const advice = "find the writer and stop it: see the cluster's audit log"
	if strings.Contains(kind, " ") {
		return advice // Words such as "stuck Pods" name no single object.
	}
	return fmt.Sprintf("%s, or run there kubectl get %s %s -n %s --watch -o custom-columns=WRITERS:.metadata.managedFields..manager",
		advice, kind, key.Name, key.Namespace)
}
