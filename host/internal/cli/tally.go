package cli

// The line that ends a run on a terminal.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// surveyPatience bounds what the line may cost a run in a huge repository.
const surveyPatience = 2 * time.Second

// surveyBefore returns nil if nobody will see the line, or git cannot tell.
func surveyBefore(ctx context.Context, a *app, request service.Request) *worktree.Survey {
	if !isTerminal(a.stderr) || request.Background || request.Worktree {
		return nil
	}
	dir := request.Dir
	if request.From != nil {
		dir = request.From.Cwd
	}
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	survey, err := worktree.TakeSurvey(ctx, dir)
	if err != nil {
		return nil
	}
	return &survey
}

// tally gives the time and the cost of a whole chain, and its files as far as they are known.
func tally(a *app, outcome run.Outcome, before *worktree.Survey) string {
	attempts := append(slices.Clone(outcome.Earlier), outcome.Record)
	whole := outcome.Whole()
	parts := []string{elapsed(whole), "cost " + dollars(whole.CostUSD)}
	if changed, known := changedFiles(a, attempts, before); known {
		parts = append(parts, describeFiles(changed))
	}
	return strings.Join(parts, " | ")
}

func changedFiles(a *app, attempts []session.Record, before *worktree.Survey) (paths []string, known bool) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyPatience)
	defer cancel()
	if before != nil && attempts[0].Worktree == "" {
		paths, err := before.ChangedSince(ctx)
		return paths, err == nil
	}
	first := attempts[0]
	if first.Worktree == "" {
		paths = writtenByTools(ctx, a, first)
		return paths, len(paths) > 0 // a command's edits would be missing, so none proves nothing
	}
	change, err := a.service.Change(ctx, first)
	if err != nil {
		return nil, false
	}
	changed, err := change.Files(ctx)
	for _, file := range changed {
		paths = append(paths, file.Path)
	}
	return paths, err == nil
}

// writtenByTools lists the files that a chain's tools named, and that are newer than its start.
func writtenByTools(ctx context.Context, a *app, first session.Record) []string {
	var paths []string
	_ = a.service.Events(ctx, first, false, func(event run.Event) { // what was read will do
		path := event.File
		if !filepath.IsAbs(path) {
			path = filepath.Join(first.Cwd, path)
		}
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.ModTime().After(first.Started) {
			paths = append(paths, strings.TrimPrefix(path, first.Cwd+"/"))
		}
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

func describeFiles(paths []string) string {
	const shown = 5
	switch {
	case len(paths) == 0:
		return "no file changed"
	case len(paths) > shown:
		return fmt.Sprintf("changed %s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
	}
	return "changed " + strings.Join(paths, ", ")
}
