package cursoragent

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// cursor-agent has no flag that keeps its edits inside the project, or that opens a folder for reading. So apx watches
// its calls, and stops and fails a run that has not kept to its level or could not read what its prompt names.

const boundsFile = "cursor-bounds.json"

// bounds are what Watch and ParseResult need to know of the request. The zero value allows everything.
type bounds struct {
	// Level is set if only cursor-agent enforces it.
	Level    sdk.Permission
	Dir      string
	Home     string
	Project  string
	ReadDirs []string
}

func addBounds(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	if r.Permission == sdk.Full {
		return nil
	}
	b := bounds{Dir: c.Dir, Home: c.Env["HOME"], Project: settings.RepositoryFolders(c)[0], ReadDirs: r.ReadDirs}
	if !c.Sandboxed {
		b.Level = r.Permission
	}
	encoded, err := json.Marshal(b)
	if err != nil {
		return fmt.Errorf("encode the run's bounds: %w", err)
	}
	runoption.AddFile(command, boundsFile, encoded)
	return nil
}

func readBounds(c sdk.Context) (b bounds) {
	_ = settings.ReadJSON(filepath.Join(c.RunDir, boundsFile), &b) // The plugin itself wrote it, if the run has any.
	return b
}

// judge returns the failure that a call which has ended stands for, or nil.
func (b bounds) judge(call sdk.ToolCall, result toolResult) *sdk.Failure {
	if call.File == "" || b.Dir == "" {
		return nil
	}
	path := b.locate(call.File)
	within := func(folder string) bool {
		_, inside := settings.Relative(folder, path)
		return inside
	}
	wrote := changesFiles(call.Name) && result.has("success")
	switch {
	case wrote && b.Level == sdk.ReadOnly, wrote && b.Level == sdk.Edit && !within(b.Project):
		return &sdk.Failure{
			Kind:    sdk.KindRuntime,
			Message: fmt.Sprintf("cursor-agent changed %s, which %s does not allow", path, b.Level),
			Hint:    "check that file, since apx cannot undo the change; --sandbox prevents such a write",
		}
	case !changesFiles(call.Name) && result.refused() && slices.ContainsFunc(b.ReadDirs, within):
		return &sdk.Failure{
			Kind:    sdk.KindRuntime,
			Message: fmt.Sprintf("cursor-agent was not allowed to read %s, which its prompt names", path),
			Hint:    "allow it with a Read rule in cli-config.json, or use another --runtime",
		}
	}
	return nil
}

// changesFiles goes by a part of the tool's name, since Cursor does not list its tools.
func changesFiles(tool string) bool {
	return slices.ContainsFunc([]string{"edit", "write", "delete", "replace", "patch"}, func(verb string) bool {
		return strings.Contains(strings.ToLower(tool), verb)
	})
}

// locate follows the links in as much of a path as exists.
func (b bounds) locate(file string) string {
	if rest, found := strings.CutPrefix(file, "~/"); found {
		file = filepath.Join(b.Home, rest)
	}
	folder, rest := absolute(b.Dir, file), ""
	for !settings.Exists(folder) && folder != filepath.Dir(folder) {
		folder, rest = filepath.Dir(folder), filepath.Join(filepath.Base(folder), rest)
	}
	return filepath.Join(settings.RealPath(folder), rest)
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
