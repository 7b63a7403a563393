package conformance

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

// asksForLittle catches the needs that would leave no sandbox to speak of.
func (s *subject) asksForLittle() error {
	if !s.Info.Needs {
		return nil
	}
	needs, err := s.SandboxNeeds(s.ctx, s.setting, sdk.NeedsRequest{})
	if err != nil {
		return err
	}
	home := s.setting.Env["HOME"]
	for _, path := range slices.Concat(needs.Read, needs.Copy, needs.WriteDirs, needs.WriteFiles, needs.Scratch, slices.Collect(maps.Keys(needs.Seeds))) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the path %q must be absolute; take the home from the context's environment", path)
		}
		if paths.Inside(path, home) {
			return fmt.Errorf("it asks for %s, which has the whole home; name the CLI's own files and folders", path)
		}
	}
	for _, entry := range slices.Concat(needs.Variables, needs.Hosts) {
		if strings.Trim(entry, "*.") == "" {
			return fmt.Errorf("%q would be every variable or every host; name the CLI's own", entry)
		}
	}
	return nil
}

// declaresKeys sets the CLI up as its plugin does for a scripted model, and wants that model's key among the needs.
func (s *subject) declaresKeys() error {
	if !s.Info.Keys || !s.Info.Redirect {
		return nil
	}
	const url = "http://127.0.0.1:9"
	home := s.setting.Env["HOME"]
	redirection, err := s.Redirect(s.ctx, s.setting, sdk.ScriptedModel{URL: url, Home: home, File: "file", Text: "text"})
	if err != nil {
		return err
	}
	maps.Copy(s.setting.Env, redirection.Env)
	for name, content := range redirection.Files {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	needs, err := s.SandboxNeeds(s.ctx, s.setting, sdk.NeedsRequest{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(needs.Keys, func(key sdk.Key) bool { return key.Value == scripted.Key && strings.HasPrefix(key.URL, url) }) {
		return fmt.Errorf("set up as Redirect says, with the key %s, it lists no such key with a URL that starts with the model's", scripted.Key)
	}
	for _, login := range needs.Logins {
		if login.File != "" && !slices.Contains(slices.Concat(needs.Copy, needs.WriteFiles), login.File) {
			return fmt.Errorf("the file of a login, %s, must be among the files to copy or to write", login.File)
		}
	}
	return nil
}
