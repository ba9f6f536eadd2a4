package main

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	"github.com/secret-courier/secret-courier/e2e/sim"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const (
	// The source that is measured goes to every cluster of the fleet. The first has many namespaces.
	fleetSize      = 10
	wideSources    = 5
	wideNamespaces = 3000
	// The crowd has a hub namespace and a cluster of its own.
	crowdSize = 5000
)

// neighbourhood is a fleet whose neighbours are all in place, and at rest until they are stirred.
type neighbourhood struct {
	*bench
	seen      arrivals
	endpoints sim.Fleet
}

// latency is from the edit of a source until every copy is there, and until wait has returned.
type latency struct{ copies, wait time.Duration }

// neighbours measures one rotation beside tenants and sources that are large or busy.
func (b *bench) neighbours() {
	n := &neighbourhood{bench: b}
	defer func() {
		for _, endpoint := range n.endpoints {
			endpoint.Close()
		}
	}()
	n.populate()
	controller := b.startCourier()
	n.rotate()
	time.Sleep(3 * time.Second)

	progress("rotations beside each neighbour")
	quiet := n.rotations(func() {})
	row := func(beside string, l latency) []string {
		return []string{beside, seconds(l.copies), ratio(l.copies, quiet.copies), seconds(l.wait), ratio(l.wait, quiet.wait)}
	}
	tenant := n.rotations(n.editTenant)
	noise := n.besideNoise()
	crowd, unwritten := n.besideStatusChange()
	check(controller.Stop())

	printTable(fmt.Sprintf("Rotating 1 Secret on %d SIMULATED clusters (median of 5), beside", fleetSize),
		[]string{"", "every copy", "to quiet", "wait returns", "to quiet"},
		row("the same neighbours, quiet", quiet),
		row("a tenant that lists 10,000 clusters and 10,000 namespaces", tenant),
		row("5 sources in 3,000 namespaces, a sixth edited 20 times a second", noise),
		row(fmt.Sprintf("a change of 5,000 statuses (%d unwritten at the end)", unwritten), crowd))
}

// populate uses a controller with a high rate limit, since the default would take minutes over the first copies.
func (n *neighbourhood) populate() {
	progress("5 sources in 3,000 namespaces, and 5,000 in one")
	certificate := n.local.Authority.ServerTLS()
	serve := func(namespaces ...string) string {
		endpoint := must(sim.NewEndpoint(certificate, append(namespaces, target), n.seen.saw))
		n.endpoints = append(n.endpoints, endpoint)
		return endpoint.Address
	}
	addresses := []string{serve(numbered("app", wideNamespaces)...)}
	for len(addresses) < fleetSize {
		addresses = append(addresses, serve())
	}
	n.register("fleet", addresses, true)
	n.register("crowd", []string{serve()}, true)
	check(n.hub.EnsureNamespace(n.ctx, "tenant"))

	n.courier("fleet")([]string{"measured"}, newValue(), true)
	for _, name := range numbered("wide", wideSources) {
		check(n.applySource("fleet", name, map[string]string{api.AnnotationClusters: "c0", api.AnnotationNamespaces: "app-*"}))
	}
	check(n.editNoisy())
	inParallel(crowdSize, func(i int) error { return n.applySource("crowd", fmt.Sprint("s-", i), toFirstCluster) })

	controller := n.startCourier()
	check(rig.Until(n.ctx, patience, func() error {
		time.Sleep(3 * time.Second)
		if n.count("fleet", api.ReasonDelivered) < wideSources+2 || n.count("crowd", api.ReasonDelivered) < crowdSize {
			return errors.New("the neighbours were never delivered")
		}
		return nil
	}))
	check(controller.Stop())
}

var toFirstCluster = map[string]string{api.AnnotationClusters: "c0", api.AnnotationNamespaces: target}

// applySource creates a small source, or gives it a new value.
func (n *neighbourhood) applySource(namespace, name string, annotations map[string]string) error {
	secret := newSecret(namespace, name, time.Now().String())
	secret.Annotations = annotations
	if err := n.hub.Create(n.ctx, secret); err == nil || client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return n.hub.Update(n.ctx, secret)
}

func (n *neighbourhood) editNoisy() error { return n.applySource("fleet", "noisy", toFirstCluster) }

// editTenant writes one source that is over the limit on targets, and the largest that is within it.
func (n *neighbourhood) editTenant() {
	list := func(count int) string { return strings.Join(numbered("x", count), ",") }
	check(n.applySource("tenant", "over", map[string]string{api.AnnotationClusters: list(10_000), api.AnnotationNamespaces: list(10_000)}))
	check(n.applySource("tenant", "within", map[string]string{
		api.AnnotationClusters: list(10_000), api.AnnotationClusterNamespaces: list(10_000), api.AnnotationNamespaces: list(100),
	}))
}

func (n *neighbourhood) besideNoise() latency {
	var editing sync.WaitGroup
	var failure error
	done := make(chan struct{})
	editing.Go(func() {
		for ticks := time.Tick(time.Second / 20); failure == nil; {
			select {
			case <-done:
				return
			case <-ticks:
				failure = n.editNoisy()
			}
		}
	})
	measured := n.rotations(func() {})
	close(done)
	editing.Wait()
	check(failure)
	return measured
}

// besideStatusChange also counts the statuses that are still to be written. With none, some rotations had no competition.
func (n *neighbourhood) besideStatusChange() (_ latency, unwritten int) {
	pause := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"paused":true}}`))
	check(n.hub.Patch(n.ctx, rig.NewClusterObject("crowd", "c0"), pause))
	return n.rotations(func() {}), crowdSize - n.count("crowd", api.ReasonClusterPaused)
}

func (n *neighbourhood) count(namespace string, reason api.Reason) (sources int) {
	var all api.SecretDeliveryList
	check(n.hub.List(n.ctx, &all, client.InNamespace(namespace)))
	for _, delivery := range all.Items {
		if delivery.Status.Conditions[0].Reason == string(reason) {
			sources++
		}
	}
	return sources
}

func (n *neighbourhood) rotations(before func()) latency {
	var samples []latency
	for range 5 {
		time.Sleep(time.Second)
		before()
		samples = append(samples, n.rotate())
	}
	return medianLatency(samples)
}

func (n *neighbourhood) rotate() latency {
	value := newValue()
	began := time.Now()
	copies := n.seen.time(n.ctx, value, fleetSize, func() { n.courier("fleet")([]string{"measured"}, value, false) })
	n.timeCommand("wait", "fleet/measured", "--timeout", patience.String())
	return latency{copies: copies, wait: time.Since(began)}
}
