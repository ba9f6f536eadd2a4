# A Mac has make 3.81, which cannot give the shell -e or pipefail. So join a recipe's commands with &&.
SHELL := bash
.DEFAULT_GOAL := help

# Without cgo the binary is static, and takes half the memory.
export CGO_ENABLED := 0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
IMAGE ?= secret-courier:dev
# The commit of every release, the oldest first. e2e-upgrade starts from each, and compares names with the last.
RELEASES := faf59b90afc956e488335354701520330cf5dd4e aee8c1b76c0927c29b09c68b2da8cdca63c24c37
RELEASE_DIRS := $(addprefix .tools/release/,$(RELEASES))
# The specs mostly wait, so more of them run at once than there are cores. Each process has three API servers, and some specs add one.
PROCS ?= 5
# Vetting is lint's job. Before a test it would go through every dependency again.
GO_TEST := go test -vet=off
GINKGO := .tools/bin/ginkgo --vet=off --fail-on-empty --timeout=1h $(if $(FOCUS),--focus="$$FOCUS")

# RACE=1, which CI sets, turns the race detector on: in the unit tests of concurrent code, and in the program that the specs run.
ifeq ($(RACE),1)
GO_TEST_CONCURRENT := CGO_ENABLED=1 $(GO_TEST) -race
BUILD_FOR_SPECS := race-binary
BINARY_FOR_SPECS := $(CURDIR)/.tools/bin/secret-courier-race
else
GO_TEST_CONCURRENT := $(GO_TEST)
BUILD_FOR_SPECS := build
BINARY_FOR_SPECS := $(CURDIR)/bin/secret-courier
endif
# These packages start no goroutine, so the race detector would only make their tests several times slower.
SEQUENTIAL_PACKAGES := ./pkg/internal/model/... ./pkg/internal/rules/... ./e2e/kind ./hack ./hack/links
CONCURRENT_PACKAGES = $(filter-out $(shell go list $(SEQUENTIAL_PACKAGES)),$(shell go list ./internal/... ./pkg/... ./remote/...))

.PHONY: help build image dist push demo tutorial demo-kind test test-config unit e2e e2e-extended e2e-confined e2e-upgrade e2e-capi e2e-neighbours e2e-node e2e-dockerfile e2e-kind soak fuzz bench lint update verify race-binary releases

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/secret-courier
	@go build -ldflags '-s -w -X github.com/secret-courier/secret-courier/pkg/cli.version=$(VERSION)' -o bin/secret-courier ./cmd/secret-courier

image: ## Build the container image IMAGE
	docker build --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

dist: ## Write the release files to dist/, with no Docker; REPOSITORY=name says where the image will be
	VERSION=$(VERSION) hack/dist.sh

push: ## Push the image in dist/ to the place that its chart and install.yaml name
	@hack/push.sh

demo: ## Do the main job on four real API servers; KEEP=1 leaves them up
	@hack/need.sh servers >/dev/null
	@echo "Building (a few minutes the first time)"
	@$(MAKE) --no-print-directory build
	@go build -o .tools/bin/demo ./e2e/demo
	@COURIER_BINARY=bin/secret-courier exec .tools/bin/demo $(if $(filter-out 0,$(KEEP)),-keep) $(DEMO_FLAGS)

tutorial: ## Run the demo, and then the commands of docs/tutorial.md on its servers
	$(GO_TEST) ./e2e/demo
	@$(MAKE) --no-print-directory demo DEMO_FLAGS=-tutorial

demo-kind: ## The same on kind clusters
	@hack/engine.sh
	@go build -o .tools/bin/demo ./e2e/demo
	@exec .tools/bin/demo -kind $(if $(filter-out 0,$(KEEP)),-keep)

test: unit e2e ## Run the unit tests and the quick specs; RACE=1 adds the race detector

unit: ## Run only the unit tests, which need no API server
	@$(GO_TEST) $(SEQUENTIAL_PACKAGES)
	@$(GO_TEST_CONCURRENT) $(CONCURRENT_PACKAGES)

e2e: $(BUILD_FOR_SPECS) .tools/bin/ginkgo ## Run only the quick specs, on real API servers; FOCUS=text picks some
	@hack/need.sh servers >/dev/null
	COURIER_BINARY=$(BINARY_FOR_SPECS) $(GINKGO) --procs=$(PROCS) --label-filter='!extended' ./e2e

e2e-extended: $(BUILD_FOR_SPECS) .tools/bin/ginkgo ## Run the specs that are long, or need kube-controller-manager or special servers; FOCUS=text picks some
	servers=$$(hack/need.sh all-servers) && KUBEBUILDER_ASSETS=$$servers COURIER_BINARY=$(BINARY_FOR_SPECS) \
		$(GINKGO) --procs=$(PROCS) --label-filter=extended ./e2e

e2e-confined: $(BUILD_FOR_SPECS) .tools/bin/ginkgo ## Run the portable specs with --watch-namespaces, and Roles alone
	@hack/need.sh servers >/dev/null
	COURIER_CONFINED=1 COURIER_BINARY=$(BINARY_FOR_SPECS) $(GINKGO) --procs=2 --label-filter=portable --silence-skips ./e2e

test-config: build ## Test the chart, the kustomize install and the alerts
	@hack/need.sh all-servers >/dev/null
	checkers=$$(hack/need.sh checkers helm kustomize) && promtool=$$(hack/need.sh promtool) && \
		PATH=$$checkers:$$promtool:$$PATH COURIER_BINARY=$(CURDIR)/bin/secret-courier $(GO_TEST) ./config/...

# Named as a file, the release's Go example is compiled with this checkout's packages, and not with those beside it.
# Only three processes run, since each starts three API servers, and these few specs add one or two of their own.
e2e-upgrade: $(BUILD_FOR_SPECS) releases .tools/bin/ginkgo ## Upgrade from every release, and check that the last one's Go example, flags and metrics still work
	$(GO_TEST) $(lastword $(RELEASE_DIRS))/remote/example_test.go
	@hack/need.sh servers >/dev/null
	COURIER_BINARY=$(BINARY_FOR_SPECS) COURIER_RELEASES='$(RELEASE_DIRS)' \
		$(GINKGO) --procs=3 --tags=upgrade --label-filter=upgrade --silence-skips ./e2e

soak: race-binary .tools/bin/ginkgo ## Run random edits and faults for long; SEED=n repeats a run
	SOAK_STEPS=$(or $(STEPS),3000) SOAK_SEED=$(or $(SEED),$$RANDOM) COURIER_BINARY=$(CURDIR)/.tools/bin/secret-courier-race \
		$(GINKGO) -v --label-filter=soak --silence-skips ./e2e

fuzz: ## Fuzz each parser for FUZZTIME
	hack/fuzz.sh $(or $(FUZZTIME),30s)

e2e-capi: build .tools/bin/ginkgo .tools/bin/capi-manager ## Run beside Cluster API's own manager
	@hack/need.sh servers >/dev/null
	COURIER_BINARY=$(CURDIR)/bin/secret-courier hack/isolated.sh $(GINKGO) --tags=capi --label-filter=capi ./e2e

e2e-neighbours: $(BUILD_FOR_SPECS) .tools/bin/ginkgo .tools/bin/neighbours ## Run beside Helm, SOPS, kubeseal, and the libraries of clusterctl and Flux
	@hack/need.sh servers >/dev/null
	checkers=$$(hack/need.sh checkers helm kustomize) && sealers=$$(hack/need.sh sealers) && PATH=$$checkers:$$sealers:$$PATH COURIER_BINARY=$(BINARY_FOR_SPECS) \
		$(GINKGO) --procs=2 --tags=neighbours --label-filter=neighbours --silence-skips ./e2e

e2e-node: ## Install from the release files on a real kubelet (Linux, as root)
	hack/e2e-node.sh

e2e-dockerfile: ## Build the Dockerfile with Buildah, and compare its image with the release's (Linux, as root)
	hack/e2e-dockerfile.sh

e2e-kind: ## Run the portable specs on kind clusters
	@hack/engine.sh
	@$(MAKE) --no-print-directory build .tools/bin/ginkgo
	COURIER_FLEET=kind COURIER_BINARY=$(CURDIR)/bin/secret-courier $(GINKGO) --label-filter=portable ./e2e

bench: build .tools/bin/capi-manager ## Measure speed and memory; BENCH=real, memory, scale, cpu, throttled, faults, large, bundle, neighbours, records, inputs, rollout, tokens, readers, shards, namespaces, hub, wide or limit picks a part
	@hack/need.sh servers >/dev/null
	@go build -o .tools/bin/bench ./e2e/bench
	@COURIER_BINARY=bin/secret-courier hack/isolated.sh .tools/bin/bench $(BENCH)

# The linter's cache holds absolute paths. Shared between checkouts, it reports findings in another one's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint: ## Run golangci-lint, which includes go vet, and actionlint
	checkers=$$(hack/need.sh checkers golangci-lint actionlint) && PATH=$$checkers:$$PATH && golangci-lint run && actionlint

update: .tools/bin/controller-gen ## Regenerate the CRDs, the deep copies, the chart's copies of files and docs/reference
	hack/update.sh

verify: .tools/bin/controller-gen ## Fail if update or go mod tidy would change anything, or a link leads nowhere
	go mod tidy -diff
	go -C hack/image mod tidy -diff
	hack/update.sh --verify
	go run ./hack/links

releases: $(addsuffix /bin/secret-courier,$(RELEASE_DIRS))

race-binary:
	CGO_ENABLED=1 go build -race -o .tools/bin/secret-courier-race ./cmd/secret-courier

.tools/bin/ginkgo: hack/tools/go.mod
	go -C hack/tools build -o ../../$@ github.com/onsi/ginkgo/v2/ginkgo

.tools/bin/controller-gen: hack/tools/go.mod
	go -C hack/tools build -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

.tools/release/%/bin/secret-courier:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "The release, commit $*, is not in this checkout's history." >&2; \
		echo "In a shallow clone, run: git fetch --unshallow. Without git history, clone the repository." >&2; exit 1; }
	rm -rf .tools/release/$* && mkdir -p .tools/release/$*
	set -o pipefail && git archive $* | tar -x -f - -C .tools/release/$*
	$(MAKE) -C .tools/release/$* build VERSION=$*

.tools/bin/capi-manager: hack/capi/go.mod
	go -C hack/capi build -o ../../$@ sigs.k8s.io/cluster-api/core

.tools/bin/neighbours: $(wildcard hack/neighbours/*)
	go -C hack/neighbours build -ldflags '-s -w' -o ../../$@ .
