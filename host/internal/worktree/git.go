package worktree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/probe"
)

// checkout is a folder of files and git's own folder for it. Naming both keeps git from reading a .git file that a runtime may have changed.
type checkout struct {
	Dir    string `json:"dir"`
	GitDir string `json:"git_dir"`
	// index, if set, stands in for the checkout's own.
	index string
}

// gitError is a git command that failed.
type gitError struct {
	status int
	text   string
}

func (e *gitError) Error() string { return e.text }

// pipe runs git with none of the repository's hooks, and none of the variables that an enclosing git command has set.
func (c checkout) pipe(stdin io.Reader, stdout io.Writer, args ...string) error {
	git, err := probe.Find("git", os.Getenv("PATH"))
	if err != nil {
		return fault.Usage.Errorf("worktrees need git, which is not on PATH; install it")
	}
	var stderr bytes.Buffer
	cmd := exec.Command(git, append([]string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false",
		"-c", "core.safecrlf=false", "-c", "core.quotePath=false"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, stdin, stdout, &stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, name)
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_AUTHOR_NAME=apx", "GIT_AUTHOR_EMAIL=apx@localhost", "GIT_COMMITTER_NAME=apx", "GIT_COMMITTER_EMAIL=apx@localhost")
	if c.GitDir != "" {
		cmd.Env = append(cmd.Env, "GIT_DIR="+c.GitDir, "GIT_WORK_TREE="+c.Dir)
	}
	if c.index != "" {
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+c.index)
	}
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &gitError{exit.ExitCode(), fmt.Sprintf("git %s failed in %s: %s", args[0], c.Dir, plain.Line(cmp.Or(stderr.String(), exit.Error()), 1000))}
	}
	return err
}

func (c checkout) git(args ...string) (string, error) {
	var stdout strings.Builder
	err := c.pipe(nil, &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (c checkout) commit(tree, parent, message string) (string, error) {
	return c.git("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)
}

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}
