# `make help` lists the targets and variables.

SHELL := bash
.DEFAULT_GOAL := help
.NOTPARALLEL:
export PATH := $(CURDIR)/.cache/tools/bin:$(PATH)

## CLUSTER: local or kind. Default: local where it can run.
## CLUSTER_DIR: the state folder of cluster-up, cluster-load and cluster-down. Default: .cache/cluster.
## KIND_NODE_IMAGE: the node image for kind.
## IMAGE: the name that `make image` gives. Default: the one that the chart asks for.
## PROFILE: the cargo profile of `make image`. Default: release.
## TESTS: runs only the end-to-end tests whose names contain this.
## TRACE: for bench-live, a file of request rates. START is the place in it. Default: 0s.
## DURATION: the length of bench-live (30m) or soak (45m). SEED seeds them. Default: 1.
## RESULTS: where those two and bench-admission write. Default: .cache/, the target and the time.
## SCENARIOS: the folder of scenarios that `make bench` runs.
## SECTIONS: runs only these parts of `make bench`: peers examples paper speed drift ablation variants blind main.
## PARTS: for bench-admission, some of profile,flood,reload,step. Default: all.
## SIZES: for bench-fleet, the numbers of guarantees. Default: 1,10,100,1000.
IMAGE ?= tailhold:$(shell sed -n 's/^appVersion: //p' charts/tailhold/Chart.yaml)
PROFILE ?= release

target := $(or $(CARGO_TARGET_DIR),target)
bin := $(target)/debug
cluster := e2e/cluster/cluster
shop := debug
shipped := debug
test_images = .cache/images/tailhold-operator.tar .cache/images/tailhold-shop-$(shop).tar
pack_test_images = \
	scripts/pack-image localhost/tailhold-operator:dev $(word 1,$(test_images)) $(target)/$(shipped)/tailhold-operator && \
	scripts/pack-image localhost/tailhold-shop:dev $(word 2,$(test_images)) $(target)/$(shop)/tailhold-shop
results = $(or $(RESULTS),.cache/$(1)/$(shell date +%F-%H%M%S))
live := $(bin)/bench-live --trace "$(TRACE)" --out "$(call results,bench-live)" \
	--cli $(target)/release/tailhold $(START:%=--start %) $(DURATION:%=--duration %) $(SEED:%=--seed %)
site_images := $(addprefix .cache/images/,apache.tar traefik.tar toolbox.tar)
# These also need Apache, Traefik and the command line as images.
with_site := demo test-e2e cluster-load bench-admission
in_cluster = IMAGES="$(test_images)" $(cluster) run
scripts = $(shell grep -rlE '^\#(!.*sh$$| shellcheck shell)' .ci scripts e2e/cluster e2e/run-tests)
predictor_benchmark := predictor/examples/benchmark
venv := .cache/venv

.PHONY: help tools demo test lint test-unit test-e2e generate image cluster-up cluster-load cluster-down \
	bench bench-predictor bench-live bench-admission bench-fleet soak programs release-shop test-programs lint-python site

help: ## List the targets and variables
	@sed -nE 's/^([a-z0-9-]+):.* ## (.*)/\1|\2/p' Makefile | awk -F'|' '{printf "  %-16s %s\n", $$1, $$2}'
	@echo
	@sed -nE 's/^## ([A-Z_]+): /\1|/p' Makefile | awk -F'|' '{printf "  %-16s %s\n", $$1, $$2}'

tools: ## Install helm, kubectl, Prometheus and the linters in .cache/tools/bin
	@scripts/install-tools base lint

demo: programs ## Start a cluster, install the chart, and hold a target through a rise and fall of load
	@$(pack_test_images)
	@$(in_cluster) $(bin)/demo

test: lint test-unit test-e2e ## Run every check and test

lint: tools test-programs lint-python ## Check format, clippy, scripts, workflows, licences, the chart, and that generated files are current
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck --external-sources $(scripts)
	actionlint
	cargo deny --locked check licenses sources
	helm lint --strict charts/tailhold --values charts/tailhold/ci/all-values.yaml
	promtool test rules charts/tailhold/tests/alerts.yaml
	$(bin)/generate --check

test-unit: tools ## Run the tests that need no cluster
	cargo test --locked --workspace --exclude tailhold-e2e

test-e2e: test-programs ## Run the end-to-end tests in a cluster of their own
	@$(pack_test_images)
	$(in_cluster) e2e/run-tests $(TESTS)

generate: ## Rewrite crds/ and everything else that is generated from operator/api
	cargo run -p tailhold-api --bin generate

image: ## Write the operator's image to .cache/image.tar, with no Docker or registry
	cargo build --locked --profile $(PROFILE) -p tailhold-operator
	scripts/pack-image $(IMAGE) .cache/image.tar $(target)/$(patsubst dev,debug,$(PROFILE))/tailhold-operator

cluster-up: ## Start a cluster with Prometheus, and leave it running
	@$(cluster) up

cluster-load: programs ## Put the operator's and the shop's images in that cluster
	@$(pack_test_images)
	@$(cluster) load $(test_images)

cluster-down: ## End that cluster and remove its folder
	@$(cluster) down

bench: ## Compare with tuned autoscalers in simulation, on the scenarios in SCENARIOS
	@cargo bench --locked -p tailhold-sim --bench suite -- "$(abspath $(or $(SCENARIOS),$(error set SCENARIOS to a folder, such as examples/scenarios)))" $(SECTIONS)

bench-predictor: $(venv)/installed ## Compare the predictor with the paper's recipe, M/M/c/K and scikit-learn
	cargo run --locked --release -p tailhold-predictor --example benchmark -- solve
	cargo run --locked --release -p tailhold-predictor --example benchmark -- accuracy $(venv)/bin/python

bench-live: programs release-shop ## Compare Tailhold with real HPAs on real pods; needs TRACE
	$(if $(TRACE),,$(error Set TRACE to a CSV file with the columns seconds and rps))
	@$(live) --dry-run
	@$(pack_test_images)
	@$(in_cluster) $(live)

bench-admission: programs release-shop $(venv)/installed ## Profile and overload a real Apache behind Traefik; takes 32 minutes
	cargo build --locked -p tailhold-predictor --example benchmark
	@$(pack_test_images)
	@$(in_cluster) $(bin)/bench-admission --out "$(call results,bench-admission)" $(PARTS:%=--parts %) \
		--compare $(bin)/examples/benchmark --python $(venv)/bin/python

bench-fleet: programs ## Measure the operator on up to 1,000 guarantees, beside 3,000 HPAs; takes 14 minutes
	@scripts/install-tools base sandbox node
	cargo build --locked --release -p tailhold-operator
	$(bin)/bench-fleet --operator $(target)/release/tailhold-operator $(SIZES:%=--sizes %)

soak: programs release-shop ## Hold a target through 45 minutes of seeded faults
	@$(pack_test_images)
	@$(in_cluster) $(bin)/soak --out "$(call results,soak)" $(DURATION:%=--duration %) $(SEED:%=--seed %)

programs:
	cargo build --locked -p tailhold-operator -p tailhold-shop -p tailhold-e2e -p tailhold
	$(if $(filter release,$(shipped)),cargo build --locked --release -p tailhold-operator -p tailhold)

# Unoptimised, several shops take most of two cores, and that wait would be measured as latency.
bench-live bench-admission soak: shop := release
bench-live bench-admission soak: shipped := release
release-shop:
	cargo build --locked --release -p tailhold-shop

# The whole workspace at once, so that every later step finds its dependencies built with the same features.
test-programs:
	cargo build --locked --workspace --all-targets

# scikit-learn ships no types.
lint-python: $(venv)/installed
	$(venv)/bin/mypy --strict --disable-error-code import-untyped --cache-dir .cache/mypy $(predictor_benchmark)/*.py

$(venv)/installed: $(predictor_benchmark)/requirements.txt
	python3 -m venv --clear $(venv)
	$(venv)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

$(with_site): site
$(with_site): test_images += $(site_images)
# Each target that needs it has built the programs by then.
site:
	@e2e/cluster/pack-site $(target)/$(shipped) .cache/images
