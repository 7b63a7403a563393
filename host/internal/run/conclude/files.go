package conclude

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// SetFiles stores the files that the attempt has changed.
func (c Concluder) SetFiles(paths []string) {
	for i, path := range paths {
		paths[i] = c.Redact(path)
	}
	c.Record.SetFiles(paths)
}

// GuessFiles is for an attempt of which git cannot tell. It takes the files that its tools named, and that are newer than its start.
func (c Concluder) GuessFiles() {
	const clockSlack = 20 * time.Millisecond // file times come from a coarser clock
	r := c.Record
	if r.Commit != "" {
		r.AddWarnings(session.FilesGuessed)
	}
	seen := map[string]bool{"": true}
	var paths []string
	_ = eventlog.Read(context.Background(), c.dir(), func(event run.Event) { // what was read will do
		if seen[event.File] {
			return
		}
		seen[event.File] = true
		path := event.File
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.Cwd, path)
		}
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.ModTime().After(r.Started.Add(-clockSlack)) {
			paths = append(paths, strings.TrimPrefix(path, r.Cwd+"/"))
		}
	})
	slices.Sort(paths)
	c.SetFiles(slices.Compact(paths))
}
