PREFIX     ?= /usr/local
SYSCONFDIR ?= $(PREFIX)/etc

# A checkout that is not on the release's tag adds its commit's time and hash,
# so that dpkg takes a later build for an upgrade. A tarball has neither.
RELEASE := 0.1.0
COMMIT  := $(if $(wildcard .git),$(shell git tag --points-at HEAD | grep -qxF v$(RELEASE) || \
	TZ=UTC git log -1 --no-show-signature --format=+git%cd.%h --date=format-local:%Y%m%d%H%M%S))
VERSION ?= $(RELEASE)$(COMMIT)

# Every date in the package, so that two builds are the same. A tarball has the release's.
RELEASE_EPOCH     := 1798848000
SOURCE_DATE_EPOCH ?= $(if $(wildcard .git),$(shell git log -1 --no-show-signature --format=%ct),$(RELEASE_EPOCH))

# Debian and Go have the same names for amd64 and arm64.
ARCH     = $(or $(GOARCH),$(shell go env GOARCH))
DEB_WORK = dist/.$(ARCH)

OUT     := bin
GOBUILD  = CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-s -w -X kedge/cli.version=$(VERSION)'
SOURCES := go.mod go.sum main.go $(shell find cli config io mmap net store sysctl systemd -type f)

LINT_VERSION := v2.16.0
LINT         := .cache/golangci-lint-$(LINT_VERSION)/golangci-lint

# Go's test cache cannot see the binary change, and the suites mostly wait.
SUITE := go -C test test -count=1 -parallel 8 -vet=off
# The suites that drive the built binary and need only Go. The wire suites hold for Kafka too.
WIRE_SUITES := ./protocol ./groups ./transactions
GO_SUITES   := $(WIRE_SUITES) ./clients ./lifecycle ./operator ./host ./settings ./commands ./http ./security ./limits ./uplink ./failover ./cluster

.PHONY: all build run install deb debs test test-race test-console interop test-faults soak test-deb bench bench-wide lint clean
.DELETE_ON_ERROR:
.NOTPARALLEL:

all: build $(OUT)/share/kedge.1

# `build` always asks Go. The files are remade only when a source is newer, so
# that `make && sudo make install` works when root has no Go.
build $(OUT)/kedge: $(SOURCES)
	$(GOBUILD) -o $(OUT)/kedge .

# The binary describes itself. One for another machine cannot be run, so this machine's is built for the purpose.
$(OUT)/share/kedge.1: $(OUT)/kedge
	mkdir -p $(@D)
	GOARCH=$$(go env GOHOSTARCH) $(GOBUILD) -o $(@D)/native .
	for shell in bash zsh fish; do $(@D)/native completion $$shell >$(@D)/kedge.$$shell || exit; done
	$(@D)/native manual --date $(SOURCE_DATE_EPOCH) >$@
	rm $(@D)/native

run: build
	bin/kedge serve --listen 127.0.0.1:9092 --data-dir data --set http.listener=127.0.0.1:9644

install: $(OUT)/kedge $(OUT)/share/kedge.1
	packaging/install $(OUT) "$(DESTDIR)" "$(PREFIX)" "$(SYSCONFDIR)"

# GOARCH=arm64 makes that machine's package.
deb:
	rm -rf $(DEB_WORK)
	$(MAKE) --no-print-directory install OUT=$(DEB_WORK) DESTDIR=$(DEB_WORK)/root PREFIX=/usr SYSCONFDIR=/etc
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/build-deb $(DEB_WORK)/root '$(VERSION)' $(ARCH) 'dist/kedge_$(VERSION)_$(ARCH).deb'
	rm -rf $(DEB_WORK)

debs:
	GOARCH=amd64 $(MAKE) --no-print-directory deb
	GOARCH=arm64 $(MAKE) --no-print-directory deb

# Compiled as the binary is, the tests share its packages. Vetting is left to `lint`.
test: build
	CGO_ENABLED=0 go test -trimpath -vet=off ./...
	CGO_ENABLED=0 $(SUITE) -trimpath $(GO_SUITES) ./harness ./scale ./bench

# The detector's own memory would count against the program's, so the tests that weigh it are skipped.
test-race:
	go test -race -vet=off $$(go list ./... | grep -v /crashtest)
	go test -race -vet=off ./store/crashtest -crashes 150
	go build -race -o .cache/kedge-race .
	KEDGE_BIN="$(CURDIR)/.cache/kedge-race" $(SUITE) -race -skip 'KeepsWithinTheLimit|TakesLittleMemory' $(GO_SUITES)

# Needs chromium.
test-console: build
	$(SUITE) ./console

# Needs kcat, Java 25, Maven 3.10, Node.js 26, the Python of .python-version, and Debian's python3-venv and python3-confluent-kafka.
interop: build
	$(SUITE) -p 1 ./interop ./ecosystem ./differential ./recipes
	KEDGE_TEST_BROKER=kafka $(SUITE) -p 1 $(WIRE_SUITES) ./uplink

# Needs root, strace, iproute2, xfsprogs and e2fsprogs. CUTS is the power cuts in each case, and ROUNDS the cluster's faults.
test-faults: build
	$(SUITE) ./faults $(if $(CUTS)$(ROUNDS),-timeout 0) $(if $(CUTS),-cuts $(CUTS)) $(if $(ROUNDS),-rounds $(ROUNDS))

# Needs what test-faults does, which runs each of its faults once. The logs are left in .cache/soak.
SOAK ?= 30m
SEED ?= 1
soak: build
	rm -rf .cache/soak && mkdir -p .cache/soak
	$(SUITE) -timeout 0 -v -artifacts -outputdir "$(CURDIR)/.cache/soak" ./faults -run '^TestSoak$$' -soak $(SOAK) -seed $(SEED)

# Needs root, debootstrap, systemd-container, iproute2, e2fsprogs, xfsprogs, kcat, lintian, man-db and git.
test-deb:
	$(SUITE) -timeout 30m ./deb

bench: build
	go -C test run ./bench -chart "$(CURDIR)/docs/performance.svg"
	go -C test run ./bench -workloads cluster -runs 3 -warmup 80s -wide-warmup 12s

bench-wide: build
	go -C test run ./bench -workloads wide -modes durable -runs 3 -duration 500ms -warmup 20s

lint: $(LINT)
	go vet ./...
	go -C test vet ./...
	$(LINT) run
	cd test && ../$(LINT) run

$(LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# Leaves data/, and the downloads in .cache/.
clean:
	rm -rf bin dist .cache/kedge-race .cache/soak
