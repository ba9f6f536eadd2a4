package main

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

// large measures memory while one large Secret goes to a whole fleet, and after it.
func (b *bench) large() {
	const size, bytes = 1000, 220_000
	s := b.simulateWith(1, size)
	before := s.heapMB()
	var times []time.Duration
	for round := range 3 {
		value := make([]byte, bytes)
		must(rand.Read(value))
		times = append(times, s.seen.time(b.ctx, string(value), size, func() { s.courier(s.namespace)([]string{"large"}, string(value), round == 0) }))
		time.Sleep(3 * time.Second)
	}
	peak, after := peakMB(s.controller), s.heapMB()

	check(s.controller.Stop())
	s.controller = b.startCourier("--metrics-bind-address", s.metrics)
	s.rotate(size)
	time.Sleep(3 * time.Second)
	restarted := peakMB(s.controller)
	s.close()

	printTable("One Secret of 220 KB, beside one of 4 KiB, to 1,000 SIMULATED clusters",
		[]string{"delivery or rotation (median of 3)", seconds(median(times))},
		[]string{"peak RSS", fmt.Sprint(peak, " MB")},
		[]string{"peak RSS of a restart", fmt.Sprint(restarted, " MB")},
		[]string{"heap in use at rest, before and after", fmt.Sprintf("%.0f MB, %.0f MB", before, after)})
}

// bundle compares the memory that a public bundle takes in many namespaces with what a single certificate takes there.
func (b *bench) bundle() {
	const namespaces = 500
	var public strings.Builder
	for public.Len() < 200_000 {
		public.WriteString(newCA())
	}
	rows := [][]string{{"", "first delivery", "rotation of one CA", "peak RSS", "peak RSS of a restart"}}
	for _, others := range []string{newCA(), public.String()} {
		onNewHub(b.ctx, func(b *bench) {
			m := b.newManyNamespaces(namespaces)
			defer m.stop()
			t := tour{bench: b, timings: &timings{}, namespace: "fleet"}
			t.write("public", others, true, "allow-read=true")()
			t.write("root", newCA(), true, "allow-read=true")()
			t.change("a first delivery", "trust", t.write("trust", "", true,
				"clusters=c0", "namespaces=team-*", "from=public,root", "keys=token", "merge=token", "overlap=1h", "kind=ConfigMap"))
			t.change("a rotation", "trust", t.write("root", newCA(), false, "allow-read=true"))
			peak := peakMB(m.controller)

			check(m.controller.Stop())
			restarted := b.startCourier()
			t.change("a restart", "later", t.write("later", newValue(), true, "clusters=c0", "namespaces=team-0"))
			t.run("wait NS/trust --timeout " + patience.String())
			time.Sleep(3 * time.Second)
			rows = append(rows, []string{fmt.Sprint(len(others)/1000, " KB"), seconds(t.times[0]), seconds(t.times[1]), fmt.Sprint(peak, " MB"), fmt.Sprint(peakMB(restarted), " MB")})
		})
	}
	printTable("A merged bundle with an overlap, as ConfigMaps in 500 namespaces of one real API server (once each)", rows...)
}

func (s *simulation) heapMB() float64 {
	return must(rig.Scrape(s.ctx, s.metrics))["go_memstats_heap_alloc_bytes"] / 1e6
}
