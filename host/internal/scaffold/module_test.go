package scaffold

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheListOfModulesIsWhatTheSDKImports(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", sdkModule+"/sdk", sdkModule+"/sdk/sdktest").Output()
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
