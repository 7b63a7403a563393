package sandbox

// The files of which a sandbox has a copy: settings, with their keys taken out, and logins.

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// maxMasked is past the size of any settings that a person keeps.
const maxMasked = 1 << 20

// addFiles gives some paths a text. One that is a link keeps it, and one that the user has allowed stays theirs.
func (v *view) addFiles(b Box) {
	for path, text := range b.Files {
		isAllowed := slices.ContainsFunc(slices.Concat(b.AllowRead, b.AllowWrite), func(allowed string) bool { return paths.Inside(allowed, path) })
		if !filepath.IsAbs(path) || isAllowed {
			continue
		}
		file := v.add(path, copied)
		if !files.IsThere(path) && v.accessTo(paths.Real(path)) == emptied {
			file = paths.Real(path)
		}
		if file != "" {
			v.mounts[file], v.contents[file] = copied, []byte(text)
		}
	}
}

// addLogins must follow the folders. In any but an emptied one, a file can only be changed in place, and only as a whole.
func (v *view) addLogins(logins []Login) {
	for _, login := range logins {
		login.File = v.add(login.File, readable)
		known := slices.IndexFunc(v.logins, func(other Login) bool { return other.File == login.File })
		switch {
		case login.File == "":
		case known >= 0:
			v.logins[known].RenewalHosts = slices.Concat(v.logins[known].RenewalHosts, login.RenewalHosts)
		case v.accessTo(filepath.Dir(login.File)) == emptied:
			v.mounts[login.File] = renewed
			v.logins = append(v.logins, login)
		case len(login.Fields) == 0:
			v.mounts[login.File] = max(v.mounts[login.File], writable)
		}
	}
}

// maskFiles puts a copy with no key in place of each of the listed files that has one, and of those directly in a listed folder.
func (v *view) maskFiles(b Box) {
	var listed []string
	for _, path := range slices.Concat(b.Read, b.Copy, b.Masked) {
		listed = append(listed, paths.Real(path))
		entries, _ := os.ReadDir(path) // Many are files.
		for _, entry := range entries {
			if entry.Type().IsRegular() && !insideAny(paths.Real(path), v.untrusted) {
				listed = append(listed, filepath.Join(paths.Real(path), entry.Name()))
			}
		}
	}
	for path := range v.contents {
		listed = append(listed, path)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(listed))) {
		content, isKnown := v.contents[path]
		if how := v.accessTo(path); !isKnown && (how == copied || how.showsHost() && files.Size(v.hostPath(path)) <= maxMasked) && isPlain(v.hostPath(path)) {
			content, _ = files.Read(v.hostPath(path)) // A folder has none.
		}
		if masked := b.Keys.MaskFile(path, content); !bytes.Equal(masked, content) && v.mounts[path] != renewed {
			v.mounts[path], v.contents[path] = copied, masked
		}
	}
}

// readLogins returns a mirror for each, which has yet to get its folder. A whole file with a key in it cannot be kept, as it would get the placeholder.
func (v *view) readLogins(keys *Keys) (mirrors []*mirror) {
	for _, login := range v.logins {
		m := &mirror{Login: login, mask: keys.MaskFile, outside: contentOf(os.OpenFile, login.File)}
		m.inside = keys.MaskFile(login.File, m.outside)
		if v.contents[login.File] = m.inside; len(login.Fields) > 0 || bytes.Equal(m.inside, m.outside) {
			mirrors = append(mirrors, m)
		}
	}
	return mirrors
}
