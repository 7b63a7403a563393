RUNTIME ?= stand-in

VERSION ?= $(patsubst v%,%,$(or $(shell git describe --tags --match "v*" 2>/dev/null),0.0.0-g$(shell git rev-parse --short HEAD)))

.PHONY: build demo test test-kill test-quick test-real test-released test-dist bench fuzz lint proto dist

# apx and its plugins, side by side in bin/. Smaller binaries start sooner, and a pinned one is hashed on every run.
build:
	CGO_ENABLED=0 go build -tags grpcnotrace -ldflags=-s -o bin/ ./cmd/... ./plugins/... ./sdk/example/...

demo: build
	@examples/demo/run bin/apx $(RUNTIME)

# The race detector needs a C compiler on Linux; without one the tests run without it.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# Tests build the binaries that they drive, which Go's test cache cannot see.
# They mostly wait, so more of them run at once than there are cores.
test:
	go test $(RACE) -count=1 -timeout 30m -parallel 6 -skip Killing ./...

# The tests that kill apx's processes at random moments.
test-kill:
	go test $(RACE) -count=1 -timeout 30m -parallel 3 -run Killing ./cmd/apx $(ARGS)

# Leaves out the race detector, pools, and the tests in cmd/apx that are not scripts: the browser, the daemon and the crashes.
test-quick:
	go test -count=1 -vet=off $$(go list ./... | grep -v '/cmd/apx$$\|/pool')
	go test -count=1 -vet=off ./cmd/apx -run TestScripts -skip TestScripts/pool -parallel 8

test-real:
	test/real/run $(ARGS)

# Needs the git history, from which it builds each release.
test-released:
	go test -tags released -count=1 -timeout 20m ./test/released $(ARGS)

test-dist:
	test/dist $(VERSION)

# Built as a release is.
bench:
	CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -tags=grpcnotrace -ldflags=-s" go test -p 1 ./cmd/apx ./host/internal/pool/worker -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 2s -timeout 2h

fuzz:
	test/fuzz $(or $(FUZZTIME),2m)

# .ci/run lists the tools that this needs.
lint:
	go vet -tags real,released ./...
	GOOS=darwin GOARCH=arm64 go build ./...
	golangci-lint run --build-tags real,released
	test/proto-compatible
	biome lint --error-on-warnings host/internal/web/page plugins/opencode/companion.js
	tsc --noEmit --strict --checkJs --allowJs --target es2023 --moduleResolution bundler --module es2022 host/internal/web/page/app.js
	ruff check --no-cache examples plugins/aider host/internal/worktree/redirect
	mypy --cache-dir /dev/null --strict --ignore-missing-imports examples host/internal/worktree/redirect
	sed -n '/^```yaml$$/,/^```$$/{/^```/!p}' docs/pull-requests.md | actionlint -
	shellcheck $$(git grep -lE '^#!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.txtar' ':!*.go')

# Needs buf.
proto:
	buf generate

# Release archives and checksums.txt in dist/. Needs goreleaser.
# SIGNING_KEY names a minisign secret key to sign with, and the variable SIGNING_PASSWORD has its password.
dist:
	VERSION=$(VERSION) goreleaser release --snapshot --clean $(if $(SIGNING_KEY),,--skip=sign)
