package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	"github.com/secret-courier/secret-courier/e2e/sim"
)

const (
	sourceCount = 20
	idlePeriod  = time.Minute
)

// simulation is a controller that serves simulated clusters from the real hub.
type simulation struct {
	*bench
	namespace  string
	endpoints  sim.Fleet
	addresses  []string
	seen       arrivals
	controller *rig.Process
	metrics    string
	// coldStart is from the start of the process until every copy is there.
	coldStart time.Duration
}

func (b *bench) simulate(size int, flags ...string) *simulation {
	return b.simulateWith(sourceCount, size, flags...)
}

func (b *bench) simulateWith(sources, size int, flags ...string) *simulation {
	progress(fmt.Sprint(size, " simulated clusters ", flags))
	s := &simulation{bench: b, namespace: fmt.Sprint("fleet-", time.Now().Unix()), metrics: rig.FreeAddress()}
	certificate := b.local.Authority.ServerTLS()
	for range size {
		endpoint := must(sim.NewEndpoint(certificate, []string{target, "kube-system", "kube-public", "kube-node-lease"}, s.seen.saw))
		s.endpoints, s.addresses = append(s.endpoints, endpoint), append(s.addresses, endpoint.Address)
	}
	b.register(s.namespace, s.addresses, true)
	value := newValue()
	b.courier(s.namespace)(numbered("s", sources), value, true)
	s.coldStart = s.seen.time(b.ctx, value, size*sources, func() {
		s.controller = b.startCourier(append(flags, "--metrics-bind-address", s.metrics)...)
	})
	s.awaitRecords(sources)
	return s
}

func (s *simulation) rotate(clusters int) time.Duration {
	return s.deliver(&s.seen, s.courier(s.namespace), []string{"s-0"}, clusters, false)
}

func (s *simulation) rotations(clusters int) time.Duration {
	var times []time.Duration
	for range 5 {
		times = append(times, s.rotate(clusters))
	}
	return median(times)
}

// againstDirect takes turns with the direct writer.
func (s *simulation) againstDirect() (courier, direct time.Duration) {
	write, disconnect := s.direct(s.addresses)
	defer disconnect()
	names := []string{s.namespace}
	s.deliver(&s.seen, write, names, len(s.addresses), true)
	var ours, theirs []time.Duration
	for range 9 {
		theirs = append(theirs, s.deliver(&s.seen, write, names, len(s.addresses), false))
		ours = append(ours, s.rotate(len(s.addresses)))
	}
	return median(ours), median(theirs)
}

// hubWrites counts the controller's writes of any kind that come of something.
func (s *simulation) hubWrites(during func()) int {
	time.Sleep(2 * time.Second)
	began := time.Now()
	during()
	time.Sleep(5 * time.Second)
	return len(s.hubWritesSince(began))
}

func (s *simulation) hubWritesSince(began time.Time) []rig.Request {
	return slices.DeleteFunc(must(s.hub.Server.Requests()), func(r rig.Request) bool { return r.Received.Before(began) || !r.Writes() })
}

func (s *simulation) idle() string {
	var cpu time.Duration
	writes := s.endpoints.Sum(sim.Writes)
	onHub := s.hubWrites(func() {
		before := cpuTime(s.controller)
		time.Sleep(idlePeriod)
		cpu = cpuTime(s.controller) - before
	})
	return fmt.Sprintf("%d writes, %.1f%% of a core", s.endpoints.Sum(sim.Writes)-writes+onHub, 100*cpu.Seconds()/idlePeriod.Seconds())
}

func (s *simulation) goroutines() int {
	return int(must(rig.Scrape(s.ctx, s.metrics))["go_goroutines"])
}

func (s *simulation) deregister() {
	inParallel(len(s.addresses), func(i int) error { return s.hub.Delete(s.ctx, rig.NewClusterObject(s.namespace, fmt.Sprint("c", i))) })
}

func (s *simulation) close() {
	check(s.controller.Stop())
	for _, endpoint := range s.endpoints {
		endpoint.Close()
	}
	for _, kind := range []client.Object{&v1beta2.Cluster{}, &corev1.Secret{}} {
		// A large collection may take several requests' time.
		check(rig.Until(s.ctx, patience, func() error { return s.hub.DeleteAllOf(s.ctx, kind, client.InNamespace(s.namespace)) }))
	}
}

func (b *bench) scale() {
	small := b.simulate(100)
	smallRotation, smallDirect := small.againstDirect()
	smallPeak := peakMB(small.controller)
	small.close()

	const size = 1000
	large := b.simulate(size)
	rotation, direct := large.againstDirect()
	idle := large.idle()
	healthy := large.rotations(size)
	peak := peakMB(large.controller)
	for _, endpoint := range large.endpoints[:size/5] {
		endpoint.Hung.Store(true)
	}
	withHung := large.rotations(size - size/5)
	busy := large.goroutines()
	large.deregister()
	time.Sleep(5 * time.Second)
	left, open := large.goroutines(), large.endpoints.Sum(sim.Open)
	check(large.controller.Stop())
	large.controller = b.startCourier("--metrics-bind-address", large.metrics)
	time.Sleep(3 * time.Second)
	empty := large.goroutines()
	large.close()

	limited := b.simulate(size, "--client-cache-size=500", "--max-watched-clusters=500")
	limitedRotation, dials := limited.rotations(size), limited.endpoints.Sum(sim.Dials)
	limited.close()

	printTable("SIMULATED clusters, each with 20 Secrets of 4 KiB, and a real hub",
		[]string{"", "100 clusters", "1,000 clusters", "growth"},
		[]string{"cold start, until every copy is there", seconds(small.coldStart), seconds(large.coldStart), ratio(large.coldStart, small.coldStart)},
		[]string{"peak RSS", fmt.Sprint(smallPeak, " MB"), fmt.Sprint(peak, " MB"), ratio(peak, smallPeak)},
		[]string{"rotate 1 Secret (median of 9)", seconds(smallRotation), seconds(rotation), ratio(rotation, smallRotation)},
		[]string{"the same, written directly", seconds(smallDirect), seconds(direct), ratio(direct, smallDirect)},
		[]string{"Secret Courier to direct", ratio(smallRotation, smallDirect), ratio(rotation, direct), ""})
	printTable("At 1,000 SIMULATED clusters",
		[]string{"idle for a minute", idle},
		[]string{"rotation with a fifth hung", fmt.Sprintf("%s, %s the healthy %s", seconds(withHung), ratio(withHung, healthy), seconds(healthy))},
		[]string{"cache and watch limit at 500", fmt.Sprintf("rotation in %s; %d dials for a cold start and 5 rotations", seconds(limitedRotation), dials)},
		[]string{"all clusters removed", fmt.Sprintf("%d connections; %d goroutines, from %d (%d on an empty hub)", open, left, busy, empty)})
}

// limit doubles the fleet, with every cluster watched, for as long as this process has the sockets to play it.
func (b *bench) limit() {
	for _, size := range []int{2000, 4000, 8000} {
		s := b.simulate(size, fmt.Sprint("--max-watched-clusters=", size))
		printTable(fmt.Sprint(size, " SIMULATED clusters, each with 20 Secrets of 4 KiB, and a real hub"),
			[]string{"cold start, until every copy is there", seconds(s.coldStart)},
			[]string{"clusters that timed out meanwhile", fmt.Sprint(strings.Count(s.controller.Log(), "Cannot use the cluster"))},
			[]string{"rotate 1 Secret (median of 5)", seconds(s.rotations(size))},
			[]string{"peak RSS", fmt.Sprint(peakMB(s.controller), " MB")})
		s.close()
	}
}
