package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/sdk"
)

// cacheLife bounds how long a version manager's shim, which never changes, can hide an upgrade behind it.
const cacheLife = 24 * time.Hour

// identity changes whenever one of the files is replaced or written to.
func identity(paths ...string) string {
	var text strings.Builder
	for _, path := range paths {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // a missing file is all zeros
		fmt.Fprintln(&text, path, stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
	}
	return text.String()
}

// detectCached is Detect, remembered for as long as neither the CLI nor the plugin changes. The plugin must have started.
// Only a CLI that was found is remembered.
func (r *Runtime) detectCached(ctx context.Context, refresh bool) (sdk.Detection, error) {
	type remembered struct {
		Identity string
		Time     time.Time
		Value    sdk.Detection
	}
	setting, _ := r.Context()
	current := identity(setting.Binary, r.Binary.Path, r.catalog.home.SettingsPath())
	hash := sha256.Sum256([]byte("detect " + r.Name))
	path := r.catalog.home.Path("cache", hex.EncodeToString(hash[:16])+".json")
	var stored remembered
	if !refresh && files.ReadJSON(path, &stored) == nil && stored.Identity == current && time.Since(stored.Time).Abs() < cacheLife {
		return stored.Value, nil
	}
	found, detectErr := r.Detect(ctx)
	if found.Found && os.MkdirAll(filepath.Dir(path), files.PrivateDir) == nil {
		_ = files.SwapJSON(path, remembered{Identity: current, Time: time.Now(), Value: found}) // Without it the next call only takes longer.
	} else {
		_ = os.Remove(path)
	}
	return found, detectErr
}
