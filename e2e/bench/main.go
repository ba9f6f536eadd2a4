// The benchmark measures the built binary, at its default settings, against
// writing the Secrets directly and against Cluster API's ClusterResourceSets.
// It reads /proc, and so needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

// bench is one part's fleet. A failure anywhere ends the run, by way of check.
type bench struct {
	ctx   context.Context
	local *rig.Local
	hub   *rig.Cluster
}

type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

var parts = map[string]func(*bench){
	"real": (*bench).real, "memory": (*bench).memory, "scale": (*bench).scale, "large": (*bench).large, "bundle": (*bench).bundle,
	"neighbours": (*bench).neighbours, "records": (*bench).records, "inputs": (*bench).inputs, "rollout": (*bench).rollout, "tokens": (*bench).tokensInWaves,
	"namespaces": (*bench).namespaces, "hub": (*bench).largeHub, "wide": (*bench).wide, "limit": (*bench).limit, "readers": (*bench).readers,
	"faults": (*bench).faults, "cpu": (*bench).cpu, "throttled": (*bench).throttled, "shards": (*bench).shards,
}

func main() {
	names := os.Args[1:]
	if len(names) == 0 {
		names = []string{"real", "memory", "scale", "cpu", "throttled", "faults", "large", "bundle", "neighbours", "records", "inputs", "rollout", "tokens", "readers", "shards", "namespaces", "hub", "wide"}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	fmt.Printf("%d cores, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	for _, name := range names {
		if err := run(ctx, name); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
			os.Exit(1)
		}
	}
}

func run(ctx context.Context, name string) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case abort:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	if parts[name] == nil {
		return fmt.Errorf("no such part; choose one of %s", strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
	}
	onNewHub(ctx, parts[name])
	return nil
}

// onNewHub ends the hub, and all that was started beside it, once measure returns.
func onNewHub(ctx context.Context, measure func(*bench)) {
	b := newBench(ctx)
	defer b.close()
	measure(b)
}

// newBench starts a hub. The caller must close it.
func newBench(ctx context.Context) *bench {
	b := &bench{ctx: ctx, local: must(rig.NewLocal(ctx))}
	if err := b.startHub(); err != nil {
		check(errors.Join(err, b.local.Close()))
	}
	return b
}

func (b *bench) startHub() (err error) {
	// The hub's audit log shows the controller's writes.
	b.local.Audited = true
	b.hub, err = b.local.NewCluster(b.ctx, "hub")
	b.local.Audited = false
	if err != nil {
		return err
	}
	return errors.Join(b.local.Install(b.ctx, b.hub), b.hub.InstallClusterCRD(b.ctx))
}

func (b *bench) close() { check(b.local.Close()) }

func (b *bench) startCourier(flags ...string) *rig.Process {
	return must(b.local.StartControllerAt(b.hub.Server.Address, flags...))
}
