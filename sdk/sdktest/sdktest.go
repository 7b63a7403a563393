// Package sdktest tests a plugin without its CLI. [Run] checks the contract with apx, as `apx plugin test` does.
// The other functions call a plugin's methods directly, with made-up requests and with saved output.
package sdktest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/internal/conformance"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Run starts a plugin as apx does, calls it over gRPC, and reports each check as a subtest.
// plugin is the path of an executable, or a main package to build, such as ".". The plugin's CLI is never run.
func Run(t *testing.T, plugin string) {
	t.Helper()
	path, err := filepath.Abs(plugin)
	if err != nil || !probe.Executable(path) {
		path = filepath.Join(t.TempDir(), "plugin")
		if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, plugin).CombinedOutput(); err != nil {
			t.Fatalf("go build %s: %v\n%s", plugin, err, output)
		}
	}
	for _, result := range conformance.Check(t.Context(), path, t.TempDir(), hclog.NewNullLogger()) {
		t.Run(result.Check, func(t *testing.T) {
			if result.Problem != "" {
				t.Error(result.Problem)
			}
		})
	}
}
