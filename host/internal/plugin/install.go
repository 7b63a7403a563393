package plugin

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// Install puts the plugins of a binary, an archive, a folder or an https URL in the store, and makes them the ones that discovery finds.
// want, if given, is the checksum of the source or of a binary in it.
func (c *Catalog) Install(ctx context.Context, source string, want pin.Sum) ([]Change, error) {
	needsLock := isURL(source) && want == pin.Sum{}
	unchecked := fault.Usage.Errorf("a download needs a checksum, and no lock has one for %s; pass --sha256, or pin it first with `apx plugin pin ID --from MANIFEST`", Shown(source))
	if needsLock && !c.PinsAny() {
		return nil, unchecked
	}
	staged, err := c.stage()
	if err != nil {
		return nil, err
	}
	defer staged.discard()
	found, err := c.gather(ctx, staged, source, want)
	if err != nil {
		return nil, err
	}
	var ready []entry
	forProject := map[string]bool{} // a project's lock may vouch for a download, but only for itself
	for _, e := range found {
		switch {
		case identifyBy(c.locks[:pin.Project], &e):
		case needsLock && identifyBy(c.locks, &e):
			forProject[e.ID] = true
		case needsLock:
			continue
		default:
			if err := c.identify(ctx, &e, Shown(source)); err != nil {
				return nil, err
			}
		}
		ready = append(ready, e)
	}
	if len(ready) == 0 {
		return nil, unchecked
	}
	lock, err := c.lockStore(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	var changes []Change
	for _, e := range ready {
		e, err = c.store().put(e)
		if err == nil && !forProject[e.ID] {
			err = c.activate(e)
		}
		if err != nil {
			return changes, err
		}
		changes = append(changes, changeOf(e, "installed"))
	}
	return changes, nil
}

// gather stages a source's binaries for this machine, and keeps those that want vouches for.
func (c *Catalog) gather(ctx context.Context, staged staging, source string, want pin.Sum) ([]entry, error) {
	var all []entry
	var sums []string
	for _, file := range c.filesOf(source) {
		copied, err := c.fetch(ctx, staged, file.Path)
		if err != nil {
			return nil, err
		}
		whole, err := pin.SumOf(copied)
		if err != nil {
			return nil, err
		}
		if file.Sum != (pin.Sum{}) && file.Sum != whole {
			return nil, file.check()
		}
		sums = append(sums, whole.Hex)
		binaries, err := staged.unpack(copied)
		if err != nil {
			return nil, err
		}
		for _, binary := range binaries {
			sum, err := pin.SumOf(binary)
			if err != nil {
				return nil, err
			}
			if want == (pin.Sum{}) || want == whole || want == sum {
				all = append(all, entry{Platform: pin.Here, Sum: sum, Path: binary})
			}
		}
	}
	switch {
	case len(sums) == 0:
		return nil, fault.Usage.Errorf("%s holds no plugin binary for %s; to install an archive in it, name that file", source, pin.Here)
	case len(all) == 0:
		return nil, fault.Usage.Errorf("%s does not have the checksum that was given, so nothing was installed\n  given: %s\n  found: %s", Shown(source), want, strings.Join(sums, ", "))
	}
	return all, nil
}

// filesOf returns a source itself or, for a folder, the plugins in it. Of a mirror's versions it takes the pinned one, else the newest.
func (c *Catalog) filesOf(source string) []entry {
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return []entry{{Path: source}}
	}
	mirrored := slices.DeleteFunc(shelf(source).entries("*"), func(e entry) bool {
		return e.Platform != pin.Here || c.isPinned(e.ID) && c.locks.Approving(e.ID, pin.Here, e.Sum) == nil
	})
	found := slices.CompactFunc(mirrored, func(a, b entry) bool { return a.ID == b.ID })
	for _, path := range sdk.FindFiles(source, filePrefix+"*") {
		if home.IsName(strings.TrimPrefix(filepath.Base(path), filePrefix)) && probe.Executable(path) {
			found = append(found, entry{Path: path})
		}
	}
	return found
}

// identifyBy fills in the id and version of a binary that the locks approve, which then need not be run.
func identifyBy(locks pin.Set, e *entry) bool {
	for _, id := range locks.IDs() {
		if releases := locks.Approving(id, pin.Here, e.Sum); releases != nil {
			e.ID, e.Version = id, releases[0].Version
			return true
		}
	}
	return false
}

// identify runs a binary that the user has named, to read its id and version.
func (c *Catalog) identify(ctx context.Context, e *entry, name string) error {
	if lock, strict := c.locks.Strict(); strict && lock.Scope == pin.System {
		return fault.Usage.Errorf("%s sets %s and does not have the checksum of %s, %s, so it was not run", lock.Path, lock.Requirement(), name, e.Sum)
	}
	client, err := pluginclient.Start(ctx, e.Path, c.options)
	if err != nil {
		return fault.Usage.Errorf("%s is not a plugin that works on %s: %w", name, pin.Here, err)
	}
	client.Close()
	e.ID, e.Version = client.Info.ID, strings.TrimPrefix(client.Info.Version, "v")
	if !home.IsName(e.ID) || !pin.IsVersion(e.Version) {
		return fault.Usage.Errorf("%s calls itself %q, version %q; `apx plugin test` says what is wrong with that", name, e.ID, e.Version)
	}
	return nil
}
