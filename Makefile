VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PYTHON ?= python3
TOOLS := $(CURDIR)/.tools

# Any interpreter that has Salt will do: make test SALT_PYTHON=/opt/salt/bin/python
SALT_PYTHON ?= $(TOOLS)/salt/bin/python
SALT_VERSION ?= 3008.*
export SALT_PYTHON
export PATH := $(PATH):$(TOOLS)/conda/bin:$(TOOLS)/lint/bin

# nfpm is built on its own, so that its many modules stay out of go.mod.
NFPM ?= $(TOOLS)/nfpm/nfpm
ARCHES ?= amd64 arm64
DIST ?= dist

.PHONY: build packages test race lint demo bench salt clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/...

packages: $(NFPM)
	NFPM=$(NFPM) packaging/build '$(VERSION)' $(DIST) $(ARCHES)

$(TOOLS)/nfpm/nfpm:
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2

test: salt
	go test -timeout 12m ./...

race: salt
	go test -race -timeout 15m ./daemon/... ./saltbridge/sls ./saltbridge/memo ./saltbridge/wire

lint: $(TOOLS)/lint/installed
	golangci-lint run
	ruff check
	ruff format --check
	mypy

demo: build salt
	@$(SALT_PYTHON) contrib/demo/demo.py bin

# TREES names your own pillar roots, PLOT the picture to draw, and BENCH other benchmarks of contrib/bench.
BENCH ?= Master|Cold|Socket
BENCHTIME ?= 1s
PLOT ?= bin/bench.svg
bench: build salt
	PLOT='$(abspath $(PLOT))' TREES='$(abspath $(TREES))' go test ./contrib/bench -run '^$$' -bench '$(BENCH)' -benchtime $(BENCHTIME) -timeout 0

salt: $(if $(filter $(TOOLS)/salt/%,$(SALT_PYTHON)),$(TOOLS)/salt/installed)

$(TOOLS)/salt/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'salt==$(SALT_VERSION)'
	touch $@

$(TOOLS)/lint/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'ruff==0.17.8' 'mypy==2.5.0'
	touch $@

clean:
	rm -rf bin dist $(TOOLS)
