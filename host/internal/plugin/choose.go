package plugin

import (
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/internal/probe"
)

// choose returns the copy of a plugin that may run: the author's own build, the one that the locks approve, or the first found.
func (c *Catalog) choose(id, override string) (Binary, error) {
	if override != "" {
		return c.chooseDev(id, override)
	}
	if lock, refused := c.locks.Refusing(id); refused {
		return Binary{}, fault.Usage.Errorf("%s sets %s and does not pin %s; if you trust that plugin, pin it there", lock.Path, lock.Requirement(), id)
	}
	if c.isPinned(id) {
		binary, err := c.choosePinned(id)
		if err != nil {
			return Binary{}, err
		}
		if lock, refused := c.locks.RefusingUnsigned(id, binary.Sum); refused {
			return Binary{}, fault.Usage.Errorf("%s sets require_signatures, and the pin of %s has no key; "+
				"pin a signed release there with `apx plugin pin %[2]s --from MANIFEST --key FILE`", lock.Path, id)
		}
		return binary, nil
	}
	binary, found := c.firstCopy(id)
	if !found {
		return Binary{}, fault.Missing.Errorf("the plugin %s is not installed", id)
	}
	if e, stored := entryAt(binary.Path); stored {
		return binary, e.check()
	}
	return binary, nil
}

func (c *Catalog) firstCopy(id string) (Binary, bool) {
	for binary := range c.copies(id) {
		return binary, true
	}
	return Binary{}, false
}

func (c *Catalog) chooseDev(id, path string) (Binary, error) {
	if lock, strict := c.locks.Strict(); strict {
		return Binary{}, fault.Usage.Errorf("%s sets %s, which refuses the dev_plugin of %s; take it out of %s", lock.Path, lock.Requirement(), id, c.home.SettingsPath())
	}
	if !probe.Executable(path) {
		return Binary{}, fault.Missing.Errorf("%s: the dev_plugin of %s, %s, is not an executable; build it, or take the key out", c.home.SettingsPath(), id, path)
	}
	return Binary{ID: id, Path: path, Origin: originDev}, nil
}

func (c *Catalog) choosePinned(id string) (Binary, error) {
	approved, locks := c.locks.Approved(id), fault.Choices(c.locks.Naming(id).Paths())
	if len(approved) == 0 {
		return Binary{}, c.noAgreement(id)
	}
	stored := c.store().entries(id)
	for _, release := range approved {
		if i := slices.IndexFunc(stored, func(e entry) bool { return e.Platform == pin.Here && e.Sum == release.SHA256[pin.Here] }); i >= 0 {
			if err := stored[i].check(); err != nil {
				return Binary{}, err
			}
			return Binary{ID: id, Path: stored[i].Path, Origin: originInstalled, Sum: stored[i].Sum}, nil
		}
	}
	var mismatch error
	for binary := range c.copies(id) {
		sum, err := pin.SumOf(binary.Path)
		if err == nil && c.locks.Approving(id, pin.Here, sum) != nil {
			binary.Sum = sum
			return binary, nil
		}
		if mismatch == nil {
			mismatch = fault.Usage.Errorf("%s is not the %s %s that %s pins, so it was not run\n  pinned: %s\n  found:  %s\n"+
				"Run `apx plugin sync` to get the pinned one, or pin this one if you trust it.",
				binary.Path, id, approved[0].Version, locks, approved[0].SHA256[pin.Here], foundOr(sum, err))
		}
	}
	if mismatch != nil {
		return Binary{}, mismatch
	}
	return Binary{}, fault.Missing.Errorf("%s pins %s %s, which is not installed; run `apx plugin sync`", locks, id, approved[0].Version)
}

func foundOr(sum pin.Sum, err error) string {
	if err != nil {
		return err.Error()
	}
	return sum.Hex
}

func (c *Catalog) noAgreement(id string) error {
	var pinned []string
	for _, lock := range c.locks.Naming(id) {
		var versions []string
		for _, release := range lock.Plugins[id] {
			if _, here := release.SHA256[pin.Here]; here {
				versions = append(versions, fmt.Sprintf("%s, sha256 %.12s…", release.Version, release.SHA256[pin.Here]))
			}
		}
		if len(versions) == 0 {
			return fault.Usage.Errorf("%s pins %s, but not for %s; add every platform with `apx plugin pin %[2]s --from MANIFEST`", lock.Path, id, pin.Here)
		}
		pinned = append(pinned, fmt.Sprintf("%s (%s)", lock.Path, fault.Choices(versions)))
	}
	return fault.Usage.Errorf("no version of %s is in all of its locks: %s; make them agree", id, fault.Choices(pinned))
}

// altered is the error for a file that is no longer what was pinned or installed.
func altered(path string, want pin.Sum) error {
	sum, err := pin.SumOf(path)
	if err == nil && sum == want {
		return nil
	}
	return fault.Usage.Errorf("%s has been altered, so it was not run\n  expected: %s\n  found:    %s\nInstall it again, or run `apx plugin sync`.", path, want, foundOr(sum, err))
}
