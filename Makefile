RUNTIME ?= echo

.PHONY: build demo test test-real lint proto

# apx and its plugins, side by side in bin/.
build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/... ./plugins/... ./sdk/example/...

demo: build
	@examples/demo/run bin/apx $(RUNTIME)

# The race detector needs a C compiler on Linux; without one the tests run without it.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# Tests build the binaries that they drive, which Go's test cache cannot see.
test:
	go test $(RACE) -count=1 -timeout 40m ./...

test-real:
	test/real/run $(ARGS)

lint:
	go vet -tags real ./...
	GOOS=darwin GOARCH=arm64 go build ./...
	golangci-lint run --build-tags real

# Needs buf.
proto:
	buf generate
