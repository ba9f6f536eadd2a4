package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// figures are what is measured at one size of fleet.
type figures struct {
	coldStart, rotation, direct, cpu time.Duration
	// besideWatching is a rotation in turns with directWatching.
	besideWatching, directWatching time.Duration
	peak, restartPeak, unreachable int
}

// measureFleet leaves the clusters on the hub. The direct writer takes two more open files for each.
func (b *bench) measureFleet(size int, withDirect bool) (f figures) {
	s := b.simulate(size)
	defer s.listener.Close()
	f.coldStart, f.cpu = s.coldStart, s.cpuOfRotation()
	if withDirect {
		f.rotation, f.direct = s.againstDirect(nil)
		f.besideWatching, f.directWatching = s.againstDirect(stampLike(s.seen.lastCopy.Load()))
	} else {
		f.rotation = s.rotations(size)
	}
	f.peak, f.unreachable = peakMB(s.controller), s.everUnreachable()
	s.restart()
	s.rotations(size)
	f.restartPeak = peakMB(s.controller)
	f.unreachable += s.everUnreachable()
	check(s.controller.Stop())
	return f
}

var clusterInLog = regexp.MustCompile(`fleet-\d+/c\d+`)

// everUnreachable counts the clusters that the controller has called so. It logs each new reason of a cluster or a write.
func (s *simulation) everUnreachable() int {
	clusters := map[string]bool{}
	for line := range strings.Lines(s.controller.Log()) {
		if strings.Contains(line, "ClusterUnreachable") {
			clusters[clusterInLog.FindString(line)] = true
		}
	}
	delete(clusters, "")
	return len(clusters)
}

func (b *bench) scale() {
	small := b.measureFleet(1000, true)
	check(b.local.Close())
	var large figures
	onNewHub(b.ctx, func(b *bench) { large = b.measureFleet(5000, true) })

	times := func(name string, small, large time.Duration) []string {
		return []string{name, seconds(small), seconds(large), ratio(large, small)}
	}
	sizes := func(name string, small, large int) []string {
		return []string{name, fmt.Sprint(small, " MB"), fmt.Sprint(large, " MB"), ratio(large, small)}
	}
	printTable("SIMULATED clusters, each with 20 Secrets of 4 KiB, and a real hub",
		[]string{"", "1,000 clusters", "5,000 clusters", "growth"},
		times("cold start, until every copy is there", small.coldStart, large.coldStart),
		sizes("peak RSS", small.peak, large.peak),
		sizes("peak RSS of a restart and 5 rotations", small.restartPeak, large.restartPeak),
		times("CPU for a rotation (mean of 9)", small.cpu, large.cpu),
		times("rotate 1 Secret (median of 9)", small.rotation, large.rotation),
		times("the same, written directly", small.direct, large.direct),
		times("the same, directly with a stamp and a watch", small.directWatching, large.directWatching),
		[]string{"Secret Courier to direct", ratio(small.rotation, small.direct), ratio(large.rotation, large.direct), ""},
		[]string{"to direct with a stamp and a watch, in later turns", ratio(small.besideWatching, small.directWatching), ratio(large.besideWatching, large.directWatching), ""},
		[]string{"clusters ever reported unreachable", fmt.Sprint(small.unreachable), fmt.Sprint(large.unreachable), ""})
}

// limit is the largest fleet that this process has the open files to play.
func (b *bench) limit() {
	f := b.measureFleet(10_000, false)
	printTable("10,000 SIMULATED clusters, each with 20 Secrets of 4 KiB, and a real hub",
		[]string{"cold start, until every copy is there", seconds(f.coldStart)},
		[]string{"peak RSS", fmt.Sprint(f.peak, " MB")},
		[]string{"peak RSS of a restart and 5 rotations", fmt.Sprint(f.restartPeak, " MB")},
		[]string{"CPU for a rotation (mean of 9)", seconds(f.cpu)},
		[]string{"rotate 1 Secret (median of 5)", seconds(f.rotation)},
		[]string{"clusters ever reported unreachable", fmt.Sprint(f.unreachable)})
}

// cpu compares the binary with the one that BASELINE_BINARY names, if any.
func (b *bench) cpu() {
	measure := func(b *bench) (time.Duration, int) {
		s := b.simulate(1000)
		defer s.listener.Close()
		defer s.controller.Kill()
		return s.cpuOfRotation(), peakMB(s.controller)
	}
	cpu, peak := measure(b)
	rows := [][]string{{"", "CPU for a rotation (mean of 9)", "peak RSS"}, {"this build", seconds(cpu), fmt.Sprint(peak, " MB")}}
	if baseline := os.Getenv("BASELINE_BINARY"); baseline != "" {
		check(b.local.Close())
		onNewHub(b.ctx, func(b *bench) {
			b.local.Binary = must(filepath.Abs(baseline))
			otherCPU, otherPeak := measure(b)
			rows = append(rows,
				[]string{"the baseline", seconds(otherCPU), fmt.Sprint(otherPeak, " MB")}, []string{"ratio", ratio(cpu, otherCPU), ratio(peak, otherPeak)})
		})
	}
	printTable("1,000 SIMULATED clusters, each with 20 Secrets of 4 KiB, and a real hub", rows...)
}
