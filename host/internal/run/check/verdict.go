package check

// From a check's command to a verdict.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// mostNamed is how many protected files a verdict names.
const mostNamed = 100

// Judgement is a verdict, with how the command has done. If it has a Lack, the verdict only names that.
type Judgement struct {
	session.Verdict
	Result
}

// Judge runs the check on the folder's files as they are. baseline is for the user's own files, and may be nil.
func (r Runner) Judge(ctx context.Context, commands session.Commands, baseline *protect.Baseline) (j Judgement, err error) {
	if err := r.Obstacle(ctx, commands); err != nil {
		return j, err
	}
	if r.Worktree != nil {
		commands.Setup = cmp.Or(commands.Setup, r.Worktree.LastSetup())
	}
	r.Notice("checking")
	if j.Result, err = r.runBesideOthers(ctx, command{name: "check", script: commands.Check, log: r.Logs.CheckLog(), setup: commands.Setup}, nil); err != nil {
		return j, err
	}
	if j.Missing = j.Lack.Name; j.Missing != "" {
		return j, nil
	}
	var doubted []string
	switch {
	case r.Worktree != nil:
		doubted, err = r.judgeChange(ctx, commands, &j)
	case baseline != nil && j.Fault == "":
		doubted, err = baseline.Weakened(ctx, commands, r.place)
	}
	for _, file := range doubted[:min(len(doubted), mostNamed)] {
		j.ProtectedFiles = append(j.ProtectedFiles, session.ListedPath(r.Redact(file)))
	}
	j.CheckPassed = new(j.Fault == "" && len(doubted) == 0)
	return j, err
}

// judgeChange returns the protected files of a change that passes only with its own versions of them. The log then shows how it fails without.
func (r Runner) judgeChange(ctx context.Context, commands session.Commands, j *Judgement) (doubted []string, err error) {
	w := r.Worktree
	work, err := w.Work(ctx)
	j.CheckedTree, j.IsUnchanged = w.Saved.To, len(work) == 0
	if err != nil || j.Fault != "" || j.IsUnchanged {
		return nil, err
	}
	if rewritten := w.RewrittenWork(ctx); len(rewritten) > 0 {
		r.Warn("these files of the change were rewritten while the check ran, so its pass may rest on that, which is no part of the change: " + plain.Line(strings.Join(rewritten, ", "), 500))
	}
	edits, err := protect.New(commands, w.Path(), w.Snapshot.Prefix).EditsIn(ctx, w)
	if err != nil || len(edits.Files) == 0 {
		return nil, err
	}
	if len(edits.Undoings) == 0 {
		return edits.Files, files.AppendLine(r.Logs.CheckLog(), "apx: some tests were deleted with their file, and so could not be run")
	}
	r.Notice("checking again, with the protected files as they were")
	// Python would keep what it compiles of those files, and could later take it for the run's own.
	again := command{name: "check", script: commands.Check, log: r.Logs.BaseCheckLog(), setup: commands.Setup, variables: []string{"PYTHONDONTWRITEBYTECODE=1"}}
	defer os.Remove(again.log)
	for _, entries := range edits.Undoings {
		if result, err := r.runBesideOthers(ctx, again, entries); err != nil || result.Fault == "" {
			return nil, err
		}
	}
	return edits.Files, os.Rename(again.log, r.Logs.CheckLog())
}

// runOnChange first leaves a worktree with only its change and what its setup wrote, and puts other versions of some files in.
func (r Runner) runOnChange(ctx context.Context, c command, substitutes map[string]git.Entry) (Result, error) {
	if r.Worktree == nil {
		return r.runInPlace(ctx, c)
	}
	var hidden worktree.Hidden
	err := r.withGit(ctx, func(ctx context.Context) (err error) {
		if err := r.Worktree.Checkpoint(ctx); err != nil {
			return err
		}
		hidden, err = r.Worktree.HideIgnored(ctx, c.setup, c.script)
		return err
	})
	if err == nil && len(hidden) > 0 && c.setup != "" {
		r.Notice("setting up again, for the packages of the change alone")
		if result, err := r.run(ctx, command{name: "setup", script: c.setup, log: c.log}); err != nil || result.Fault != "" {
			return result, err
		}
	}
	if err == nil && len(substitutes) > 0 {
		err = r.withGit(ctx, func(ctx context.Context) error { return r.Worktree.Substitute(ctx, substitutes) })
	}
	if err != nil {
		return Result{}, err
	}
	return r.runWithout(ctx, c, hidden)
}

// runInPlace is for the user's own files, or for a sandbox's copy of them, whose packages will not arrive.
func (r Runner) runInPlace(ctx context.Context, c command) (Result, error) {
	if r.Sandbox == nil || r.Sandbox.Copy == nil {
		return r.run(ctx, c)
	}
	var hidden worktree.Hidden
	err := r.withGit(ctx, func(ctx context.Context) (err error) {
		hidden, err = r.Sandbox.Copy.HideUndeclared(ctx, c.script)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	result, err := r.runWithout(ctx, c, hidden)
	return result, errors.Join(err, r.withGit(context.WithoutCancel(ctx), r.Sandbox.Copy.Rollback))
}

// runWithout says at the end of a failure's log what was hidden.
func (r Runner) runWithout(ctx context.Context, c command, hidden worktree.Hidden) (Result, error) {
	result, err := r.run(ctx, c)
	for _, reason := range hidden {
		if result.Fault != "" {
			_ = files.AppendLine(c.log, "apx: the check ran without "+reason) // The verdict stands without it.
		}
	}
	return result, err
}

// StopLeftovers ends what the worktree's runs have left running. Those that had a check have done so themselves.
func (r Runner) StopLeftovers() {
	for _, id := range r.Worktree.Runs {
		dir := session.Dir(r.Home, id)
		journal, err := dir.Journal()
		if err != nil || !journal.Finished || journal.Check != nil || journal.CLI.PID == 0 {
			continue
		}
		if err := enclosing.CLITree(dir, journal).Stop(Grace); err != nil {
			r.Warn(fmt.Sprintf("some of what %s has left running may still be there: %v", id, err))
		}
	}
}

// StopCommands ends what is left of a setup or a check in the worktree, whose apx has been killed.
func (r Runner) StopCommands() {
	for _, id := range r.Worktree.Runs {
		if err := enclosing.CommandTree(id, run.BackgroundTimeout, process.ID{}).Stop(Grace); err != nil {
			r.Warn(fmt.Sprintf("some of the check of %s may still be running: %v", id, err))
		}
	}
}
