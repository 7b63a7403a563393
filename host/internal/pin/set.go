package pin

import (
	"maps"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/home"
)

// Set is the locks that bind in one place, the most trusted first.
type Set []Lock

// Load reads the system's lock, the user's, and that of each project whose root is not empty.
func Load(h home.Home, projectRoots ...string) (Set, error) {
	set := Set{{Scope: System, Path: PathOf(System, h, "")}, {Scope: User, Path: PathOf(User, h, "")}}
	for _, root := range projectRoots {
		if root != "" {
			set = append(set, Lock{Scope: Project, Path: PathOf(Project, h, root)})
		}
	}
	for i, unread := range set {
		lock, err := read(unread.Scope, unread.Path)
		if err != nil {
			return nil, err
		}
		set[i] = lock
	}
	return set, nil
}

// IDs lists the plugins that any lock names.
func (s Set) IDs() []string {
	var ids []string
	for _, lock := range s {
		ids = slices.AppendSeq(ids, maps.Keys(lock.Plugins))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Naming returns the locks that pin a plugin.
func (s Set) Naming(id string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(l Lock) bool { return len(l.Plugins[id]) == 0 })
}

// Strict returns the first lock that refuses unpinned plugins, if any.
func (s Set) Strict() (Lock, bool) { return s.Refusing("") }

// Refusing returns a lock that refuses a plugin for having no pin, if any.
func (s Set) Refusing(id string) (Lock, bool) {
	for _, lock := range s {
		if lock.Requirement() != "" && len(s.trustedBy(lock).Naming(id)) == 0 {
			return lock, true
		}
	}
	return Lock{}, false
}

// RefusingUnsigned returns a lock that refuses a pinned binary for having no signature, if any.
func (s Set) RefusingUnsigned(id string, sum Sum) (Lock, bool) {
	for _, lock := range s {
		isSigned := slices.ContainsFunc(s.trustedBy(lock).Approving(id, Here, sum), Release.IsSigned)
		if lock.RequireSignatures && !isSigned {
			return lock, true
		}
	}
	return Lock{}, false
}

// trustedBy returns the locks whose pins can meet a lock's requirement: itself and the more trusted ones.
// Otherwise a cloned repository could let in what the user or the system keeps out.
func (s Set) trustedBy(lock Lock) Set {
	return slices.DeleteFunc(slices.Clone(s), func(other Lock) bool { return other.Scope >= lock.Scope && other.Path != lock.Path })
}

// Approving returns the release that has this checksum in each lock that pins the plugin, or nil unless all of them have one.
func (s Set) Approving(id, platform string, sum Sum) []Release {
	var approving []Release
	for _, lock := range s.Naming(id) {
		i := slices.IndexFunc(lock.Plugins[id], func(r Release) bool { return r.SHA256[platform] == sum && sum != Sum{} })
		if i < 0 {
			return nil
		}
		approving = append(approving, lock.Plugins[id][i])
	}
	return approving
}

// Approved lists, newest first, the releases of a plugin that all its locks agree on for this machine.
func (s Set) Approved(id string) []Release {
	approved := slices.DeleteFunc(slices.Clone(s.Naming(id)[0].Plugins[id]), func(r Release) bool { return s.Approving(id, Here, r.SHA256[Here]) == nil })
	slices.SortStableFunc(approved, func(a, b Release) int { return CompareVersions(b.Version, a.Version) })
	return approved
}

// Paths lists the locks' files.
func (s Set) Paths() []string {
	paths := make([]string, len(s))
	for i, lock := range s {
		paths[i] = lock.Path
	}
	return paths
}
