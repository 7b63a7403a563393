package conformance

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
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
