package clone

// Lending the repository to a sandbox. Git runs what a repository's own files tell it to, so the sandbox gets a git folder
// that is made for it, and only data is taken back from that: refs, logs, the index and objects.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// data has the files and the folders that say where a repository stands.
var data = []string{
	"HEAD", "packed-refs", "shallow", "ORIG_HEAD", "FETCH_HEAD", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD",
	"REBASE_HEAD", "info/exclude", "info/sparse-checkout", "refs", "logs", "rebase-merge", "rebase-apply",
}

// History is the folders of objects that the lent repositories borrow. They are not at their own paths, where the run's copy may be.
type History struct {
	folders []string
	Mounts  []sandbox.Mount
}

// show returns where a folder of objects is inside. Git LFS looks for its own beside it.
func (h *History) show(objects string) string {
	number := slices.Index(h.folders, objects)
	place := filepath.Join("/.apx/history", strconv.Itoa(cmp.Or(number+1, len(h.folders)+1)))
	if number < 0 {
		h.folders = append(h.folders, objects)
		h.Mounts = append(h.Mounts, sandbox.Mount{At: place + "/objects", Source: objects})
		if files.IsThere(filepath.Join(objects, "info", "alternates")) {
			h.Mounts = append(h.Mounts, sandbox.Mount{At: place + "/objects/info"})
		}
		if lfs, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(objects), "lfs", "objects")); err == nil {
			h.Mounts = append(h.Mounts, sandbox.Mount{At: place + "/lfs/objects", Source: lfs})
		}
	}
	return place + "/objects"
}

// Lend makes the git folder that a sandbox is to have in place of the clone's. index names the file that is the index there.
func (c Clone) Lend(folder, index string, users []git.Setting, history *History) error {
	if err := git.Init(folder, c.Head); err != nil {
		return err
	}
	lent := Clone{Own: git.Repo{GitDir: folder}}
	contents, err := dataIn(c.Own.GitDir, append([]string{"info/attributes", "hooks/pre-push"}, data...))
	if err != nil {
		return err
	}
	config, err := files.Read(lent.path("config"))
	if err != nil {
		return err
	}
	contents["config"] = string(config) + git.PortableConfig(users) + ownSettings
	own := c.path("objects")
	for _, objects := range append([]string{own}, git.AlternatesOf(own)...) {
		if files.IsThere(objects) {
			contents["objects/info/alternates"] += history.show(objects) + "\n"
		}
	}
	keys, _ := files.Names(c.path(cryptKeys)) // Most have none.
	for _, name := range keys {
		key, _ := files.Read(c.path(filepath.Join(cryptKeys, name))) // git-crypt says so itself.
		contents[filepath.Join(cryptKeys, name)] = string(key)
	}
	for name, content := range contents {
		if err := errors.Join(os.MkdirAll(filepath.Dir(lent.path(name)), files.PrivateDir), os.WriteFile(lent.path(name), []byte(content), 0o700)); err != nil {
			return err
		}
	}
	// Git replaces an index and never writes into it, so a second name will do.
	if err := os.Link(c.path(index), lent.path("index")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return git.CopyIndex(c.path(index), lent.path("index"))
	}
	return nil
}

// dataIn reads the plain files at or under some names of a git folder. It follows no link.
func dataIn(gitDir string, names []string) (map[string]string, error) {
	contents := map[string]string{}
	err := filepath.WalkDir(gitDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == gitDir {
			return err
		}
		name := path[len(gitDir)+1:]
		isWanted := slices.ContainsFunc(names, func(wanted string) bool { return strings.HasPrefix(name+"/", wanted+"/") })
		if entry.IsDir() && !isWanted && !slices.ContainsFunc(names, func(wanted string) bool { return strings.HasPrefix(wanted, name+"/") }) {
			return fs.SkipDir
		}
		if isWanted && entry.Type().IsRegular() && !strings.HasSuffix(name, ".lock") {
			content, err := files.Read(path)
			contents[name] = string(content)
			return err
		}
		return nil
	})
	return contents, err
}

// TakeBack brings the clone to where a lent git folder stands, once no process is left in the sandbox. It may be called again.
func (c Clone) TakeBack(ctx context.Context, folder, index string) error {
	scratch.Unlock(folder)
	theirs, err := dataIn(folder, data)
	if err != nil || theirs["HEAD"] == "" { // The run has wrecked it, and only its files count.
		return err
	}
	if err := c.takeObjects(ctx, folder); err != nil {
		return err
	}
	// A rebase that is continued runs what its list says, and the strategy that it names.
	delete(theirs, "rebase-merge/strategy")
	if todo, found := theirs["rebase-merge/git-rebase-todo"]; found {
		theirs["rebase-merge/git-rebase-todo"] = regexp.MustCompile(`(?m)^\s*(x|exec)\b.*$`).ReplaceAllString(todo, "")
	}
	ours, err := dataIn(c.Own.GitDir, data)
	for name := range ours {
		if _, stays := theirs[name]; !stays {
			err = errors.Join(err, os.Remove(c.path(name)))
			for above := filepath.Dir(name); above != "." && above != "refs"; above = filepath.Dir(above) {
				_ = os.Remove(c.path(above)) // It stays unless it is empty.
			}
		}
	}
	for name, content := range theirs {
		if old, wasThere := ours[name]; !wasThere || old != content {
			_ = os.Remove(c.path(name)) // An empty folder may be in the way.
			err = errors.Join(err, c.write(name, content, files.PrivateFile))
		}
	}
	if info, statErr := os.Lstat(filepath.Join(folder, "index")); statErr == nil && info.Mode().IsRegular() {
		err = errors.Join(err, os.Rename(filepath.Join(folder, "index"), c.path(index)))
	}
	return err
}

// takeObjects has git name each anew by its content, since a sandbox could store one under another's name.
func (c Clone) takeObjects(ctx context.Context, folder string) error {
	objects, hasAny := filepath.Join(folder, "objects"), false
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(folder, path) // Both are absolute.
		switch isObject, isOfLFS := strings.HasPrefix(name+"/", "objects/"), strings.HasPrefix(name, "lfs/objects/"); {
		case err != nil || entry.IsDir():
			return err
		case isObject && (!entry.Type().IsRegular() || strings.HasPrefix(name, "objects/info/") || strings.HasSuffix(name, "multi-pack-index")):
			return os.Remove(path)
		case isObject:
			hasAny = true
		case isOfLFS && entry.Type().IsRegular() && !files.IsThere(c.path(name)):
			return errors.Join(os.MkdirAll(filepath.Dir(c.path(name)), files.PrivateDir), os.Rename(path, c.path(name)))
		}
		return nil
	})
	if err != nil || !hasAny {
		return err
	}
	own := c.Own.In(c.Own.GitDir)
	lent := own.WithObjects(objects)
	names, err := lent.Output(ctx, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
	if err != nil || names == "" {
		return err
	}
	pack, err := os.CreateTemp(filepath.Dir(folder), "pack")
	if err != nil {
		return err
	}
	defer pack.Close()
	if _, err := lent.Pipe(ctx, strings.NewReader(names+"\n"), pack, "pack-objects", "--quiet", "--stdout", "--window=0"); err != nil {
		return err
	}
	if _, err := pack.Seek(0, 0); err != nil {
		return err
	}
	_, err = own.Pipe(ctx, pack, nil, "index-pack", "--stdin")
	return err
}
