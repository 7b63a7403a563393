package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/sdk"
)

// shelf is a folder of plugins side by side, as ID/VERSION/PLATFORM-SHA256/apx-runtime-ID. The store and a mirror are both one.
type shelf string

func (c *Catalog) store() shelf { return shelf(c.home.Path("plugins", "store")) }

// entry is a binary on a shelf, as its path describes it.
type entry struct {
	ID, Version, Platform string
	Sum                   pin.Sum
	Path                  string
}

func (e entry) check() error { return altered(e.Path, e.Sum) }

// installedMark is beside a binary that a user installed, as opposed to one that only serves a lock.
func (e entry) installedMark() string { return filepath.Join(filepath.Dir(e.Path), "installed") }

// entryAt tells whether a path has the form of one on a shelf.
func entryAt(path string) (entry, bool) {
	parts := strings.Split("///"+path, "/")
	parts = parts[len(parts)-4:]
	platform, sum, _ := strings.Cut(parts[2], "-")
	e := entry{ID: parts[0], Version: parts[1], Platform: platform, Path: path}
	return e, home.IsName(e.ID) && parts[3] == filePrefix+e.ID && pin.IsVersion(e.Version) && e.Sum.UnmarshalText([]byte(sum)) == nil
}

// entries lists a plugin's binaries, newest first. An id of * lists every plugin's.
func (s shelf) entries(id string) []entry {
	var found []entry
	for _, path := range sdk.FindFiles(string(s), id+"/*/*/"+filePrefix+"*") {
		if e, ok := entryAt(path); ok {
			found = append(found, e)
		}
	}
	slices.SortStableFunc(found, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), pin.CompareVersions(b.Version, a.Version))
	})
	return found
}

// put copies the file at e.Path onto the shelf in one step, if it has the checksum that e says.
func (s shelf) put(e entry) (entry, error) {
	source, err := os.Open(e.Path)
	if err != nil {
		return e, err
	}
	defer source.Close()
	e.Path = filepath.Join(string(s), e.ID, e.Version, e.Platform+"-"+e.Sum.Hex, filePrefix+e.ID)
	return e, files.WriteWith(e.Path, 0o755, func(w io.Writer) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(w, hash), source); err != nil {
			return err
		}
		if sum := hex.EncodeToString(hash.Sum(nil)); sum != e.Sum.Hex {
			return fault.Usage.Errorf("%s has been altered\n  expected: %s\n  found:    %s", source.Name(), e.Sum, sum)
		}
		return nil
	})
}

// makeStore makes the folder private, which writing a binary into it would not.
func (c *Catalog) makeStore() error { return os.MkdirAll(string(c.store()), files.PrivateDir) }

// lockStore serializes changes to the links.
func (c *Catalog) lockStore(ctx context.Context) (*os.File, error) {
	return files.Lock(ctx, c.home.Path("plugins", ".store.lock"))
}

// activate makes a stored binary the one that discovery finds. The caller holds the store's lock.
func (c *Catalog) activate(e entry) error {
	link := c.home.Path("plugins", filePrefix+e.ID)
	target, err := filepath.Rel(filepath.Dir(link), e.Path)
	if err != nil {
		return err
	}
	temp := c.home.Path("plugins", ".link")
	_ = os.Remove(temp) // left by a crash
	if err := os.WriteFile(e.installedMark(), nil, files.PrivateFile); err != nil {
		return err
	}
	if err := os.Symlink(target, temp); err != nil {
		return err
	}
	return os.Rename(temp, link)
}

// Remove deletes a plugin from the store: one version, or all if version is empty.
func (c *Catalog) Remove(ctx context.Context, id, version string) (removed []Change, err error) {
	lock, err := c.lockStore(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	var left []entry
	var versions []string
	for _, e := range c.store().entries("*") {
		if e.ID != id {
			continue
		}
		versions = append(versions, e.Version)
		if version != "" && e.Version != version {
			left = append(left, e)
			continue
		}
		if err := os.RemoveAll(filepath.Join(string(c.store()), id, e.Version)); err != nil {
			return removed, err
		}
		removed = append(removed, changeOf(e, "removed"))
	}
	if len(removed) == 0 {
		return nil, fault.NotFound.Errorf("%s is not in the store (its versions there: %s); apx removes only what `apx plugin install` or `sync` put there",
			strings.TrimSuffix(id+"@"+version, "@"), fault.Choices(slices.Compact(versions)))
	}
	link := c.home.Path("plugins", filePrefix+id)
	if _, err := os.Stat(link); !errors.Is(err, fs.ErrNotExist) {
		return removed, nil
	}
	_ = os.Remove(link) // dangling, if it is there
	for _, e := range left {
		if _, err := os.Stat(e.installedMark()); err == nil {
			return removed, c.activate(e)
		}
	}
	return removed, nil
}

// Change is what a command did with one binary.
type Change struct {
	ID       string `json:"id"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
	SHA256   string `json:"sha256"`
	Path     string `json:"path"`
	// Action is installed, present, mirrored or removed.
	Action string `json:"action"`
}

func changeOf(e entry, action string) Change {
	return Change{ID: e.ID, Version: e.Version, Platform: e.Platform, SHA256: e.Sum.Hex, Path: e.Path, Action: action}
}
