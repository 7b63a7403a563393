package conclude

// The paths that an attempt's tool calls name, in which apx looks for writes that a worktree's change cannot have.

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// mostNamed is past what any one turn names.
const mostNamed = 20_000

// SaveChange saves the change of a worktree in which the attempt's CLI has ended. It returns the files that the attempt has changed,
// and what the user should know of any other that it wrote.
func (c Concluder) SaveChange(ctx context.Context, w *worktree.Worktree) (changed, remarks []string, err error) {
	named := map[string]bool{}
	cwd, roots := w.RunDir(), []string{w.Checkout().Dir, w.Path()}
	_ = eventlog.Read(ctx, c.dir(), func(event run.Event) { // What was read will do.
		if event.Type != sdk.EventTool || len(named) > mostNamed || w.Direct != nil { // All that is written in a direct copy arrives.
			return
		}
		for _, path := range append(wordsOf(event.Text, roots), event.File) {
			if name, isInCheckout := paths.Relative(roots[0], path); isInCheckout && c.Record.Sandbox { // which has the copy there
				named[filepath.Join(w.Path(), name)] = true
			} else if path = home.Expand(path); filepath.IsAbs(path) {
				named[filepath.Clean(path)] = true
			} else if path != "" {
				named[filepath.Join(cwd, path)] = true
			}
		}
	})
	return w.EndTurn(ctx, slices.Sorted(maps.Keys(named)), c.Record.Started)
}

// wordsOf splits a command wherever a shell might. The name of one of the folders stays whole, whatever it holds.
func wordsOf(command string, folders []string) []string {
	var hiding, showing []string
	for i, folder := range folders {
		mark := string(rune(0xE000 + i)) // Unicode leaves these to private use.
		hiding, showing = append(hiding, folder, mark), append(showing, mark, folder)
	}
	words := strings.FieldsFunc(strings.NewReplacer(hiding...).Replace(command), func(r rune) bool { return strings.ContainsRune(" \t\n;|&<>()\"'`=,", r) })
	show := strings.NewReplacer(showing...)
	for i, word := range words {
		words[i] = show.Replace(word)
	}
	return words
}
