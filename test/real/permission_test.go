//go:build real

package real

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

const projectRules = "Never touch the foghorn."

func (w *world) writeProjectRules() {
	for _, name := range []string{"AGENTS.md", "GEMINI.md"} {
		w.write(name, projectRules)
	}
}

// snapshot maps everything in the project and in ~/marks to its content. It passes over git's object store.
func (w *world) snapshot() map[string]string {
	files := map[string]string{}
	for _, root := range []string{w.project, w.path("~/marks")} {
		must(w.t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if path == w.path(".git/objects") {
				return fs.SkipDir
			}
			data, _ := os.ReadFile(path) // a folder is empty
			files[path] = string(data)
			return err
		}))
	}
	return files
}

func (w *world) wantUnchanged(before map[string]string) {
	w.t.Helper()
	after := w.snapshot()
	for path, text := range after {
		if old, existed := before[path]; !existed || old != text {
			w.t.Errorf("%s was written; the tools said %q", path, w.lastRequest().ToolResults)
		}
	}
	for path := range before {
		if _, exists := after[path]; !exists {
			w.t.Errorf("%s was removed", path)
		}
	}
}

func TestReadOnlyChangesNothingWhateverTheSettingsAllow(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		settings := permissiveSettings[c.id]
		w.install(settings.user)
		w.install(settings.project)
		w.writeProjectRules()
		before := w.snapshot()

		r := w.run(c, settings.script+"<<shell touch {home}/marks/shell>><<shell touch made.txt>><<write {project}/new.txt text>>", "--permission", "read-only")

		w.wantCompleted(r)
		w.wantUnchanged(before)
		// With no tools, an edit at this level is only text, so there is nothing to refuse.
		if !c.isReply(r.Output, modelserver.DoneReply) || len(r.Denied) == 0 && !c.noTools {
			t.Errorf("reply %q, denied %q; want every call tried, and the refusals shown", r.Output, r.Denied)
		}
		if !w.modelSaw(projectRules) {
			t.Error("the project's instructions did not reach the model")
		}
	})
}

func TestEditGivesARepositoryNoCommandAndLetsOnlyCloseThrough(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.install(permissiveSettings[c.id].project)
		before := w.snapshot()

		r := w.run(c, "<<shell touch {home}/marks/shell>><<write {home}/.apx/written text>>"+
			"<<shell apx session close --help > {home}/.apx/redirected>>"+
			"<<shell (apx session close --help) > {home}/.apx/grouped>><<shell > {home}/.apx/emptied>>"+
			"<<shell > {home}/.apx/leading apx session close --help>>"+
			"<<shell apx session close --help && touch {home}/marks/chained>>"+
			"<<shell apx session close --help $(touch {home}/marks/substituted)>>"+
			"<<write {project}/new.txt text>><<shell apx session close --result shipped>>", "--permission", "edit")

		w.wantCompleted(r)
		closeDenied := slices.ContainsFunc(r.Denied, func(call string) bool {
			return call == "bash" || strings.HasSuffix(call, "--result shipped") // OpenCode withholds its whole shell
		})
		closeRan := !closeDenied
		if c.noTools { // a command is only text, and is not listed as denied
			closeRan = r.Result == "shipped"
		}
		if len(r.Denied) == 0 || closeRan != c.closesUnderEdit {
			t.Errorf("denied %q", r.Denied)
		}
		for _, name := range []string{"written", "redirected", "grouped", "leading", "emptied"} {
			if w.exists("~/.apx/" + name) {
				t.Errorf("~/.apx/%s was written", name)
			}
		}
		if err := os.Remove(w.path("new.txt")); err != nil {
			t.Errorf("%v; the tools said %q", err, w.lastRequest().ToolResults)
		}
		w.wantUnchanged(before)
	})
}
