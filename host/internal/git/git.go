// Package git is the one place where apx runs git. It knows nothing of runs or of the apx home.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/probe"
)

// settings keep git from running hooks, from touching submodules, from taking one object for another, from losing what it wrote in a power cut,
// and from giving up when another git has the refs for a moment.
var settings = []string{
	"core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.safecrlf=false", "core.quotePath=false",
	"submodule.recurse=false", "core.useReplaceRefs=false", "core.fsync=objects,reference", "core.fsyncMethod=batch",
	"reftable.lockTimeout=10000", "core.filesRefLockTimeout=10000", "core.packedRefsTimeout=10000",
}

// Repo is a folder of files and git's own folder for it. Naming both keeps git from reading a .git file that a runtime may have changed.
// The keys are those of stored files.
type Repo struct {
	Dir    string `json:"dir"`
	GitDir string `json:"git_dir"`

	index    string
	objects  string
	borrowed []string
	settings []string
	isolated bool
	asUser   bool
	seesCase bool
}

// WithIndex returns the repository with a file that stands in for its index.
func (r Repo) WithIndex(path string) Repo {
	r.index = path
	return r
}

// WithObjects returns the repository with another folder for new objects. It finds old ones there, and in the borrowed folders.
func (r Repo) WithObjects(folder string, borrowed ...string) Repo {
	r.objects = folder
	r.borrowed = borrowed
	return r
}

// Borrowing returns the repository with more folders to find objects in.
func (r Repo) Borrowing(folders ...string) Repo {
	r.borrowed = slices.Concat(r.borrowed, folders)
	return r
}

// Objects lists the folders that WithObjects and Borrowing have named.
func (r Repo) Objects() []string {
	return slices.DeleteFunc(append([]string{r.objects}, r.borrowed...), func(folder string) bool { return folder == "" })
}

// With returns the repository with more settings, each written KEY=VALUE.
func (r Repo) With(settings ...string) Repo {
	r.settings = slices.Concat(r.settings, settings)
	return r
}

// Unsynced is for objects that need not outlive a power cut.
func (r Repo) Unsynced() Repo { return r.With("core.fsync=none") }

// Dense has git take no notice of a sparse checkout.
func (r Repo) Dense() Repo { return r.With("core.sparseCheckout=false") }

// In returns the repository with another folder of files.
func (r Repo) In(dir string) Repo {
	r.Dir = dir
	return r
}

// Isolated has git read none of the user's or the machine's settings, so that it runs none of their filters or merge drivers.
func (r Repo) Isolated() Repo {
	r.isolated = true
	return r
}

// AsUser leaves the author of a commit to the user's settings. Otherwise it is apx.
func (r Repo) AsUser() Repo {
	r.asUser = true
	return r
}

// Error is a git command that failed.
type Error struct {
	Exit executor.Exit
	text string
}

func (e *Error) Error() string { return e.text }

func (e *Error) Unwrap() error { return e.Exit }

// ExitedWith tells whether an error is that of a git that ended with this status.
func ExitedWith(err error, status int) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Exit.Code == status
}

// Pipe runs git, and returns what it wrote to stderr.
func (r Repo) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (warnings string, err error) {
	path, err := probe.Find("git", os.Getenv("PATH"))
	if err != nil {
		return "", fault.Usage.Errorf("worktrees need git, which is not on PATH; install it")
	}
	var stderr bytes.Buffer
	command := executor.Command{Path: path, Dir: r.Dir, Env: r.environment(), Stdin: stdin, Stdout: stdout, Stderr: &stderr}
	for _, setting := range slices.Concat(settings, r.settings) {
		command.Args = append(command.Args, "-c", setting)
	}
	command.Args = append(command.Args, args...)
	if stdout == nil {
		// A filter may leave a daemon that holds stderr. Output that matters gets no such limit, which could cut it short.
		command.OutputDelay = time.Second
	}
	err = executor.Run(ctx, command)
	if exit, ok := errors.AsType[executor.Exit](err); ok {
		reason := plain.Line(cmp.Or(stderr.String(), exit.Error()), 1000)
		failed := &Error{Exit: exit, text: fmt.Sprintf("git %s failed in %s: %s", args[0], r.Dir, reason)}
		return "", classify(failed, stderr.String())
	}
	if err == nil {
		return stderr.String(), nil
	}
	// The system blames the program for a folder that is missing.
	if _, gone := os.Stat(r.Dir); errors.Is(gone, fs.ErrNotExist) {
		return "", fmt.Errorf("the folder %s is gone; if it has been moved, move it back", r.Dir)
	}
	return "", fmt.Errorf("git %s did not finish in %s: %w", args[0], r.Dir, err)
}

// Run runs git for its effect.
func (r Repo) Run(ctx context.Context, args ...string) error {
	_, err := r.Pipe(ctx, nil, nil, args...)
	return err
}

// Output returns git's output without its last newline, also if git failed.
func (r Repo) Output(ctx context.Context, args ...string) (string, error) {
	return r.Answer(ctx, "", args...)
}

// Answer is Output for a command that reads its stdin.
func (r Repo) Answer(ctx context.Context, input string, args ...string) (string, error) {
	var stdin io.Reader
	if input != "" {
		stdin = strings.NewReader(input)
	}
	var stdout strings.Builder
	_, err := r.Pipe(ctx, stdin, &stdout, args...)
	if err != nil && ctx.Err() != nil {
		return "", err // Something may still be writing to stdout.
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// TextOf returns the content of a file's entry. It is empty for any other entry, and for one that cannot be read.
func (r Repo) TextOf(ctx context.Context, entry Entry) string {
	var text strings.Builder
	if entry.IsFile() {
		_, _ = r.Pipe(ctx, nil, &text, "cat-file", "blob", entry.Object)
	}
	return text.String()
}

// Blobs returns the content of some objects by their names. One that the repository lacks is left out.
func (r Repo) Blobs(ctx context.Context, objects []string) (map[string]string, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	output, err := r.Answer(ctx, strings.Join(objects, "\n")+"\n", "cat-file", "--batch=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	contents := map[string]string{}
	for output != "" {
		var header string
		header, output, _ = strings.Cut(output, "\n")
		object, length, _ := strings.Cut(header, " ")
		if size, err := strconv.Atoi(length); err == nil {
			contents[object], output = output[:size], strings.TrimPrefix(output[size:], "\n")
		}
	}
	return contents, nil
}

// List runs a git command that ends each entry with a NUL.
func (r Repo) List(ctx context.Context, args ...string) ([]string, error) {
	output, err := r.Output(ctx, args...)
	return SplitNUL(output), err
}

// Ask runs a git command that says no with status 1.
func (r Repo) Ask(ctx context.Context, args ...string) (bool, error) {
	err := r.Run(ctx, args...)
	if ExitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Feed runs git with a list of entries on stdin, each ended by a NUL. With an empty list it does nothing.
func (r Repo) Feed(ctx context.Context, entries []string, args ...string) error {
	if len(entries) == 0 {
		return nil
	}
	_, err := r.Pipe(ctx, strings.NewReader(strings.Join(entries, "\x00")+"\x00"), nil, args...)
	return err
}

// Resolve returns the object that a name stands for, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, name string) (string, error) {
	object, err := r.Output(ctx, "rev-parse", "--verify", "--quiet", name)
	if ExitedWith(err, 1) {
		return "", nil
	}
	return object, err
}

// SplitNUL splits a list whose entries each end with a NUL.
func SplitNUL(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\x00"), func(entry string) bool { return entry == "" })
}

// Quote writes text as git reads it in a list of lines or of folders, whatever it holds.
func Quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}
