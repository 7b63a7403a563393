package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// CheckVersion refuses a git that cannot merge without a checkout, which every apply needs.
func CheckVersion(ctx context.Context) error {
	said, err := Repo{Dir: "/"}.Output(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(said, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return fault.Usage.Errorf("worktrees need git 2.38 or later, and the one on PATH says %q; upgrade it, on Ubuntu from ppa:git-core/ppa", said)
	}
	return nil
}

// RootOf returns the nearest folder from dir up that is the root of a repository, or "". It starts no git.
func RootOf(dir string) string {
	for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, found := At(dir); found {
			return dir
		}
	}
	return ""
}

// At returns the repository whose root is dir. It starts no git. An empty .git folder, which a CLI's sandbox can leave, is none.
func At(dir string) (r Repo, found bool) {
	if dir == "" {
		return Repo{}, false
	}
	r = Repo{Dir: dir, GitDir: filepath.Join(dir, ".git")}
	if _, err := os.Lstat(filepath.Join(r.GitDir, "HEAD")); err == nil {
		return r, true
	}
	named, err := ReadPath(r.GitDir, "gitdir: ")
	r.GitDir = named
	return r, err == nil && named != ""
}

// CommonDir is the git folder that all checkouts of the repository share.
func (r Repo) CommonDir() (string, error) {
	common, err := ReadPath(filepath.Join(r.GitDir, "commondir"), "")
	if err == nil {
		common, err = filepath.EvalSymlinks(cmp.Or(common, r.GitDir))
	}
	if err != nil {
		return "", fault.Unfit.Errorf("the repository of %s cannot be found; if it has been moved, move it back: %w", r.Dir, err)
	}
	return common, nil
}

// OwnObjects is the folder in which the repository keeps its objects.
func (r Repo) OwnObjects() (string, error) {
	common, err := r.CommonDir()
	return filepath.Join(common, "objects"), err
}

// ReadPath reads one of git's files that hold a path after a prefix. It returns "" if the file is missing or has none.
func ReadPath(file, prefix string) (string, error) {
	content, err := files.ReadOptional(file)
	if err != nil {
		return "", err
	}
	path, ok := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	if !ok || path == "" {
		return "", nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return path, nil
}

// Init makes a git folder with no refs, for objects whose names are as long as that of sample. It costs less than starting git.
func Init(gitDir, sample string) error {
	for _, folder := range []string{"objects/pack", "objects/info", "refs/heads", "refs/tags", "info"} {
		if err := os.MkdirAll(filepath.Join(gitDir, folder), files.PrivateDir); err != nil {
			return err
		}
	}
	config := "[core]\n\trepositoryformatversion = 0\n"
	if len(sample) == 64 {
		config = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	if err := os.WriteFile(filepath.Join(gitDir, "config"), []byte(config), files.PrivateFile); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n"), files.PrivateFile)
}

// InitPlain is Init for a git folder that reads and writes files byte for byte, whatever their attributes say.
func InitPlain(gitDir, sample string) error {
	if err := Init(gitDir, sample); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(gitDir, "info", "attributes"), []byte("* -text -filter -ident -working-tree-encoding\n"), files.PrivateFile)
}
