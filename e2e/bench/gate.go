package main

import (
	"fmt"
	"os"
	"time"
)

// gate times plan --status-only beside the full plan, for a change that takes one source off the whole fleet.
func (b *bench) gate() {
	const size = 1000
	s := b.simulate(size)
	defer s.close()
	s.awaitRecords(sourceCount)
	base, head := b.local.File("base.yaml"), b.local.File("head")
	check(os.WriteFile(base, fmt.Appendf(nil, "apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: s-0}\n", s.namespace), 0o600))
	check(os.Mkdir(head, 0o700))
	var fromStatus, full []time.Duration
	for range 3 {
		fromStatus = append(fromStatus, s.timeCommand("plan", "--strict", "-f", head, "--base", base, "--status-only"))
		full = append(full, s.timeCommand("plan", "--strict", "-f", head, "--base", base))
	}
	printTable("plan --strict for a deleted source, on 1,000 SIMULATED clusters (median of 3, in turns)",
		[]string{"--status-only", "the full plan"}, []string{seconds(median(fromStatus)), seconds(median(full))})
}
