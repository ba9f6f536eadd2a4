package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/secret-courier/secret-courier/e2e/rig"
	"github.com/secret-courier/secret-courier/e2e/sim"
)

// shardCount is that of both installs.
const shardCount = 12

// shards compares three replicas with one. SHARDS_CLUSTERS sets another size of fleet.
func (b *bench) shards() {
	size := must(strconv.Atoi(cmp.Or(os.Getenv("SHARDS_CLUSTERS"), "3000")))
	alone := b.simulate(size)
	aloneRotation, alonePeak := alone.rotations(size), peakMB(alone.controller)
	alone.controller.Kill()
	alone.listener.Close()
	check(b.local.Close())

	onNewHub(b.ctx, func(b *bench) {
		s := &sharded{simulation: b.newSimulation(sourceCount, size)}
		defer s.listener.Close()
		s.startCold(func() {
			for range 3 {
				s.startReplica()
			}
		})
		s.awaitEvenShares()
		s.awaitRecords(sourceCount)
		rotation := s.rotations(size)
		var peaks, shares []string
		for _, replica := range s.replicas {
			peak := peakMB(replica)
			peaks, shares = append(peaks, fmt.Sprint(peak, " MB")), append(shares, fmt.Sprintf("%.1f%%", 100*float64(peak)/float64(alonePeak)))
		}
		printTable(fmt.Sprintf("%d SIMULATED clusters, each with 20 Secrets of 4 KiB, and a real hub", size),
			[]string{"", "one replica", fmt.Sprintf("three, with %d shards", shardCount)},
			[]string{"cold start, until every copy is there", seconds(alone.coldStart), seconds(s.coldStart)},
			[]string{"rotate 1 Secret (median of 5)", seconds(aloneRotation), seconds(rotation)},
			[]string{"peak RSS", fmt.Sprint(alonePeak, " MB"), strings.Join(peaks, ", ")},
			[]string{"the same, as a share of one replica's", "", strings.Join(shares, ", ")})
		printTable("A fourth replica is added", s.add()...)
		s.remove()
		printTable("kill -9 of the one of three that writes status, and a rotation at once", s.kill()...)
	})
}

// sharded is a simulation with several controllers.
type sharded struct {
	*simulation
	replicas []*rig.Process
}

func (s *sharded) startReplica() {
	s.replicas = append(s.replicas, s.startCourier(fmt.Sprint("--shards=", shardCount)))
}

var shardInLog = regexp.MustCompile(`"(Serving|Stopped serving) a shard" shard=(\d+)`)

// holders reads from the logs which replica serves each shard, and how many times any has begun to.
func (s *sharded) holders() (holders map[int]*rig.Process, terms int) {
	holders = map[int]*rig.Process{}
	for _, replica := range s.replicas {
		serves := map[int]*rig.Process{}
		for _, match := range shardInLog.FindAllStringSubmatch(replica.Log(), -1) {
			if shard := must(strconv.Atoi(match[2])); match[1] == "Serving" {
				serves[shard] = replica
				terms++
			} else {
				delete(serves, shard)
			}
		}
		maps.Copy(holders, serves)
	}
	return holders, terms
}

func (s *sharded) awaitEvenShares() {
	check(rig.Until(s.ctx, patience, func() error {
		time.Sleep(500 * time.Millisecond)
		holders, _ := s.holders()
		shares := map[*rig.Process]int{}
		for _, replica := range holders {
			shares[replica]++
		}
		if slices.ContainsFunc(s.replicas, func(replica *rig.Process) bool { return shares[replica] != shardCount/len(s.replicas) }) {
			return fmt.Errorf("the shares are %v", slices.Collect(maps.Values(shares)))
		}
		return nil
	}))
}

func (s *sharded) shardOf(cluster int) int {
	return int(xxhash.Sum64String(fmt.Sprint(s.namespace, "/c", cluster)) % shardCount)
}

func (s *sharded) add() [][]string {
	before, termsBefore := s.holders()
	writes, began := s.endpoints.Sum(sim.Writes), time.Now()
	s.startReplica()
	s.awaitEvenShares()
	took := time.Since(began)
	// Once a rotation has arrived, the new holder has planned for each of its clusters.
	s.rotate(len(s.addresses))
	time.Sleep(5 * time.Second)
	after, terms := s.holders()
	moved := 0
	for cluster := range s.addresses {
		if shard := s.shardOf(cluster); after[shard] != before[shard] {
			moved++
		}
	}
	return [][]string{
		{"until the shares are even", seconds(took)},
		{"hand-overs", fmt.Sprint(terms - termsBefore)},
		{"clusters that moved", fmt.Sprintf("%d (%d%%)", moved, 100*moved/len(s.addresses))},
		{"writes to clusters, beyond one rotation's", fmt.Sprint(s.endpoints.Sum(sim.Writes) - writes - len(s.addresses))},
	}
}

// remove stops the newest replica, and waits until the others have its clusters.
func (s *sharded) remove() {
	last := len(s.replicas) - 1
	check(s.replicas[last].Stop())
	s.replicas = s.replicas[:last]
	s.awaitEvenShares()
	s.rotations(len(s.addresses))
}

// kill polls the clusters, so its times are up to 20 ms too long.
func (s *sharded) kill() [][]string {
	victim := s.replicas[slices.IndexFunc(s.replicas, func(replica *rig.Process) bool {
		return strings.Count(replica.Log(), "Writing status and") > strings.Count(replica.Log(), "Stopped writing status and")
	})]
	holders, _ := s.holders()
	var own, others sim.Fleet
	for cluster, endpoint := range s.endpoints {
		if holders[s.shardOf(cluster)] == victim {
			own = append(own, endpoint)
		} else {
			others = append(others, endpoint)
		}
	}
	time.Sleep(3 * time.Second)
	value, began := newValue(), time.Now()
	victim.Kill()
	s.courier(s.namespace)([]string{"s-0"}, value, false)
	arrival := func(name string, clusters sim.Fleet) []string {
		name = fmt.Sprintf("until it is on %s %d clusters", name, len(clusters))
		check(rig.Until(s.ctx, patience, func() error {
			// Reading them all each time would take half a core from the replicas.
			for ; len(clusters) > 0; clusters = clusters[1:] {
				if clusters[0].Value(target, "s-0", "token") != value {
					return fmt.Errorf("up to %d clusters lack the value", len(clusters))
				}
			}
			return nil
		}))
		return []string{name, seconds(time.Since(began))}
	}
	return [][]string{arrival("the other replicas'", others), arrival("that replica's", own)}
}
