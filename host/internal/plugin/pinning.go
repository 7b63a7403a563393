package plugin

import (
	"context"
	"maps"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pin"
)

// LocalRelease describes a binary on this machine for a lock: that version of the plugin, or else the one in use.
// If the locks refuse every copy, that is the first one found.
func (c *Catalog) LocalRelease(ctx context.Context, scope pin.Scope, id, version string) (pin.Release, error) {
	key, err := c.locks[scope].KeyFor(id, pin.Key{})
	if err != nil {
		return pin.Release{}, err
	}
	if key != (pin.Key{}) {
		return c.releaseIn(c.locks[scope], key, id, version)
	}
	candidates := slices.Collect(c.copies(id))
	if inUse, err := c.choose(id, ""); err == nil && version == "" {
		candidates = slices.Insert(candidates, 0, inUse)
	}
	var versions []string
	for _, e := range c.store().entries(id) {
		if e.Platform != pin.Here {
			continue
		}
		versions = append(versions, e.Version)
		if e.Version == version {
			candidates = append(candidates, Binary{Path: e.Path})
		}
	}
	for _, binary := range candidates {
		e, err := c.describeLocal(ctx, scope, id, binary.Path, version)
		if err != nil {
			return pin.Release{}, err
		}
		versions = append(versions, e.Version)
		if version == "" || e.Version == version {
			return pin.Release{Version: e.Version, SHA256: map[string]pin.Sum{pin.Here: e.Sum}}, nil
		}
	}
	if len(versions) == 0 {
		if owner := offering(c.List(ctx), id); owner != "" {
			return pin.Release{}, fault.Missing.Errorf("%s is a runtime of the plugin %s; pin that", id, owner)
		}
		return pin.Release{}, fault.Missing.Errorf("no plugin %q (plugins: %s); install it first, or pin a release with --from", id, fault.Choices(c.PluginIDs()))
	}
	slices.Sort(versions)
	return pin.Release{}, fault.Missing.Errorf("name a version of %s that is on this machine (%s) as %[1]s@VERSION, or pin a release with --from", id, fault.Choices(slices.Compact(versions)))
}

// releaseIn is LocalRelease for a lock with a key. That takes no new binary from this machine, so none is run to read its version.
func (c *Catalog) releaseIn(lock pin.Lock, key pin.Key, id, version string) (pin.Release, error) {
	isWanted := func(r pin.Release) bool { return r.Version == version }
	if inUse, err := c.choose(id, ""); err == nil && version == "" {
		isWanted = func(r pin.Release) bool { return r.SHA256[pin.Here] == inUse.Sum }
	}
	i := slices.IndexFunc(lock.Plugins[id], isWanted)
	if i < 0 {
		return pin.Release{}, lock.UnsignedError(id, key)
	}
	return lock.Plugins[id][i], nil
}

// describeLocal runs a binary only if neither the store nor a lock can tell its version, and no more trusted lock refuses it.
func (c *Catalog) describeLocal(ctx context.Context, scope pin.Scope, id, path, version string) (e entry, err error) {
	if stored, ok := entryAt(path); ok && version != "" && stored.Version != version {
		return stored, nil
	} else if ok {
		return stored, stored.check()
	}
	e = entry{Path: path}
	e.Sum, err = pin.SumOf(path)
	if err != nil || identifyBy(c.locks, &e) {
		return e, err
	}
	if above := c.locks[:scope].Naming(id); len(above) > 0 && above.Approving(id, pin.Here, e.Sum) == nil {
		return e, fault.Usage.Errorf("%s (sha256 %s) is not approved by %s, so it was not run; change that lock first", path, e.Sum, fault.Choices(above.Paths()))
	}
	if err := c.identify(ctx, &e, path); err != nil {
		return e, err
	}
	if e.ID != id {
		return e, fault.Usage.Errorf("%s calls itself %q, not %q", path, e.ID, id)
	}
	return e, nil
}

// Repin returns a plugin's releases with release as the only one or, with add, as one more.
// It keeps the CLI's range unless a new one is given, and what is known of the other platforms of the same release.
func Repin(old []pin.Release, release pin.Release, cli *pin.Range, add bool) []pin.Release {
	same := slices.IndexFunc(old, func(r pin.Release) bool { return r.Version == release.Version })
	if same >= 0 && release.Source == nil {
		if sum, here := old[same].SHA256[pin.Here]; !here || sum == release.SHA256[pin.Here] {
			local := release.SHA256
			release.SHA256 = maps.Clone(old[same].SHA256)
			maps.Copy(release.SHA256, local)
			release.Source = old[same].Source
		}
	}
	if cli != nil {
		release.CLI = *cli
	} else if len(old) > 0 {
		release.CLI = old[max(same, 0)].CLI
	}
	if !add {
		return []pin.Release{release}
	}
	return append(slices.DeleteFunc(old, func(r pin.Release) bool { return r.Version == release.Version }), release)
}
