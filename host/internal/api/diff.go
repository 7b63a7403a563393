package api

import (
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

const maxPatch = 512 << 10

func (c *call) changedFiles(r session.Record) (any, error) {
	return c.service.Review(c.Context(), r)
}

func (c *call) diff(r session.Record) (any, error) {
	change, err := c.service.Change(c.Context(), r)
	if err != nil {
		return nil, err
	}
	file := c.FormValue("file")
	if file != "" {
		if !filepath.IsLocal(file) || strings.ContainsRune(file, 0) {
			return nil, fault.Usage.Errorf("file must be a path within the repository, as the list of files has it")
		}
		change = change.Only(file)
	}
	changed, err := change.Lines(c.Context())
	if err != nil {
		return nil, err
	}
	if file != "" && len(changed) == 0 {
		return nil, fault.NotFound.Errorf("%s has not changed %q", r.Name(), file)
	}
	patch, err := change.PatchStart(c.Context(), maxPatch+1)
	if err != nil {
		return nil, err
	}
	text := c.service.RedactorFor(r)(wire.Clip(string(patch), maxPatch))
	return map[string]any{"files": changed, "state": change.State(), "patch": text, "truncated": len(patch) > maxPatch, "warnings": orEmpty(change.Notes)}, nil
}
