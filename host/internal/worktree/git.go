package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/probe"
)

// settings keep git from running hooks, from touching submodules, and from losing what it wrote in a power cut.
var settings = []string{
	"core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.safecrlf=false", "core.quotePath=false",
	"submodule.recurse=false", "core.fsync=objects,reference", "core.fsyncMethod=batch",
}

// enclosingVariables may have been set by a git command that apx runs under.
var enclosingVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}

// checkout is a folder of files and git's own folder for it. Naming both keeps git from reading a .git file that a runtime may have changed.
type checkout struct {
	Dir    string `json:"dir"`
	GitDir string `json:"git_dir"`

	// index, if set, stands in for the checkout's own.
	index string
	// objects, if set, is the folder for new objects, which still finds the repository's own.
	objects string
	// dense has git take no notice of a sparse checkout.
	dense bool
	// settings are added to the usual ones.
	settings []string
	// asUser leaves the author of a commit to the user's settings.
	asUser bool
	// locks are passed to git, so that they last until it has ended even if this process is killed.
	locks []*os.File
}

// gitError is a git command that failed.
type gitError struct {
	exit executor.Exit
	text string
}

func (e *gitError) Error() string { return e.text }

func (e *gitError) Unwrap() error { return e.exit }

func exitedWith(err error, status int) bool {
	failed, ok := errors.AsType[*gitError](err)
	return ok && failed.exit.Code == status
}

func (c checkout) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(enclosingVariables, name)
	})
	env = append(env, "LANGUAGE=en", "GIT_OPTIONAL_LOCKS=0")
	if !c.asUser {
		env = append(env, "GIT_AUTHOR_NAME=apx", "GIT_AUTHOR_EMAIL=apx@localhost", "GIT_COMMITTER_NAME=apx", "GIT_COMMITTER_EMAIL=apx@localhost")
	}
	if c.GitDir != "" {
		env = append(env, "GIT_DIR="+c.GitDir, "GIT_WORK_TREE="+c.Dir)
	}
	if c.objects != "" {
		env = append(env, "GIT_OBJECT_DIRECTORY="+c.objects)
	}
	if c.index != "" {
		env = append(env, "GIT_INDEX_FILE="+c.index)
	}
	return env
}

// pipe runs git, and returns what it wrote to stderr.
func (c checkout) pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (warnings string, err error) {
	path, err := probe.Find("git", os.Getenv("PATH"))
	if err != nil {
		return "", fault.Usage.Errorf("worktrees need git, which is not on PATH; install it")
	}
	var stderr bytes.Buffer
	command := executor.Command{Path: path, Dir: c.Dir, Env: c.environment(), Stdin: stdin, Stdout: stdout, Stderr: &stderr, ExtraFiles: c.locks}
	for _, setting := range slices.Concat(settings, c.settings) {
		command.Args = append(command.Args, "-c", setting)
	}
	if c.dense {
		command.Args = append(command.Args, "-c", "core.sparseCheckout=false")
	}
	command.Args = append(command.Args, args...)
	if stdout == nil {
		// A filter may leave a daemon that holds stderr. Output that matters gets no such limit, which could cut it short.
		command.OutputDelay = time.Second
	}
	err = executor.Run(ctx, command)
	if exit, ok := errors.AsType[executor.Exit](err); ok {
		reason := stderr.String()
		if reason == "" {
			reason = exit.Error()
		}
		return "", &gitError{exit: exit, text: fmt.Sprintf("git %s failed in %s: %s", args[0], c.Dir, plain.Line(reason, 1000))}
	}
	if _, gone := os.Stat(c.Dir); err != nil && errors.Is(gone, fs.ErrNotExist) { // for which the system blames the program
		return "", fmt.Errorf("the folder %s is gone; if it has been moved, move it back", c.Dir)
	}
	if err != nil {
		return "", fmt.Errorf("git %s did not finish in %s: %w", args[0], c.Dir, err)
	}
	return stderr.String(), nil
}

// run runs git for its effect.
func (c checkout) run(ctx context.Context, args ...string) error {
	_, err := c.pipe(ctx, nil, nil, args...)
	return err
}

// git returns git's output without its last newline, also if git failed.
func (c checkout) git(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	_, err := c.pipe(ctx, nil, &stdout, args...)
	if err != nil && ctx.Err() != nil {
		return "", err // something may still be writing to stdout
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// list runs a git command that ends each entry with a NUL.
func (c checkout) list(ctx context.Context, args ...string) ([]string, error) {
	output, err := c.git(ctx, args...)
	return splitNUL(output), err
}

// ask runs a git command that says no with status 1.
func (c checkout) ask(ctx context.Context, args ...string) (bool, error) {
	err := c.run(ctx, args...)
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// feed runs git with a list of entries on stdin, unless the list is empty.
func (c checkout) feed(ctx context.Context, entries []string, args ...string) error {
	if len(entries) == 0 {
		return nil
	}
	_, err := c.pipe(ctx, strings.NewReader(strings.Join(entries, "\x00")+"\x00"), nil, args...)
	return err
}

// resolve returns the object that name stands for, or "" if there is none.
func (c checkout) resolve(ctx context.Context, name string) (string, error) {
	object, err := c.git(ctx, "rev-parse", "--verify", "--quiet", name)
	if exitedWith(err, 1) {
		return "", nil
	}
	return object, err
}

func (c checkout) commit(ctx context.Context, tree, message, parent string) (string, error) {
	return c.git(ctx, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)
}

// commonDir is the git folder that all checkouts of the repository share.
func (c checkout) commonDir() (string, error) {
	common, err := readPath(filepath.Join(c.GitDir, "commondir"), "")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(cmp.Or(common, c.GitDir))
}

// setRef moves a ref of apx's own, which the caller alone may write: any lock on it is that of a git that was killed.
func (c checkout) setRef(ctx context.Context, ref, commit string) error {
	common, err := c.commonDir()
	if err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(common, ref+".lock")) // if one stays, git says so
	return c.run(ctx, "update-ref", ref, commit)
}

// Modes in a tree.
const (
	modeAbsent     = "000000"
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSubmodule  = "160000"
)

// difference is a path that two trees differ in.
type difference struct {
	path                 string
	oldMode, newMode     string
	oldObject, newObject string
}

func (c checkout) differences(ctx context.Context, from, to string) ([]difference, error) {
	entries, err := c.list(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	if err != nil {
		return nil, err
	}
	var all []difference
	for pair := range slices.Chunk(entries, 2) {
		fields := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		if len(pair) != 2 || len(fields) != 5 {
			return nil, fmt.Errorf("git diff-tree printed %q, which apx cannot read", pair)
		}
		all = append(all, difference{path: pair[1], oldMode: fields[0], newMode: fields[1], oldObject: fields[2], newObject: fields[3]})
	}
	return all, nil
}

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}
