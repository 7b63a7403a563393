package plugins

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/apx-runtimes/apx/"

// families has the helpers that are for one family of CLIs, each with the plugins that may import it.
var families = map[string][]string{
	"plugins/internal/claudefamily":   {"claude-code", "cursor-agent", "qwen-code"},
	"plugins/internal/geminifamily":   {"gemini-cli", "qwen-code"},
	"plugins/internal/opencodefamily": {"opencode", "acp"},
}

// A stranger's plugin can do all that a bundled one can, with the same helpers. That holds for its tests too.
func TestAPluginImportsOnlyTheSDKAndItsFamilysHelpers(t *testing.T) {
	// The test cache sees only what this process reads, so it would miss a change that only `go list` saw.
	if err := filepath.WalkDir(".", func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
		t.Fatal(err)
	}
	const format = `{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./...").Output()
	if err != nil || !strings.Contains(string(output), module+"sdk") {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		from := strings.TrimPrefix(fields[0], module)
		for _, imported := range fields[1:] {
			if to, ours := strings.CutPrefix(imported, module); ours && !mayImport(from, to) {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
}

func mayImport(from, to string) bool {
	plugin, _, _ := strings.Cut(strings.TrimPrefix(from, "plugins/"), "/")
	under := func(folder string) bool { return strings.HasPrefix(to+"/", folder+"/") }
	return under("sdk") || plugin != "internal" && under("plugins/"+plugin) || slices.Contains(families[to], plugin)
}
