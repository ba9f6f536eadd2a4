package reconcile

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
)

// Request is what an operation asks of a cluster. Each kind of request describes itself, so that the queue,
// the back-off, the log, the metrics and the plan command need not know the kinds.
//
// To add a kind, give its type these methods, and give Performer a method for it.
// The compiler then asks for that method in packages apply and inspect.
type Request interface {
	// Traits says how the request is to be queued and retried.
	Traits() Traits
	// Perform calls the Performer's method for this kind of request.
	Perform(context.Context, Performer) (Applied, error)
	// Change describes what a request that has succeeded has changed. It returns nil if that is nothing which users are told of.
	Change(Applied) *Change
	// record notes, for the next Reconcile, that the request has succeeded.
	record(m *Memory, applied Applied, now time.Time)
}

// Performer carries requests out. Package apply does that on a cluster, and package inspect on a copy of a cluster's state.
type Performer interface {
	Write(context.Context, Write) (Applied, error)
	Delete(context.Context, Delete) (Applied, error)
	ReadTarget(context.Context, ReadTarget) (Applied, error)
	Wire(context.Context, Wire) (Applied, error)
	ReadPods(context.Context, ReadPods) (Applied, error)
	Evict(context.Context, Evict) (Applied, error)
	Check(context.Context, Check) (Applied, error)
	RemoveCheck(context.Context, RemoveCheck) (Applied, error)
	TryWrites(context.Context, TryWrites) (Applied, error)
}

// Applied is what a Performer has found out in carrying out a request. Most requests leave it empty.
type Applied struct {
	// Check is the result of a Check.
	Check CheckResult
	// Pods is what ReadPods has found.
	Pods wiring.Pods
	// EvictedFor is the pull secret for whose sake Evict has evicted its Pod. It is empty if the Pod stays.
	EvictedFor string
	// Refusal is why that Pod stays, if the cluster is the cause.
	Refusal *model.Problem
	// RefusesData is set if TryWrites has found that the cluster takes the old data, and not the new.
	RefusesData bool
	// Besides are changes that have been made, or may have been, whether or not the request has succeeded, such as those to what used a deleted copy.
	Besides []*Change
}

// Traits are what the queue and the back-off have to know about a request.
type Traits struct {
	// ReadOnly is set if the request writes nothing, so that no admission webhook can be what holds it up.
	ReadOnly bool
	// Size is how many bytes of a copy's content the request sends.
	Size int
	// Repairs is how often the request may have to be repeated, because something has undone it,
	// before that counts as a conflict with another writer. Zero means any number.
	Repairs int
	// FirstDelivery is set if the request gives a copy data that it has not had before.
	FirstDelivery bool
}

// SmallSize is the largest Traits.Size of a small request. Small requests never wait for large ones.
const SmallSize = 32 << 10

// The values of Traits.Repairs.
const (
	// A person may well undo a write several times, so that many repairs are made without delay.
	manyRepairs = 10
	// Only a program takes a copy over again and again, and each repair of a workload restarts its Pods.
	fewRepairs = 3
)

// Change is one change to one object on a cluster, as users are told of it: in the log, in the metrics and by the plan command.
type Change struct {
	// Verb is one of Verbs.
	Verb plan.Verb
	// Subject is the object that changes.
	Subject
	// Sources are the sources for whose sake it changes. Only wiring can have several.
	Sources []types.NamespacedName
	// Description says in words what changes in an object that is not a copy. It is empty for a copy.
	Description string
	// Keys has the keys of a copy that are added (+), changed (~) and removed (-).
	Keys []string
	// Caveat says how or when the change is made, if that is unusual.
	Caveat string
	Cause  Cause
	// Unconfirmed is set if the cluster's answer never came, so that the change may or may not have been made.
	Unconfirmed bool
	// DataVersions has, for each of the Sources, the model.Stamp.DataVersion of the copy that changes or is used.
	DataVersions []string
	// Version is the version of the source whose content is written, if any is.
	Version string
	// Seen is when the controller first saw that version. It is zero unless the change delivers the version, which a repair does not.
	Seen time.Time
}

// The verbs of the changes to objects other than copies.
const (
	VerbWire  plan.Verb = "wire"
	VerbEvict plan.Verb = "evict"
)

// Verbs has every verb that a Change can have, in the order in which they are shown.
var Verbs = []plan.Verb{plan.Create, plan.Update, plan.Adopt, plan.Restamp, plan.Delete, VerbWire, VerbEvict}
