VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PYTHON ?= python3
TOOLS := $(CURDIR)/.tools

# Any interpreter that has Salt will do: make test SALT_PYTHON=/opt/salt/bin/python
SALT_PYTHON ?= $(TOOLS)/salt/bin/python
export SALT_PYTHON
# So the tests share what the build has compiled.
export GOFLAGS += -trimpath
export PATH := $(PATH):$(TOOLS)/conda/bin:$(TOOLS)/lint/bin:$(TOOLS)/schemathesis/bin

# nfpm is built on its own, so that its many modules stay out of go.mod.
NFPM ?= $(TOOLS)/nfpm/nfpm
ARCHES ?= amd64 arm64
DIST ?= dist

.PHONY: build packages test test-long test-releases race lint reference demo bench salt clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/...

packages: $(NFPM)
	NFPM=$(NFPM) packaging/build '$(VERSION)' $(DIST) $(ARCHES)

$(TOOLS)/nfpm/nfpm:
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2

test: salt
	go test -timeout 20m ./...

# The tests with the build tag long start further masters, browsers and servers.
LONG_FILES = $(shell grep -rl --include='*_test.go' '^//go:build long' cmd contrib daemon saltbridge)
LONG_TESTS = $(shell grep -ho '^func Test[A-Za-z0-9_]*' $(LONG_FILES) | cut -c6- | paste -sd '|')
test-long: salt $(TOOLS)/schemathesis/installed
	go test -tags long -timeout 20m -run '^($(LONG_TESTS))$$' $(addprefix ./,$(sort $(dir $(LONG_FILES))))

# Older releases of Salt, and the Python of Salt 3008's own packages, which needs micromamba.
COMPARISONS = ./saltbridge/... ./daemon/api/git
REQUESTS = TheFastPath|EachPathGives|MinionDataCache|MinionsOfARealMaster|EveryMomentOfASwitch|TheDriversBehave|ReferencesOnEachPath
test-releases: $(TOOLS)/salt3006/installed $(TOOLS)/salt3007/installed $(TOOLS)/salt-py314/installed
	SALT_PYTHON=$(TOOLS)/salt3006/bin/python go test -timeout 15m $(COMPARISONS)
	SALT_PYTHON=$(TOOLS)/salt3006/bin/python go test -tags long -timeout 15m -run '$(REQUESTS)|NoWayOfRunningAJob|TasksAndRefresh' ./contrib/e2e
	SALT_PYTHON=$(TOOLS)/salt3007/bin/python go test -timeout 15m $(COMPARISONS)
	SALT_PYTHON=$(TOOLS)/salt3007/bin/python go test -tags long -timeout 15m -run '$(REQUESTS)' ./contrib/e2e
	SALT_PYTHON=$(TOOLS)/salt-py314/bin/python go test -timeout 15m $(COMPARISONS)

# -race also checks pointers, which ends the one test that has bbolt read random damage.
race: salt
	go test -race -timeout 15m -skip TestNoFlippedBitGivesAWrongValue ./daemon/... ./saltbridge/sls ./saltbridge/memo ./saltbridge/wire

# The linter's cache holds files' paths. Shared between checkouts, it reports the files of another.
lint: export GOLANGCI_LINT_CACHE = $(TOOLS)/golangci-cache
lint: $(TOOLS)/lint/installed
	golangci-lint run
	GOOS=darwin go build -o /dev/null ./cmd/pillarctl
	ruff check
	ruff format --check
	mypy

# Rewrites the pages of docs/reference that come from the commands' help and the config's comments.
reference:
	PILLARD_UPDATE=1 go test -count 1 -run ReferenceIsCurrent ./cmd/...

demo: build salt
	@$(SALT_PYTHON) contrib/demo/demo.py bin

# TREES names your own pillar roots, PLOT the picture to draw, and BENCH other benchmarks of contrib/bench.
BENCH ?= Master|Cold|Socket
BENCHTIME ?= 1s
PLOT ?= bin/bench.svg
bench: build salt
	PLOT='$(abspath $(PLOT))' TREES='$(abspath $(TREES))' go test ./contrib/bench -run '^$$' -bench '$(BENCH)' -benchtime $(BENCHTIME) -timeout 0

salt: $(if $(filter $(TOOLS)/salt/%,$(SALT_PYTHON)),$(TOOLS)/salt/installed)

# git_pillar needs GitPython or pygit2. One release gets the second, which Salt then prefers; it fails on pygit2 1.21.
install_salt = $(@D)/bin/python -m pip install --quiet 'salt==$(1).*' GitPython $(if $(filter 3007,$(1)),'pygit2==1.18.*') && touch $@

$(TOOLS)/salt/installed:
	$(PYTHON) -m venv $(@D)
	$(call install_salt,3008)

$(TOOLS)/salt300%/installed:
	$(PYTHON) -m venv $(@D)
	$(call install_salt,300$*)

$(TOOLS)/salt-py314/installed:
	micromamba create --quiet --yes --prefix $(@D) --channel conda-forge python=3.14 pip
	$(call install_salt,3008)

$(TOOLS)/schemathesis/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'schemathesis==4.*'
	touch $@

$(TOOLS)/lint/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'ruff==0.17.8' 'mypy==2.5.0'
	touch $@

clean:
	rm -rf bin dist $(TOOLS)
