package shard

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func leaseOf(name, holder, version string) coordinationv1.Lease {
	return coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
}

func TestAReplicaIsLiveOnlyWhileItIsSeenToRenew(t *testing.T) {
	type leases = []coordinationv1.Lease
	a := func(version string) coordinationv1.Lease { return leaseOf(replicaPrefix+"1", "a/term", version) }
	// The lists are a second apart, and the question is asked this long after the last.
	for name, test := range map[string]struct {
		lists []leases
		after time.Duration
		want  []string
	}{
		"it may have been dead for long":      {lists: []leases{{a("1")}, {a("1")}}},
		"it has renewed":                      {lists: []leases{{a("1")}, {a("2")}}, want: []string{"a"}},
		"it is new":                           {lists: []leases{{}, {a("1")}}, want: []string{"a"}},
		"its Lease has nearly run out":        {lists: []leases{{}, {a("1")}}, after: leaseDuration - 1, want: []string{"a"}},
		"to be listed again is no renewal":    {lists: []leases{{}, {a("1")}, {a("1")}}, after: leaseDuration - time.Second},
		"it has released its Lease":           {lists: []leases{{a("1")}, {leaseOf(replicaPrefix+"1", "", "2")}}},
		"its Lease is deleted":                {lists: []leases{{}, {a("1")}, {}}},
		"it only holds a shard, as it leaves": {lists: []leases{{}, {leaseOf(Name(0), "a/term", "1")}}},
		"it has two Leases": {
			lists: []leases{{}, {leaseOf(replicaPrefix+"2", "b/term", "1"), a("2"), leaseOf(replicaPrefix+"3", "a/other", "3")}}, want: []string{"a", "b"},
		},
	} {
		var seen sightings
		now := time.Unix(0, 0)
		for _, list := range test.lists {
			now = now.Add(time.Second)
			seen = seen.next(list, now)
		}
		NewWithT(t).Expect(seen.replicas(now.Add(test.after))).To(Equal(test.want), name)
	}
}

func TestAReplicaStepsDownOnlyForOneThatSeesTheHub(t *testing.T) {
	// Each character is a second: the replica sees the hub (+), does not (-), or does not renew its Lease (.).
	for name, test := range map[string]struct {
		own, other string
		want       bool
	}{
		"it sees the hub":               {own: "+++++++++++++++", other: "+++++++++++++++"},
		"it has not for long":           {own: "++-------------", other: "+++++++++++++++", want: true},
		"it has not for a second less":  {own: "+++------------", other: "+++++++++++++++"},
		"it saw the hub in between":     {own: "-------+-------", other: "+++++++++++++++"},
		"it sees the hub again":         {own: "--------------+", other: "+++++++++++++++"},
		"the other does not see it":     {own: "---------------", other: "++++++++++++++-"},
		"the other has stopped running": {own: "---------------", other: "++............."},
	} {
		var seen sightings
		now, leases := time.Unix(0, 0), make([]coordinationv1.Lease, 2)
		for second := range len(test.own) {
			now = now.Add(time.Second)
			for i, state := range []byte{test.own[second], test.other[second]} {
				if state != '.' {
					leases[i] = leaseOf(fmt.Sprint(replicaPrefix, i), fmt.Sprint(i, "/term"), strconv.Itoa(second))
					leases[i].Labels = map[string]string{labelBehind: strconv.FormatBool(state == '-')}
				}
			}
			seen = seen.next(leases, now)
		}
		NewWithT(t).Expect(seen.shouldStepDown("0", now)).To(Equal(test.want), name)
	}
}
