package geminifamily

import (
	"encoding/json"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// The levels in the trustedFolders.json of Gemini CLI and its fork Qwen Code.
const (
	trustFolder = "TRUST_FOLDER"
	trustParent = "TRUST_PARENT"
	doNotTrust  = "DO_NOT_TRUST"
)

// WorktreeTrust returns a trustedFolders.json that trusts a worktree if, and only if, the user's own at path trusts its checkout.
func WorktreeTrust(c sdk.Context, path string) ([]byte, error) {
	var rules map[string]string
	if err := settings.ReadJSON(path, &rules); err != nil {
		return nil, err
	}
	level := doNotTrust
	if trusts(rules, settings.RealPath(c.CheckoutDir)) {
		level = trustFolder
	}
	return json.Marshal(map[string]string{settings.RealPath(c.Dir): level})
}

// trusts goes by the rule for the nearest folder. Of two for one folder, distrust wins.
func trusts(rules map[string]string, dir string) bool {
	trusted := map[string]bool{}
	distrusted := map[string]bool{}
	for folder, level := range rules {
		switch level {
		case trustFolder:
			trusted[settings.RealPath(folder)] = true
		case trustParent:
			trusted[settings.RealPath(filepath.Dir(folder))] = true
		default:
			distrusted[settings.RealPath(folder)] = true
		}
	}
	for folder := dir; !distrusted[folder]; folder = filepath.Dir(folder) {
		if trusted[folder] {
			return true
		}
		if folder == filepath.Dir(folder) {
			break
		}
	}
	return false
}
