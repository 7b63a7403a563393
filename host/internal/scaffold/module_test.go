package scaffold

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheListOfModulesIsWhatTheSDKImports(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", sdkModule+"/sdk/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	imported := strings.Fields(string(output))
	slices.Sort(imported)
	imported = slices.Compact(imported)
	if !slices.Equal(imported, sdkNeeds) {
		t.Errorf("sdkNeeds must be %q", imported)
	}
}

func TestGoDocWorksInANewPlugin(t *testing.T) {
	checkout, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := Write(dir, "mine", checkout); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{sdkModule + "/sdk": "type Runtime interface", "needs.List": "type List struct"} {
		doc := exec.CommandContext(t.Context(), "go", "doc", name)
		doc.Dir = dir
		if output, err := doc.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("go doc %s: %v\n%s", name, err, output)
		}
	}
}
