package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/secret-courier/secret-courier/e2e/sim"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const (
	// With the rest, these are four waves.
	waves     = "1; 10%; 40%"
	waveCount = 4
	staged    = "staged"
	// aftermath outlasts every delay with which the controller writes a status or a record.
	aftermath = 30 * time.Second
)

// rolloutCost is what was measured on one fleet.
type rolloutCost struct {
	plain, rollout time.Duration
	// These describe writes.
	complete, takenBack, stopped string
}

// rollout compares a source that has waves with one that has none, and counts its writes on two sizes of fleet.
func (b *bench) rollout() {
	small, large := b.rolloutOn(100), b.rolloutOn(1000)
	printTable("A rollout in four waves with no soak, on SIMULATED clusters with 20 other Secrets (median of 9, in turns)",
		[]string{"", "100 clusters", "1,000 clusters"},
		[]string{"a plain rotation", seconds(small.plain), seconds(large.plain)},
		[]string{"a rollout, until the last cluster has the value", seconds(small.rollout), seconds(large.rollout)},
		[]string{"to four plain rotations", ratio(small.rollout, waveCount*small.plain), ratio(large.rollout, waveCount*large.plain)})
	printTable("The controller's writes, with those of the half minute afterwards",
		[]string{"a rollout", "100", small.complete},
		[]string{"", "1,000", large.complete},
		[]string{"rollback, once that is complete", "100", small.takenBack},
		[]string{"", "1,000", large.takenBack},
		[]string{"the next, with rollback in its first wave", "100", small.stopped},
		[]string{"", "1,000", large.stopped})
}

func (b *bench) rolloutOn(size int) (cost rolloutCost) {
	s := b.simulate(size)
	defer s.close()
	s.deliver(&s.seen, s.inWaves("auto"), []string{staged}, size, true)
	s.awaitRecords(sourceCount + 1)

	var rotations, rollouts []time.Duration
	for range 9 {
		rotations = append(rotations, s.rotate(size))
		rollouts = append(rollouts, s.rollOut())
	}
	cost.plain, cost.rollout = median(rotations), median(rollouts)

	time.Sleep(aftermath)
	stable := s.endpoints[0].Value(target, staged, "token")
	rollBack := func(clusters int) {
		s.seen.time(s.ctx, stable, clusters, func() { s.timeCommand("rollback", s.namespace+"/"+staged) })
	}
	cost.complete = s.describeWrites(func() { s.rollOut() })
	cost.takenBack = s.describeWrites(func() { rollBack(size) })
	cost.stopped = s.describeWrites(func() {
		s.deliver(&s.seen, s.inWaves("manual"), []string{staged}, 1, false)
		// The other clusters wait for long enough that their records could say so.
		time.Sleep(aftermath)
		rollBack(1)
	})
	return cost
}

// inWaves writes sources that have a rollout.
func (s *simulation) inWaves(promotion string) writer {
	return func(names []string, value string, fresh bool) {
		for _, name := range names {
			secret := newSecret(s.namespace, name, value)
			secret.Annotations = map[string]string{
				api.AnnotationClusterSelector: "*", api.AnnotationNamespaces: target,
				api.AnnotationRollout: waves, api.AnnotationRolloutSoak: "0s", api.AnnotationRolloutPromotion: promotion,
			}
			s.put(secret, fresh)
		}
	}
}

// rollOut returns once the rollout is complete. The time is until the last cluster has the value.
func (s *simulation) rollOut() time.Duration {
	took := s.deliver(&s.seen, s.inWaves("auto"), []string{staged}, len(s.addresses), false)
	s.timeCommand("wait", s.namespace+"/"+staged, "--timeout", patience.String())
	return took
}

// describeWrites counts the controller's writes that come of something: on the hub by resource, and on the clusters.
func (s *simulation) describeWrites(during func()) string {
	began, before := time.Now(), s.endpoints.Sum(sim.Writes)
	during()
	time.Sleep(aftermath)
	writes, counts := s.hubWritesSince(began), map[string]int{}
	for _, write := range writes {
		counts[write.About.Resource]++
	}
	var each []string
	for _, resource := range slices.Sorted(maps.Keys(counts)) {
		each = append(each, fmt.Sprint(counts[resource], " ", resource))
	}
	return fmt.Sprintf("%d on the hub (%s); %d on clusters", len(writes), strings.Join(each, ", "), s.endpoints.Sum(sim.Writes)-before)
}
