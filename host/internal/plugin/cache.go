package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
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

// cached returns what compute gave for name when the files last had this identity. Only answers that compute says to keep are kept.
func cached[T any](c *Catalog, name, identity string, refresh bool, compute func() (value T, keep bool)) T {
	hash := sha256.Sum256([]byte(name))
	path := c.home.Path("cache", hex.EncodeToString(hash[:16])+".json")
	var stored struct {
		Identity string
		Time     time.Time
		Value    T
	}
	data, err := files.Read(path)
	if !refresh && err == nil && json.Unmarshal(data, &stored) == nil && stored.Identity == identity && time.Since(stored.Time).Abs() < cacheLife {
		return stored.Value
	}
	value, keep := compute()
	stored.Identity, stored.Time, stored.Value = identity, time.Now(), value
	data, err = json.Marshal(stored)
	if keep && err == nil && os.MkdirAll(filepath.Dir(path), files.PrivateDir) == nil {
		_ = files.Swap(path, data) // without it the next call only takes longer
	} else {
		_ = os.Remove(path)
	}
	return value
}

// detectCached is Detect, remembered for as long as neither the CLI nor the plugin changes. The plugin must have started.
func (r *Runtime) detectCached(ctx context.Context, refresh bool) (found sdk.Detection, err error) {
	setting, _ := r.Context()
	found = cached(r.catalog, "detect "+r.Name, identity(setting.Binary, r.Binary.Path, r.catalog.home.SettingsPath()), refresh, func() (sdk.Detection, bool) {
		found, err = r.Detect(ctx)
		return found, found.Found
	})
	return found, err
}
