# `make help` lists the targets and variables.

SHELL := bash
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
export PATH := $(CURDIR)/.cache/tools/bin:$(PATH)

## CLUSTER: local or kind. Default: local where it can run.
## CLUSTER_DIR: the state folder of cluster-up, cluster-load and cluster-down. Default: .cache/cluster.
## KIND_NODE_IMAGE: the node image for kind.
## IMAGE: the name that `make image` gives. Default: localhost/tailhold-operator:dev.
## PROFILE: the cargo profile of images. Default: release for `make image`, dev elsewhere.
IMAGE ?= localhost/tailhold-operator:dev
PROFILE ?= dev

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
BIN = $(TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))
cluster := e2e/cluster/cluster

.PHONY: help tools generate cluster-up cluster-down

help: ## List the targets and variables
	@sed -nE 's/^([a-z0-9-]+):.* ## (.*)/\1|\2/p' Makefile | awk -F'|' '{printf "  %-16s %s\n", $$1, $$2}'
	@echo
	@sed -nE 's/^## ([A-Z_]+): /\1|/p' Makefile | awk -F'|' '{printf "  %-16s %s\n", $$1, $$2}'

tools: ## Install helm, kubectl, Prometheus and the linters in .cache/tools/bin
	@scripts/install-tools base lint

generate: ## Rewrite crds/ and everything else that is generated from operator/api
	cargo run -p tailhold-api --bin generate

cluster-up: ## Start a cluster with Prometheus, and leave it running
	@$(cluster) up

cluster-down: ## End that cluster and remove its folder
	@$(cluster) down
