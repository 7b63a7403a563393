// Package scaffold writes the module of a new plugin.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const sdkModule = "github.com/apx-runtimes/apx"

//go:embed template
var templates embed.FS

// Write creates dir with a plugin that builds against the checkout at sdkPath.
func Write(dir, id, sdkPath string) error {
	if !home.IsName(id) {
		return fault.Usage.Errorf("%q cannot be a plugin's id; it must be %s", id, home.NameRule)
	}
	if sdkPath == "" {
		return fault.Usage.Errorf("the SDK's module, %s, is not published, so go cannot fetch it; pass --sdk-path with the folder of an apx checkout", sdkModule)
	}
	sdkMod, modErr := os.ReadFile(filepath.Join(sdkPath, "go.mod"))
	sums, sumErr := os.ReadFile(filepath.Join(sdkPath, "go.sum"))
	requirements, isSDK := strings.CutPrefix(strings.ReplaceAll(string(sdkMod), "\r\n", "\n"), "module "+sdkModule+"\n")
	if modErr != nil || sumErr != nil || !isSDK {
		return fault.Usage.Errorf("%s is not a checkout of apx; --sdk-path needs the folder with its go.mod", sdkPath)
	}
	// Starting from the SDK's own requirements and sums lets the module build before a `go mod tidy`.
	content := map[string]string{
		"go.mod":     fmt.Sprintf("module example.com/apx-runtime-%s\n%s\nrequire %s v0.0.0\n\nreplace %[3]s => %q\n", id, requirements, sdkModule, sdkPath),
		"go.sum":     string(sums),
		".gitignore": "/apx-runtime-" + id + "\n",
	}
	for _, name := range []string{"main.go", "main_test.go"} {
		text, _ := templates.ReadFile("template/" + name + ".txt")
		content[name] = strings.ReplaceAll(string(text), "PLUGIN_ID", id)
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Conflict.Errorf("%s exists already; name an empty folder with --dir", dir)
	}
	err := os.MkdirAll(dir, 0o755)
	for name, text := range content {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}
