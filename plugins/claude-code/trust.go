package claudecode

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

// trusted tells whether the user has accepted Claude Code's own trust dialog for this project. Claude Code records that
// for a repository's main checkout, or for the folder itself outside any repository. A trusted folder above does not count.
func trusted(c sdk.Context) bool {
	var config struct {
		Projects map[string]struct{ HasTrustDialogAccepted bool }
	}
	if err := settings.ReadJSON(configPath(c), &config); err != nil {
		return false
	}
	root := settings.RepositoryFolders(sdk.Context{Dir: cmp.Or(c.CheckoutDir, c.Dir)})[0]
	return config.Projects[mainCheckout(root)].HasTrustDialogAccepted
}

// mainCheckout is the checkout that has root as a linked worktree, or else root itself.
func mainCheckout(root string) string {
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
	content, err := settings.Read(file)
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
