package settings

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// CheckoutFolders is RepositoryFolders for the user's own checkout, of which the working directory may be a copy.
func CheckoutFolders(c sdk.Context) []string {
	return RepositoryFolders(sdk.Context{Dir: cmp.Or(c.CheckoutDir, c.Dir)})
}

// MainCheckout is the root of the user's checkout or, if that is a linked worktree, of the checkout that it is linked to.
// CLIs keep their trust and their other settings for a project under that path.
func MainCheckout(c sdk.Context) string {
	root := CheckoutFolders(c)[0]
	gitFile := filepath.Join(root, ".git")
	record := pathIn(gitFile, "gitdir:")
	checkout, linked := strings.CutSuffix(filepath.Dir(record), "/.git/worktrees")
	// Any folder can claim to be a worktree, so the checkout has to name it too.
	if !linked || pathIn(filepath.Join(record, "gitdir"), "") != gitFile {
		return root
	}
	return checkout
}

// pathIn returns the path that one of git's one-line files holds, or "" if it holds none.
func pathIn(file, prefix string) string {
	content, err := Read(file)
	if err != nil || len(content) == 0 {
		return ""
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	return resolved
}
