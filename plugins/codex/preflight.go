package codex

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// On Linux, Codex runs each command below full in bubblewrap. Where that cannot start, every command fails with no event,
// and the turn still completes.

const sandboxCure = "install bubblewrap and let it make user namespaces (on Ubuntu with the AppArmor profile for bwrap in docs/sandbox.md, " +
	"in a container by its security options), or use --permission full"

// Preflight tries bubblewrap, which takes milliseconds. Only if that fails does it ask Codex, whose word counts.
func (Runtime) Preflight(ctx context.Context, c sdk.Context, r sdk.PreflightRequest) (*sdk.Failure, error) {
	bypassed := slices.Contains(r.ExtraArgs, "--dangerously-bypass-approvals-and-sandbox") || slices.Contains(r.ExtraArgs, "--yolo")
	if runtime.GOOS != "linux" || r.Permission == sdk.Full || bypassed || c.Sandboxed { // In apx's sandbox, nesting.sh decides.
		return nil, nil
	}
	if bwrap := findBubblewrap(c); bwrap != "" {
		if _, works := try(ctx, c, bwrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-net", "--ro-bind", "/", "/", "--dev", "/dev", "true"); works {
			return nil, nil
		}
	}
	output, works := try(ctx, c, c.Binary, "sandbox", "-c", `sandbox_mode="read-only"`, "--", "true")
	if works {
		return nil, nil
	}
	// Any other complaint is of a Codex with no such command, or of broken settings, which the run itself reports.
	for line := range strings.Lines(output) {
		if strings.Contains(line, "bwrap") || strings.Contains(line, "bubblewrap") {
			message := fmt.Sprintf("its own sandbox cannot start here, so it can run no command at read-only or edit (%s)", strings.TrimSpace(line))
			return &sdk.Failure{Kind: sdk.KindNotInstalled, Message: message, Hint: sandboxCure}, nil
		}
	}
	return nil, nil
}

// findBubblewrap returns the program that Codex would take: the one on PATH, or else the one in its npm package.
// It returns "" for one that the repository supplies.
func findBubblewrap(c sdk.Context) string {
	path, err := sdk.FindBinary(sdk.Context{Binary: "bwrap", Env: c.Env})
	if err != nil {
		installed := filepath.Join(settings.RealPath(c.Binary), "../..")
		const bundled = "codex-linux-*/vendor/*/codex-resources/bwrap"
		return cmp.Or(slices.Concat(sdk.FindFiles(installed, "node_modules/@openai/"+bundled), sdk.FindFiles(filepath.Dir(installed), bundled))...)
	}
	if _, inside := settings.Relative(settings.RepositoryFolders(c)[0], settings.RealPath(path)); inside {
		return ""
	}
	return path
}

// try runs a program as the CLI would be run, and returns what it printed.
func try(ctx context.Context, c sdk.Context, program string, args ...string) (output string, works bool) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = c.Dir
	cmd.WaitDelay = time.Second // A child may hold the pipe.
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	printed, err := cmd.CombinedOutput()
	return string(printed), err == nil
}

const nestingFile = "codex-nesting.sh"

//go:embed nesting.sh
var nestingScript []byte

// addNestingLauncher is for a run in apx's sandbox. Whether another can start in that one shows only from inside.
func addNestingLauncher(command *sdk.Command, c sdk.Context) {
	runoption.AddFile(command, nestingFile, nestingScript)
	command.Launcher = []string{"/bin/sh", filepath.Join(c.RunDir, nestingFile)}
}
