// Package clone makes the repository of a run's folder. It borrows the objects of the user's, and follows its branches, remotes,
// settings and hooks. Its refs, stash and index are its own, so nothing that a run does with git reaches the user's.
package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// Clone is a run's repository.
type Clone struct {
	Own, User git.Repo
	// Objects are apx's own folders of objects, which it borrows beside the user's.
	Objects []string
	// Head is the user's commit that it started from.
	Head string
	// Private is the message of a commit that must not be pushed, or empty.
	Private string
}

func (c Clone) path(name string) string { return filepath.Join(c.Own.GitDir, name) }

// Make makes the git folder, at a commit. That is on a new branch unless branch is empty. It writes no file of the run's folder.
func (c Clone) Make(ctx context.Context, commit, branch, sparse string) error {
	if err := git.Init(c.Own.GitDir, commit); err != nil {
		return err
	}
	config, err := files.Read(c.path("config"))
	if err != nil {
		return err
	}
	refs, err := listRefs(ctx, c.User)
	if err != nil {
		return err
	}
	contents := refs.asFiles()
	// The user's settings come first, so that whatever the run sets overrides them.
	contents["config"] = "[include]\n\tpath = " + settingsFile + "\n" + string(config)
	contents["logs/HEAD"] = fmt.Sprintf("%s %s apx <apx@localhost> %d +0000\tapx: start\n", strings.Repeat("0", len(commit)), commit, time.Now().Unix())
	contents["HEAD"] = commit + "\n"
	if branch != "" {
		if refs.clashWith("refs/heads/" + branch) {
			branch = strings.ReplaceAll(branch, "/", "-")
		}
		contents["HEAD"] = "ref: refs/heads/" + branch + "\n"
		contents["refs/heads/"+branch] = commit + "\n"
	}
	if sparse != "" {
		contents["info/sparse-checkout"] = sparse
	}
	for name, content := range contents {
		if err := c.write(name, content, files.PrivateFile); err != nil {
			return err
		}
	}
	return c.Link(ctx)
}

// Attach has git find the repository from the run's folder.
func (c Clone) Attach() error {
	return os.WriteFile(filepath.Join(c.Own.Dir, ".git"), []byte("gitdir: "+c.Own.GitDir+"\n"), 0o644)
}

// IsAttached tells whether that still holds.
func (c Clone) IsAttached() bool {
	found, _ := git.At(c.Own.Dir)
	return found.GitDir == c.Own.GitDir
}

// Link points the repository at the user's, where that is now. It moves no ref.
func (c Clone) Link(ctx context.Context) error {
	common, err := c.User.CommonDir()
	if err != nil {
		return err
	}
	settings, err := c.User.Settings(ctx)
	if err != nil {
		return err
	}
	forLFS, err := c.linkLFSStorage(settings, common)
	if err != nil {
		return fmt.Errorf("sharing the files of Git LFS: %w", err)
	}
	alternates := strings.Join(slices.Concat([]string{filepath.Join(common, "objects")}, c.Objects, forLFS), "\n")
	if err := c.write("objects/info/alternates", alternates+"\n", files.PrivateFile); err != nil {
		return err
	}
	for _, name := range []string{"info/exclude", "info/attributes", "shallow"} {
		if err := c.addLines(name, filepath.Join(common, name)); err != nil {
			return err
		}
	}
	if err := c.linkCryptKeys(); err != nil {
		return fmt.Errorf("sharing the keys of git-crypt: %w", err)
	}
	return c.linkSettings(settings, common)
}

// Refresh brings it up to the user's repository, before a turn.
func (c Clone) Refresh(ctx context.Context) error {
	if err := c.Link(ctx); err != nil {
		return err
	}
	// If the user has rewritten their history and git has collected the old one, the run's history ends at its own start.
	kept, err := c.User.Resolve(ctx, c.Head+"^{commit}")
	if err != nil {
		return err
	}
	if shallow, _ := files.Read(c.path("shallow")); kept == "" && !strings.Contains(string(shallow), c.Head) {
		if err := c.write("shallow", string(shallow)+c.Head+"\n", files.PrivateFile); err != nil {
			return err
		}
	}
	return c.refreshRefs(ctx)
}

// write replaces a file in one step, since a git may be reading it, and only if it differs.
func (c Clone) write(name, content string, mode os.FileMode) error {
	old, err := files.Read(c.path(name))
	if err == nil && string(old) == content {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(c.path(name)), files.PrivateDir); err != nil {
			return err
		}
		return os.WriteFile(c.path(name), []byte(content), mode)
	}
	return files.Write(c.path(name), []byte(content), mode)
}

// addLines makes a file the same as one of the user's, and then has the lines that only the run's had.
func (c Clone) addLines(name, users string) error {
	theirs, err := files.ReadOptional(users)
	if err != nil || len(theirs) == 0 {
		return err
	}
	text := strings.TrimSuffix(string(theirs), "\n") + "\n"
	own, _ := files.Read(c.path(name)) // There is none at first.
	for line := range strings.Lines(string(own)) {
		if !strings.Contains("\n"+text, "\n"+line) {
			text += line
		}
	}
	return c.write(name, text, files.PrivateFile)
}

// linkLFSStorage lets Git LFS read a storage that the user has put elsewhere. It reads the folder lfs beside any objects
// that are borrowed, so this returns an empty folder to borrow, which has a link beside it.
func (c Clone) linkLFSStorage(settings []git.Setting, common string) (borrow []string, err error) {
	storage := ""
	for _, setting := range settings {
		if setting.Key == "lfs.storage" {
			storage = git.PathFrom(common, setting.Value)
		}
	}
	if storage == "" {
		return nil, nil
	}
	objects, link := c.path("users-lfs/objects"), c.path("users-lfs/lfs")
	if err := os.MkdirAll(objects, files.PrivateDir); err != nil {
		return nil, err
	}
	_ = os.Remove(link) // If it stays, making the link says so.
	return []string{objects}, os.Symlink(storage, link)
}

const cryptKeys = "git-crypt/keys"

// linkCryptKeys lets git-crypt work, which looks for its keys in the git folder.
// Each key gets a link: through a link to their folder, `git-crypt lock` in the run would delete the user's.
func (c Clone) linkCryptKeys() error {
	keys, err := os.ReadDir(filepath.Join(c.User.GitDir, cryptKeys))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.path(cryptKeys), files.PrivateDir); err != nil {
		return err
	}
	for _, key := range keys {
		name := filepath.Join(cryptKeys, key.Name())
		_ = os.Remove(c.path(name)) // If it stays, making the link says so.
		if err := os.Symlink(filepath.Join(c.User.GitDir, name), c.path(name)); err != nil {
			return err
		}
	}
	return nil
}
