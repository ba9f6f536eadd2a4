package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

const (
	realClusters = 20
	roundTrip    = 50 * time.Millisecond
)

// real measures real API servers, each behind a delay. The watches that take the time are not delayed.
func (b *bench) real() {
	progress("starting 20 API servers")
	seen := &arrivals{}
	var addresses []string
	clusters := must(rig.NewClusters(b.ctx, b.local, numbered("edge", realClusters)...))
	for _, cluster := range clusters {
		relay := must(rig.NewRelay(cluster.Server.Address, roundTrip))
		defer relay.Close()
		addresses = append(addresses, relay.Address)
		stream := must(cluster.WatchIn(b.ctx, target, &corev1.SecretList{}))
		defer stream.Stop()
		go func() {
			for event := range stream.ResultChan() {
				if secret, ok := event.Object.(*corev1.Secret); ok {
					seen.saw(secret)
				}
			}
		}()
	}
	b.register("courier", addresses, true)
	controller := b.startCourier()
	direct, disconnect := b.direct(addresses, nil)
	defer disconnect()
	b.deliver(seen, b.courier("courier"), []string{"first"}, realClusters, true)
	stamping, disconnect := b.direct(addresses, stampLike(seen.lastCopy.Load()))
	defer disconnect()

	// The contenders take turns, so that the machine's moods fall on both.
	measure := func(bulkRuns int, writers map[string]writer) (rotation, bulk map[string][]time.Duration) {
		rotation, bulk = map[string][]time.Duration{}, map[string][]time.Duration{}
		for name, write := range writers {
			b.deliver(seen, write, []string{name}, realClusters, true)
		}
		for range 9 {
			for name, write := range writers {
				rotation[name] = append(rotation[name], b.deliver(seen, write, []string{name}, realClusters, false))
			}
		}
		for run := range bulkRuns {
			for name, write := range writers {
				names := numbered(fmt.Sprint(name, run), 25)
				bulk[name] = append(bulk[name], b.deliver(seen, write, names, realClusters, true))
				if name == "courier" {
					b.withdraw("courier", names, clusters)
				}
			}
		}
		return rotation, bulk
	}
	progress("direct writes and Secret Courier")
	rotation, bulk := measure(9, map[string]writer{"direct": direct, "stamping": stamping, "courier": b.courier("courier")})
	var bootstraps []time.Duration
	for run := range 5 {
		namespace, value := fmt.Sprint("late", run), newValue()
		b.register(namespace, addresses[run:run+1], false)
		b.courier(namespace)(numbered(namespace, 10), value, true)
		time.Sleep(time.Second)
		bootstraps = append(bootstraps, seen.time(b.ctx, value, 10, func() { check(b.hub.Initialize(b.ctx, rig.NewClusterObject(namespace, "c0"))) }))
	}
	check(controller.Stop())

	progress("ClusterResourceSets")
	must(b.hub.Kubectl(b.ctx, nil, "delete", "clusters", "--all", "-A"))
	b.register("sets", addresses, false)
	must(b.local.StartClusterAPI(b.ctx, b.hub))
	setRotation, setBulk := measure(1, map[string]writer{"sets": b.resourceSets("sets")})

	row := func(work string, ours map[string][]time.Duration, sets []time.Duration) []string {
		direct := median(ours["direct"])
		cells := []string{work, seconds(direct)}
		for _, times := range [][]time.Duration{ours["stamping"], ours["courier"], sets} {
			cells = append(cells, seconds(median(times)), ratio(median(times), direct))
		}
		return cells
	}
	printTable("20 real API servers, each behind a 50 ms round trip",
		[]string{"work", "direct", "direct, with a stamp and a watch", "to direct", "Secret Courier", "to direct", "ClusterResourceSet", "to direct"},
		row("rotate 1 Secret (median of 9)", rotation, setRotation["sets"]),
		row("25 new Secrets (median of 9; sets once)", bulk, setBulk["sets"]),
		[]string{"a cluster turns ready, 10 Secrets (median of 5)", "", "", "", seconds(median(bootstraps)), "", "", ""})
}

// withdraw deletes sources, and their copies, which the breaker would hold. Each ClusterDelivery
// lists every source, so without this each run would be more work than the one before.
func (b *bench) withdraw(namespace string, names []string, clusters []*rig.Cluster) {
	inParallel(len(names), func(i int) error { return b.hub.Delete(b.ctx, newSecret(namespace, names[i], "")) })
	// A controller that had not seen that yet would put the copies back.
	time.Sleep(2 * time.Second)
	for _, cluster := range clusters {
		inParallel(len(names), func(i int) error { return cluster.Delete(b.ctx, newSecret(target, names[i], "")) })
	}
}

// memory measures a cold start beside large Secrets that concern nobody.
func (b *bench) memory() {
	progress("filling the hub with 1,000 Secrets of 256 KiB")
	edge := must(b.local.NewCluster(b.ctx, "edge"))
	check(b.hub.EnsureNamespace(b.ctx, "unrelated"))
	large := strings.Repeat(newValue(), 64)
	inParallel(1000, func(i int) error { return b.hub.Create(b.ctx, newSecret("unrelated", fmt.Sprint("s", i), large)) })

	peak := func(name string, process *rig.Process) string {
		defer process.Kill()
		check(rig.Until(b.ctx, patience, func() error { _, err := edge.Secret(b.ctx, target, name); return err }))
		time.Sleep(5 * time.Second)
		return fmt.Sprint(peakMB(process), " MB")
	}
	b.register("fleet", []string{edge.Server.Address}, true)
	b.courier("fleet")([]string{"courier"}, newValue(), true)
	ours := peak("courier", b.startCourier())
	manager := must(b.local.StartClusterAPI(b.ctx, b.hub))
	b.resourceSets("fleet")([]string{"sets"}, newValue(), true)
	printTable("Peak RSS on a cold start beside 1,000 unrelated Secrets of 256 KiB",
		[]string{"Secret Courier", ours}, []string{"Cluster API's manager", peak("sets", manager)})
}
