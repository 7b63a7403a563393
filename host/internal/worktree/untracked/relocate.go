package untracked

// Making copies lead to the run's folder wherever the originals lead to the checkout. Otherwise a copied pip would install
// into the user's environment, and a copied link would let a run edit the user's files.

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// move says that what was in one folder is now in another.
type move struct{ from, to string }

// IsEnvironment tells whether a folder is a virtual environment of Python.
func IsEnvironment(folder string) bool { return files.Size(filepath.Join(folder, "pyvenv.cfg")) > 0 }

func isLinkToEnvironment(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeSymlink && IsEnvironment(path)
}

// LeadsTo tells whether the link at path ends in a folder.
func LeadsTo(path, folder string) bool {
	destination, err := os.Readlink(path)
	return err == nil && paths.Inside(folder, paths.Real(destinationOf(path, destination)))
}

func destinationOf(link, destination string) string {
	if filepath.IsAbs(destination) {
		return filepath.Clean(destination)
	}
	return filepath.Join(filepath.Dir(link), destination)
}

// MayLeadBack picks those of a checkout's files that Relocate has to see to: the absolute links into it,
// and the files of an environment that git does not ignore.
func MayLeadBack(root string, trackedLinks, untracked []string) []string {
	var environments, picked []string
	for _, name := range untracked {
		if folder, found := strings.CutSuffix(name, "/pyvenv.cfg"); found {
			environments = append(environments, folder)
		}
	}
	for _, name := range slices.Concat(trackedLinks, untracked) {
		path := filepath.Join(root, name)
		destination, _ := os.Readlink(path) // Most are no links.
		isInEnvironment := slices.ContainsFunc(environments, func(folder string) bool { return paths.Inside(folder, name) })
		if filepath.IsAbs(destination) && LeadsTo(path, root) || isInEnvironment && namesFolders(path) {
			picked = append(picked, name)
		}
	}
	return picked
}

// Relocate mends files in dir that are copies of those in root, and returns the names of those that it has changed.
func Relocate(root, dir string, names []string) (changed []string, err error) {
	moves := []move{{from: root, to: dir}}
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		if err != nil {
			continue // A sparse checkout leaves it out.
		}
		isChanged := false
		if info.Mode().IsRegular() {
			isChanged, err = relocateText(path, moves)
		} else if destination, _ := os.Readlink(path); filepath.IsAbs(destination) {
			isChanged, err = replaceLink(path, destination, relocatedLink(filepath.Join(root, name), destination, moves))
		}
		if err != nil {
			return nil, err
		}
		if isChanged {
			changed = append(changed, name)
		}
	}
	return changed, nil
}

func replaceLink(path, old, destination string) (bool, error) {
	if destination == old {
		return false, nil
	}
	if err := os.Remove(path); err != nil {
		return false, err
	}
	return true, os.Symlink(destination, path)
}

// relocatedLink returns what the copy of a link must hold. A relative one that leaves what is copied becomes absolute, so that it still works.
func relocatedLink(original, destination string, moves []move) string {
	absolute := destinationOf(original, destination)
	for _, m := range moves {
		folder, isMoved := paths.Relative(m.from, filepath.Dir(original))
		if isMoved && !filepath.IsAbs(destination) && filepath.IsLocal(filepath.Join(folder, destination)) {
			return destination
		}
	}
	for _, m := range moves {
		for _, path := range []string{absolute, paths.Real(absolute)} {
			if inside, found := paths.Relative(m.from, path); found {
				return filepath.Join(m.to, inside)
			}
		}
	}
	return absolute
}

// namesFolders knows the kinds of file in which installers write where things are.
func namesFolders(path string) bool {
	name := filepath.Base(path)
	return slices.Contains([]string{"bin", ".bin"}, filepath.Base(filepath.Dir(path))) ||
		slices.Contains([]string{".pth", ".egg-link", ".cfg"}, filepath.Ext(name)) ||
		strings.HasPrefix(name, "__editable__") || strings.HasPrefix(name, ".env") || name == "direct_url.json"
}

// longestText is past the size of any script or setting. A longer file is data.
const longestText = 16 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func relocateText(path string, moves []move) (changed bool, err error) {
	file, err := files.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > longestText {
		return false, err
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	// As git does, this takes a file for binary if its start has a NUL. Another length of path would break such a file.
	if _, err := buffer.ReadFrom(io.LimitReader(file, 8000)); err != nil || bytes.IndexByte(buffer.Bytes(), 0) >= 0 {
		return false, err
	}
	if _, err := buffer.ReadFrom(file); err != nil {
		return false, err
	}
	text := buffer.Bytes()
	for _, m := range moves {
		// A folder such as /app is also a common word in programs, where it means something else.
		if strings.Count(m.from, "/") > 1 || namesFolders(path) {
			text = replaceFolder(text, m)
		}
	}
	if bytes.Equal(text, buffer.Bytes()) {
		return false, nil
	}
	if err := os.Remove(path); err != nil { // It may be read-only.
		return false, err
	}
	return true, os.WriteFile(path, text, info.Mode().Perm())
}

// replaceFolder passes over a longer name that only starts or ends like the folder's.
func replaceFolder(text []byte, m move) []byte {
	parts := bytes.Split(text, []byte(m.from))
	if len(parts) == 1 {
		return text
	}
	isInName := func(c byte) bool {
		return c >= 0x80 || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '-' || c == '.'
	}
	replaced := slices.Clone(parts[0])
	for i, after := range parts[1:] {
		before := parts[i]
		folder := m.to
		if len(before) > 0 && isInName(before[len(before)-1]) || len(after) > 0 && isInName(after[0]) {
			folder = m.from
		}
		replaced = append(append(replaced, folder...), after...)
	}
	return replaced
}
