package codex

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// mountPoints are the folders that Codex's sandbox makes in the working folder for each command, to mount over them.
// They stay if it is killed meanwhile.
var mountPoints = []string{".git", ".codex", ".aws", ".agents"}

// absentFile lists those that were not there before the run.
const absentFile = "codex-absent-folders"

func noteMountPoints(command *sdk.Command, c sdk.Context) {
	absent := slices.DeleteFunc(slices.Clone(mountPoints), func(name string) bool { return settings.Exists(filepath.Join(c.Dir, name)) })
	runoption.AddFile(command, absentFile, []byte(strings.Join(absent, "\n")))
}

// goCache is the run's own build cache for Go, in the one folder outside the project that Codex's sandbox can write.
func goCache(c sdk.Context) string {
	run := sha256.Sum256([]byte(c.RunDir))
	return filepath.Join(cmp.Or(c.Env["TMPDIR"], "/tmp"), fmt.Sprintf("apx-go-cache-%x", run[:8]))
}

// removeLeftovers clears up after a Codex that has ended. What cannot be removed does not change the run's result.
func removeLeftovers(c sdk.Context) {
	if c.Sandboxed { // There the temporary folder and the working folder are thrown away.
		return
	}
	if runoption.WasUsed(c, sdk.OptionAllow) {
		_ = os.RemoveAll(goCache(c))
	}
	absent, _ := settings.Read(filepath.Join(c.RunDir, absentFile))
	for _, name := range mountPoints {
		path := filepath.Join(settings.RealPath(c.Dir), name)
		if slices.Contains(strings.Fields(string(absent)), name) && settings.Exists(path) && !isMountedOver(path) {
			_ = syscall.Rmdir(path) // It removes only an empty folder.
		}
	}
}

// isMountedOver tells whether another run's sandbox is using the folder. Removing it would lift that mount.
func isMountedOver(path string) bool {
	spelled := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(path)
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo") // The pattern is valid.
	return slices.ContainsFunc(tables, func(table string) bool {
		mounts, _ := os.ReadFile(table) // A process that has ended has none.
		return bytes.Contains(mounts, []byte(" "+spelled+" "))
	})
}
