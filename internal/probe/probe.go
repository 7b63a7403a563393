// Package probe finds programs and asks them for their version.
package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/internal/wire"
)

// ErrNotFound means that there is no such executable.
var ErrNotFound = errors.New("not found")

// Folders returns the absolute entries of a PATH. Relative ones would let a cloned repository supply the program.
func Folders(searchPath string) []string {
	var folders []string
	for _, folder := range filepath.SplitList(searchPath) {
		if filepath.IsAbs(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Executable tells whether path is a file with an execute bit.
func Executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// Find returns the path of a program, given as an absolute path or as a name to look for in searchPath.
func Find(program, searchPath string) (string, error) {
	if filepath.IsAbs(program) {
		if Executable(program) {
			return program, nil
		}
		return "", ErrNotFound
	}
	for _, folder := range Folders(searchPath) {
		if path := filepath.Join(folder, program); Executable(path) {
			return path, nil
		}
	}
	return "", ErrNotFound
}

// Environ turns variables into the form that exec.Cmd takes.
func Environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// Version runs `path --version` and returns the version number that it prints, or else its first line.
// With ownGroup, its children end with ctx too. A plugin does without, because apx ends the plugin's whole group.
func Version(ctx context.Context, path string, env map[string]string, ownGroup bool) (string, error) {
	var stdout, stderr head
	cmd := exec.CommandContext(ctx, path, "--version")
	if ownGroup {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = Environ(env), "/", &stdout, &stderr
	cmd.WaitDelay = 100 * time.Millisecond // a child may hold the pipes
	err := cmd.Run()
	output := strings.TrimSpace(wire.Text(string(stdout) + "\n" + string(stderr)))
	first, _, _ := strings.Cut(output, "\n")
	switch {
	case ctx.Err() != nil:
		return "", errors.New("--version did not answer in time")
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("--version failed: %s", strings.TrimSuffix(err.Error()+": "+first, ": "))
	}
	if number := regexp.MustCompile(`\d+(\.\d+)+([-+][0-9A-Za-z.-]*[0-9A-Za-z])?`).FindString(output); number != "" {
		return number, nil
	}
	return first, nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 4096-len(*h))]...)
	return len(data), nil
}
