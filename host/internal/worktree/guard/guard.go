// Package guard undoes what a sandbox has done to the protected files of a run's copy: those from which git or a CLI would later
// take a program to run. It works only in that copy, where all that has changed is the sandbox's doing.
package guard

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/scratch"
)

const (
	repositoryName = ".git"
	// headName makes git take any folder for a repository's own.
	headName = "HEAD"
)

// steersGit has what, in a repository's own folder, makes git run a program or read another repository.
var steersGit = []string{"config", "config.worktree", "commondir", "hooks", "modules", "worktrees", "rebase-merge", "objects/info/alternates"}

// Rules say what is protected, beside every repository.
type Rules struct {
	// Names are those of files and folders at any depth, and may have a slash. Paths start at the root.
	Names, Paths []string
	// AllowsNames lets a setup write such files, as it often does a .env. They are then no part of the change.
	AllowsNames bool
}

// Guard is for one folder. Store is a folder of its own, which lasts.
type Guard struct{ Root, Store string }

// before is how the folder stood, as it is stored for a recovery.
type before struct {
	Rules Rules
	// Paths has those of the rules, and all that is protected because of what was there: the targets of links, and the parts of repositories.
	Paths []files.Path
	// Repositories are the .git folders, and Files has each protected file at the number of its backup.
	Repositories, Files []files.Path
}

func (g Guard) path(name string) string  { return filepath.Join(g.Root, name) }
func (g Guard) backups() string          { return filepath.Join(g.Store, "before") }
func (g Guard) backup(number int) string { return filepath.Join(g.backups(), strconv.Itoa(number)) }
func (g Guard) stateFile() string        { return filepath.Join(g.backups(), "state.json") }

// Before keeps a copy of each protected file.
func (g Guard) Before(rules Rules) error {
	if err := errors.Join(scratch.RemoveAll(g.backups()), os.MkdirAll(g.backups(), files.PrivateDir)); err != nil {
		return err
	}
	named, err := g.named(rules)
	if err != nil {
		return err
	}
	b := before{Rules: rules}
	waiting := slices.Clone(rules.Paths)
	for _, name := range named {
		isRepository := strings.EqualFold(path.Base(name), repositoryName) && isFolder(g.path(name))
		if isRepository {
			b.Repositories = append(b.Repositories, files.Path(name))
		} else if waiting = append(waiting, name); path.Base(name) == headName {
			isRepository, name = true, path.Dir(name)
		}
		for _, part := range steersGit {
			if isRepository {
				waiting = append(waiting, path.Join(name, part))
			}
		}
	}
	protected, kept := map[string]bool{}, map[string]bool{}
	for len(waiting) > 0 {
		name := waiting[0]
		if waiting = waiting[1:]; protected[name] || name == "." || !filepath.IsLocal(name) {
			continue
		}
		protected[name] = true
		b.Paths = append(b.Paths, files.Path(name))
		for _, file := range g.filesAt(name) {
			waiting = append(waiting, g.behind(file, name)...)
			kept[file] = true
		}
	}
	for number, file := range slices.Sorted(maps.Keys(kept)) {
		b.Files = append(b.Files, files.Path(file))
		if err := untracked.Duplicate(g.path(file), g.backup(number)); err != nil {
			return err
		}
	}
	return files.SwapJSON(g.stateFile(), b)
}

// behind returns where a link leads that is in a protected path, or on the way to it.
func (g Guard) behind(file, protected string) []string {
	target, err := os.Readlink(g.path(file))
	if err != nil {
		return nil
	}
	if filepath.IsAbs(target) {
		target, _ = filepath.Rel(g.Root, target) // Both are absolute.
	} else {
		target = path.Join(path.Dir(file), target)
	}
	const longest = 4096 // which ends a loop of links
	if rest, isOnTheWay := strings.CutPrefix(protected, file+"/"); isOnTheWay && len(protected) < longest {
		target = path.Join(target, rest)
	}
	return []string{target}
}

// named lists the paths that are protected by their name. It passes over installed packages, many of which ship their authors'
// settings, and in which nobody starts a CLI.
func (g Guard) named(rules Rules) (named []string, err error) {
	rests := map[string][]string{repositoryName: nil, strings.ToLower(headName): nil}
	for _, name := range rules.Names {
		first, rest, _ := strings.Cut(name, "/")
		rests[strings.ToLower(first)] = append(rests[strings.ToLower(first)], rest)
	}
	found, err := g.scan(slices.Sorted(maps.Keys(rests)))
	for _, name := range found {
		base := path.Base(name)
		if strings.EqualFold(base, repositoryName) || base == headName && !isFolder(g.path(name)) {
			named = append(named, name)
		}
		if rules.AllowsNames || strings.Contains("/"+name, "/node_modules/") || strings.Contains(name, "/site-packages/") || files.IsThere(g.path(name+"/pyvenv.cfg")) && base == ".env" {
			continue
		}
		for _, rest := range rests[strings.ToLower(base)] {
			named = append(named, path.Join(name, rest))
		}
	}
	return named, err
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// filesAt lists all that is no folder at or under a path or, if there is a link on the way to it, that link.
func (g Guard) filesAt(name string) (found []string) {
	for i := range len(name) {
		if name[i] != '/' || isFolder(g.path(name[:i])) {
			continue
		}
		if _, err := os.Readlink(g.path(name[:i])); err == nil {
			return []string{name[:i]}
		}
		return nil
	}
	scratch.Unlock(g.path(name))
	_ = filepath.WalkDir(g.path(name), func(file string, entry fs.DirEntry, err error) error { // The path need not exist.
		if err == nil && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink) {
			found = append(found, file[len(g.Root)+1:])
		}
		return nil
	})
	return found
}

// After puts the protected files back as they were, and returns the paths at which it had to. The sandbox's version of each file goes
// to the same path in keepIn. Wherever it is stopped, the next call goes on.
func (g Guard) After(keepIn string) (undone []string, err error) {
	var b before
	if err := files.ReadJSON(g.stateFile(), &b); err != nil {
		return nil, err
	}
	named, err := g.named(b.Rules)
	if err != nil {
		return nil, err
	}
	numbers, removed := map[string]int{}, map[string]bool{}
	for number, file := range b.Files {
		numbers[string(file)] = number
	}
	for _, name := range b.Paths {
		named = append(named, string(name))
	}
	for _, name := range named {
		if strings.EqualFold(path.Base(name), repositoryName) && isFolder(g.path(name)) && len(g.filesAt(name)) > 0 && !slices.Contains(b.Paths, files.Path(name)) {
			if !slices.Contains(b.Repositories, files.Path(name)) {
				removed[name], err = true, errors.Join(err, g.remove(name))
			}
			continue
		}
		for _, file := range g.filesAt(name) {
			if number, wasThere := numbers[file]; !wasThere || !untracked.AreSame(g.path(file), g.backup(number)) {
				g.keep(file, keepIn)
				removed[file], err = true, errors.Join(err, g.remove(file))
			}
		}
	}
	for file, number := range numbers {
		if !slices.Equal(g.filesAt(file), []string{file}) {
			removed[file], err = true, errors.Join(err, g.restore(file, number))
		}
	}
	return slices.Sorted(maps.Keys(removed)), err
}

// keep does what it can. It keeps no link, and nothing that would make a repository there.
func (g Guard) keep(file, keepIn string) {
	info, err := os.Lstat(g.path(file))
	isOfRepository := path.Base(file) == headName || strings.Contains(strings.ToLower("/"+file+"/"), "/"+repositoryName+"/")
	if kept := filepath.Join(keepIn, file); err == nil && info.Mode().IsRegular() && !isOfRepository && os.MkdirAll(filepath.Dir(kept), files.PrivateDir) == nil {
		_ = os.Rename(g.path(file), kept)
	}
}

func (g Guard) remove(name string) error {
	if err := scratch.RemoveAll(g.path(name)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return errors.Join(os.Chmod(g.path(path.Dir(name)), 0o755), scratch.RemoveAll(g.path(name)))
}

// restore makes room: it takes away whatever is at the path, and a file or a link that is where a folder was.
func (g Guard) restore(file string, number int) error {
	for i := range len(file) {
		if folder := g.path(file[:i]); file[i] == '/' && !isFolder(folder) {
			if err := errors.Join(g.remove(file[:i]), os.Mkdir(folder, 0o755)); err != nil {
				return err
			}
		}
	}
	if err := g.remove(file); err != nil {
		return err
	}
	return untracked.Duplicate(g.backup(number), g.path(file))
}
