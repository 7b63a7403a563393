package worktree

// The files of a folder that are never part of its change: what apx has copied in, and the ignored files of its setup.
// They stay out whatever becomes of .gitignore, since they are often secrets.

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/secret"
)

// leftOutList names them, each ended by a NUL.
func (w *Worktree) leftOutList() string { return w.Data("left-out") }

func (w *Worktree) leftOut() (git.Omit, error) {
	list, err := files.ReadOptional(w.leftOutList())
	if err != nil {
		return git.Omit{}, err
	}
	omit := git.Omit{Paths: map[string]bool{}}
	for _, path := range git.SplitNUL(string(list)) {
		omit.Paths[path] = true
	}
	return omit, nil
}

// leaveOut adds to them.
func (w *Worktree) leaveOut(more []string) error {
	omit, err := w.leftOut()
	if err != nil || len(more) == 0 {
		return err
	}
	for _, path := range more {
		omit.Paths[path] = true
	}
	return files.Write(w.leftOutList(), []byte(strings.Join(slices.Collect(maps.Keys(omit.Paths)), "\x00")), files.PrivateFile)
}

// AddSecrets adds those in the files that were copied in to a set.
func (w *Worktree) AddSecrets(set *secret.Set) {
	for _, name := range w.Settings {
		set.Add(secret.InFile(filepath.Join(w.Own.Dir, string(name))))
	}
}
