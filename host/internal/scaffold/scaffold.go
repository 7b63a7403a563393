// Package scaffold writes the module of a new plugin.
package scaffold

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

//go:embed template
var templates embed.FS

// templateNames has the template of each file that is not made from the SDK's own.
var templateNames = map[string]string{
	"main.go":          "main.go.txt",
	"main_test.go":     "main_test.go.txt",
	".gitignore":       "gitignore.txt",
	".goreleaser.yaml": "goreleaser.yaml.txt",
}

// Write creates dir with a plugin that builds against the checkout at sdkPath.
func Write(dir, id, sdkPath string) error {
	if !home.IsName(id) {
		return fault.Usage.Errorf("%q cannot be a plugin's id; it must be %s", id, home.NameRule)
	}
	if sdkPath == "" {
		return fault.Usage.Errorf("the SDK's module, %s, is not published, so go cannot fetch it; pass --sdk-path with the folder of an apx checkout", sdkModule)
	}
	content, err := moduleFiles(id, sdkPath)
	if err != nil {
		return err
	}
	for name, template := range templateNames {
		text, err := templates.ReadFile("template/" + template)
		if err != nil {
			return err
		}
		content[name] = strings.ReplaceAll(string(text), "PLUGIN_ID", id)
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Conflict.Errorf("%s exists already; name an empty folder with --dir", dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range content {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
