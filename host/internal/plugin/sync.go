package plugin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
)

// Need is a binary that the locks name.
type Need struct {
	Change
	// Source is where to get it, as the most trusted lock that has one says.
	Source string

	fromProject bool
}

func (n Need) entry(path string) entry {
	return entry{ID: n.ID, Version: n.Version, Platform: n.Platform, Sum: pin.Sum{Hex: n.SHA256}, Path: path}
}

// Needs lists what all the locks agree on, for this machine or for every platform. Those already here have a Path.
func (c *Catalog) Needs(allPlatforms bool) (needs []Need, err error) {
	for _, id := range c.locks.IDs() {
		locks := c.locks.Naming(id)
		for _, release := range locks[0].Plugins[id] {
			for _, platform := range slices.Sorted(maps.Keys(release.SHA256)) {
				sum := release.SHA256[platform]
				approving := locks.Approving(id, platform, sum)
				if approving == nil || platform != pin.Here && !allPlatforms {
					continue
				}
				need := Need{Change: Change{ID: id, Version: release.Version, Platform: platform, SHA256: sum.Hex, Action: "present"}}
				need.Path = c.localCopy(id, sum)
				if i := slices.IndexFunc(approving, func(r pin.Release) bool { return r.Source[platform] != "" }); i >= 0 {
					need.Source, need.fromProject = resolveSource(locks[i], approving[i].Source[platform]), locks[i].Scope == pin.Project
				}
				needs = append(needs, need)
			}
		}
		if len(needs) == 0 || needs[len(needs)-1].ID != id {
			err = errors.Join(err, c.noAgreement(id))
		}
	}
	return needs, err
}

func resolveSource(lock pin.Lock, source string) string {
	source = home.Expand(source)
	if isURL(source) || filepath.IsAbs(source) {
		return source
	}
	return filepath.Join(filepath.Dir(lock.Path), source)
}

// localCopy returns a file on this machine with that checksum, or "". An altered one in the store hides any other, as it does from a run.
func (c *Catalog) localCopy(id string, sum pin.Sum) string {
	for _, e := range c.store().entries(id) {
		if e.Sum == sum && e.check() == nil {
			return e.Path
		} else if e.Sum == sum {
			return ""
		}
	}
	return c.discovered(id, sum)
}

func (c *Catalog) discovered(id string, sum pin.Sum) string {
	for binary := range c.copies(id) {
		if altered(binary.Path, sum) == nil {
			return binary.Path
		}
	}
	return ""
}

// Mirror is the folder that runtimes.toml names in place of downloads, if any.
func (c *Catalog) Mirror() string { return c.settings.PluginMirror }

// Sync puts a needed binary in the store, from the mirror if one is given and else from its source.
// Only the locks that name it will find it there. Nothing is run.
func (c *Catalog) Sync(ctx context.Context, need Need, mirror string) (Change, error) {
	if need.Path != "" {
		return need.Change, nil
	}
	if err := c.makeStore(); err != nil {
		return Change{}, err
	}
	path := c.discovered(need.ID, pin.Sum{Hex: need.SHA256})
	if path == "" && mirror != "" {
		mirrored := shelf(mirror).entries(need.ID)
		i := slices.IndexFunc(mirrored, func(e entry) bool { return e.Sum.Hex == need.SHA256 })
		if i < 0 {
			return Change{}, fault.Usage.Errorf("the mirror %s has no %s %s for %s; fill it with `apx plugin mirror`", mirror, need.ID, need.Version, need.Platform)
		}
		path = mirrored[i].Path
	}
	stored, err := c.shelve(ctx, need, path, c.store())
	return changeOf(stored, "installed"), err
}

// FillMirror copies a needed binary into a mirror. It leaves a project's sources to Sync, which asks first.
func (c *Catalog) FillMirror(ctx context.Context, need Need, mirror string) (Change, error) {
	for _, e := range shelf(mirror).entries(need.ID) {
		if e.Sum.Hex == need.SHA256 && e.Platform == need.Platform && e.check() == nil {
			return changeOf(e, "present"), nil
		}
	}
	if need.Path == "" && need.fromProject {
		return Change{}, fault.Usage.Errorf("%s %s for %s is not on this machine; fetch it with `apx plugin sync --all-platforms`", need.ID, need.Version, need.Platform)
	}
	mirrored, err := c.shelve(ctx, need, need.Path, shelf(mirror))
	return changeOf(mirrored, "mirrored"), err
}

// shelve puts the file at path on a shelf or, with no path, the binary from the need's source.
func (c *Catalog) shelve(ctx context.Context, need Need, path string, to shelf) (entry, error) {
	if path != "" {
		return to.put(need.entry(path))
	}
	if need.Source == "" {
		return entry{}, fault.Usage.Errorf("no lock says where to get %s %s for %s; install it by hand, or pin it again with --from", need.ID, need.Version, need.Platform)
	}
	staged, err := c.stage()
	if err != nil {
		return entry{}, err
	}
	defer staged.discard()
	file, err := c.fetch(ctx, staged, need.Source)
	if err != nil {
		return entry{}, err
	}
	binaries, err := staged.unpack(file)
	if err != nil {
		return entry{}, err
	}
	var found string
	for _, binary := range binaries {
		sum, err := pin.SumOf(binary)
		if err == nil && sum.Hex == need.SHA256 {
			return to.put(need.entry(binary))
		}
		found = cmp.Or(found, sum.Hex)
		if filepath.Base(binary) == filePrefix+need.ID {
			found = sum.Hex
		}
	}
	return entry{}, fault.Usage.Errorf("%s does not hold the pinned %s %s, so nothing was installed\n  pinned: %s\n  found:  %s", Shown(need.Source), need.ID, need.Version, need.SHA256, found)
}
