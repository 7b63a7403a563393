package snapshot

// Reading a checkout, with its submodules.

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/wire"
)

// reader writes new objects to the folder loose, and collects the folders that have the others.
type reader struct {
	loose    string
	borrowed []string
	omit     git.Omit
	// lfsObjects maps the name of each LFS object that the files need to the folder that has it.
	lfsObjects map[string]string
}

func (r *reader) aside(user git.Repo) (git.Repo, error) {
	objects, err := user.OwnObjects()
	if !slices.Contains(r.borrowed, objects) {
		r.borrowed = append(r.borrowed, objects)
	}
	return user.WithObjects(r.loose, objects).Unsynced(), err
}

func (r *reader) readCommit(ctx context.Context, user git.Repo, commit string) (Contents, error) {
	user, err := r.aside(user)
	if err != nil {
		return Contents{}, err
	}
	c := Contents{Head: commit}
	if c.Tree, err = user.Output(ctx, "rev-parse", "--verify", commit+"^{tree}"); err != nil {
		return Contents{}, err
	}
	if c.Sparse, err = sparsePatterns(ctx, user); err != nil {
		return Contents{}, err
	}
	listed, err := user.List(ctx, "ls-tree", "-r", "-z", "--full-tree", c.Tree)
	if err != nil {
		return Contents{}, err
	}
	for _, line := range listed {
		if path, entry, _ := git.ParseListed(line); entry.Mode == git.ModeLink {
			c.Relocate = append(c.Relocate, files.Path(path))
		}
	}
	c.Submodules, err = readSubmodules(ctx, user, c.Tree, func(submodule git.Repo, commit string) (Contents, error) {
		if found, err := submodule.Resolve(ctx, commit+"^{commit}"); err != nil || found == "" {
			return Contents{}, err // The user has not fetched it, so it stays empty.
		}
		return r.readCommit(ctx, submodule, commit)
	})
	return c, err
}

func (r *reader) readFiles(ctx context.Context, user git.Repo) (Contents, error) {
	user, err := r.aside(user)
	if err != nil {
		return Contents{}, err
	}
	var c Contents
	if c.Head, err = user.Resolve(ctx, "HEAD^{commit}"); err != nil || c.Head == "" {
		return Contents{}, err
	}
	found, err := user.ReadFiles(ctx, r.omit)
	if err != nil {
		return Contents{}, err
	}
	c.Tree, c.Nested = found.Tree, wire.Convert[files.Path](found.Nested)
	c.Relocate = wire.Convert[files.Path](untracked.MayLeadBack(user.Dir, found.Links, found.Untracked))
	if c.Sparse, err = sparsePatterns(ctx, user); err != nil {
		return Contents{}, err
	}
	if err := r.readRaw(ctx, user, &c, found); err != nil || !found.HasSubmodules {
		return c, err
	}
	c.Submodules, err = readSubmodules(ctx, user, c.Tree, func(submodule git.Repo, _ string) (Contents, error) { return r.readFiles(ctx, submodule) })
	return c, err
}

// readSubmodules leaves out those that are not checked out, and those of which read finds nothing.
func readSubmodules(ctx context.Context, user git.Repo, tree string, read func(submodule git.Repo, commit string) (Contents, error)) ([]Contents, error) {
	commits, err := user.Submodules(ctx, tree)
	if err != nil {
		return nil, err
	}
	var all []Contents
	for _, path := range slices.Sorted(maps.Keys(commits)) {
		submodule, found := git.At(filepath.Join(user.Dir, path))
		if !found {
			continue
		}
		contents, err := read(submodule, commits[path])
		if err != nil {
			return nil, err
		}
		if contents.Path = files.Path(path); contents.Head != "" {
			all = append(all, contents)
		}
	}
	return all, nil
}

func sparsePatterns(ctx context.Context, user git.Repo) (string, error) {
	patterns, err := files.ReadOptional(filepath.Join(user.GitDir, "info", "sparse-checkout"))
	if err != nil || len(patterns) == 0 {
		return "", err
	}
	isOn, err := user.Output(ctx, "config", "--type=bool", "--default=false", "core.sparseCheckout")
	if isOn != "true" {
		return "", err
	}
	return string(patterns), nil
}
