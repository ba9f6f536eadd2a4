package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// largeHub times a first start and the commands on a hub whose clusters each have a source of their own.
func (b *bench) largeHub() {
	rows := map[int][][]string{}
	sizes := []int{200, 2000}
	for _, size := range sizes {
		onNewHub(b.ctx, func(b *bench) { rows[size] = b.measureHub(size) })
	}
	table := [][]string{{"", "200", "2,000", "at 2,000"}}
	for i, row := range rows[sizes[1]] {
		table = append(table, []string{row[0], rows[sizes[0]][i][1], row[1], row[2]})
	}
	printTable("A hub with so many SIMULATED clusters, and a source for each (commands: median of 5, in turns)", table...)
}

// sourceFor returns a source for one cluster of a simulation.
func (s *simulation) sourceFor(cluster int, value string) *corev1.Secret {
	secret := newSecret(s.namespace, fmt.Sprint("own-", cluster), value)
	secret.APIVersion, secret.Kind = "v1", "Secret"
	secret.Annotations = map[string]string{api.AnnotationClusters: fmt.Sprint("c", cluster), api.AnnotationNamespaces: target}
	return secret
}

func (b *bench) measureHub(size int) [][]string {
	s := b.newSimulation(0, size)
	defer s.listener.Close()
	inParallel(size, func(i int) error { return b.hub.Create(b.ctx, s.sourceFor(i, s.first)) })
	recorded, began := s.whenRecorded(size), time.Now()
	copies := s.seen.time(b.ctx, s.first, size, func() { s.controller = b.startCourier() })
	records := (<-recorded).Sub(began)
	s.awaitRecords(1)
	s.timeCommand("wait", s.namespace+fmt.Sprint("/own-", size-1), "--timeout", patience.String())

	manifest := b.local.File("source.json")
	check(os.WriteFile(manifest, must(json.Marshal(s.sourceFor(7, newValue()))), 0o600))
	commands := [][]string{
		{"plan", "-f", manifest}, {"plan", "--status-only", "-f", manifest}, {"status", "--cluster", "c7"}, {"status", "-A"}, {"clusters", "-A"},
		{"status", s.namespace + "/own-7", "--all-targets"}, {"wait", s.namespace + "/own-7"}, {"wait", s.namespace + "/own-7", "--target", "c7/" + target},
		{"status", s.namespace + "/own-7", "--readers"},
	}
	kubectl, times := []time.Duration{}, make([][]time.Duration, len(commands))
	for range 5 {
		began := time.Now()
		must(b.hub.Kubectl(b.ctx, nil, "get", "secretdeliveries", "-A"))
		kubectl = append(kubectl, time.Since(began))
		for i, args := range commands {
			times[i] = append(times[i], b.timeCommand(args...))
		}
	}
	rows := [][]string{
		{"a first start, until every copy is there", seconds(copies), ""},
		{"until every ClusterDelivery is written", seconds(records), ratio(records, copies) + " the copies"},
		{"kubectl get secretdeliveries -A", seconds(median(kubectl)), ""},
	}
	short := strings.NewReplacer(manifest, "FILE", s.namespace+"/", "")
	for i, args := range commands {
		rows = append(rows, []string{short.Replace(strings.Join(args, " ")), seconds(median(times[i])), ratio(median(times[i]), median(kubectl)) + " kubectl"})
	}
	return rows
}

// whenRecorded sends the time at which so many clusters first have a record with a delivered target.
func (s *simulation) whenRecorded(size int) <-chan time.Time {
	stream, done := must(s.hub.WatchIn(s.ctx, s.namespace, &api.ClusterDeliveryList{})), make(chan time.Time, 1)
	go func() {
		defer stream.Stop()
		ready := map[string]bool{}
		for event := range stream.ResultChan() {
			if record, ok := event.Object.(*api.ClusterDelivery); ok && record.Status.ReadyTargets > 0 {
				if ready[record.Name] = true; len(ready) == size {
					done <- time.Now()
					return
				}
			}
		}
	}()
	return done
}
