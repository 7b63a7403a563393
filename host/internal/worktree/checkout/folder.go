package checkout

// Folders of which git can make no copy by itself.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// usuallyIgnored stands for the .gitignore that such a folder lacks.
const usuallyIgnored = "node_modules/\n.venv/\nvenv/\n__pycache__/\ntarget/\n.env\n.env.*\n"

// LocateAny is Locate for any folder. For one that is in no repository with a commit, or in one that holds the user's home,
// apx keeps a git folder of its own, with one empty commit.
func LocateAny(ctx context.Context, h home.Home, dir string) (user git.Repo, prefix string, err error) {
	if err := git.CheckVersion(ctx); err != nil {
		return git.Repo{}, "", err
	}
	dir = paths.Real(dir)
	if root := git.RootOf(dir); root != "" && !paths.Inside(root, paths.Real(os.Getenv("HOME"))) {
		if user, prefix, err = locate(ctx, dir); fault.KindOf(err) != fault.Usage {
			return user, prefix, err
		}
	}
	user = git.Repo{Dir: dir, GitDir: paths.Real(h.Path("folders", fmt.Sprintf("%.12x", sha256.Sum256([]byte(dir)))))}
	if files.IsThere(user.GitDir) {
		return user, "", nil
	}
	return user, "", makeGitFolder(ctx, h, user.GitDir)
}

// makeGitFolder fills a temporary one, and then puts it in place, unless another process has been quicker.
func makeGitFolder(ctx context.Context, h home.Home, gitDir string) error {
	temporary, err := scratch.Make(h.Scratch())
	if err != nil {
		return err
	}
	defer temporary.Remove()
	repo := git.Repo{Dir: temporary.Path, GitDir: temporary.Join("git")}.Isolated()
	if err := git.Init(repo.GitDir, ""); err != nil {
		return err
	}
	if err := repo.Run(ctx, "commit", "--quiet", "--allow-empty", "--message", "A folder with no commit"); err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(filepath.Join(repo.GitDir, "info", "exclude"), []byte(usuallyIgnored), files.PrivateFile), os.MkdirAll(filepath.Dir(gitDir), files.PrivateDir))
	if err == nil {
		err = os.Rename(repo.GitDir, gitDir)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
