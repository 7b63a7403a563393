package guard

// Finding the protected names in a folder, at the cost of one look at each folder that has not changed since the last time.

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// listing is what a scan has found. It is a cache.
type listing struct {
	// Names are the ones that were looked for, in lower case.
	Names []string
	Root  folder
}

type folder struct {
	Name string
	// Changed is the time that no program can set. It is 0 if another change could still get the same time.
	Inode   uint64
	Changed int64
	Inner   []folder
	Found   []string
}

// scan returns the path of each entry that has one of some names, in any letter case. It does not look inside a .git.
func (g Guard) scan(names []string) (found []string, err error) {
	const clockTick, worthStoring = 20 * time.Millisecond, 20
	cache := filepath.Join(g.Store, "listing")
	var known listing
	if stored, err := files.Read(cache); err != nil || gob.NewDecoder(bytes.NewReader(stored)).Decode(&known) != nil || !slices.Equal(known.Names, names) {
		known = listing{Names: names}
	}
	if unix.Access(g.Root, unix.R_OK|unix.X_OK) != nil {
		_ = os.Chmod(g.Root, 0o755) // Otherwise opening it says why.
	}
	root, err := os.Open(g.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	settled, read, rootDescriptor := time.Now().Add(-clockTick).UnixNano(), 0, int(root.Fd())
	var visit func(name string, f *folder) error
	visit = func(name string, f *folder) (err error) {
		var status unix.Stat_t
		if unix.Fstatat(rootDescriptor, name, &status, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return nil
		}
		if f.Inode != status.Ino || f.Changed != status.Ctim.Nano() {
			if *f, err = g.readFolder(name, *f, names, fs.FileMode(status.Mode)); err != nil {
				return err
			}
			if read++; status.Ctim.Nano() < settled {
				f.Inode, f.Changed = status.Ino, status.Ctim.Nano()
			}
		}
		for _, entry := range f.Found {
			found = append(found, path.Join(name, entry))
		}
		for i := 0; i < len(f.Inner) && err == nil; i++ {
			err = visit(name+"/"+f.Inner[i].Name, &f.Inner[i])
		}
		return err
	}
	if err := visit(".", &known.Root); err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if read > worthStoring && gob.NewEncoder(&encoded).Encode(known) == nil {
		_ = files.Swap(cache, encoded.Bytes()) // It only saves time.
	}
	return found, nil
}

// readFolder takes back the rights to a folder that hides what it holds. It deletes pipes, on which git could wait for ever.
func (g Guard) readFolder(name string, before folder, names []string, mode fs.FileMode) (f folder, err error) {
	if mode&0o500 != 0o500 {
		_ = os.Chmod(g.path(name), mode.Perm()|0o700) // Otherwise reading it says why.
	}
	opened, err := os.Open(g.path(name))
	if err != nil {
		return f, err
	}
	defer opened.Close()
	known := map[string]folder{}
	for _, inner := range before.Inner {
		known[inner.Name] = inner
	}
	f.Name = before.Name
	entries, err := opened.ReadDir(-1)
	for _, entry := range entries {
		if entry.Type() == fs.ModeNamedPipe && os.Remove(g.path(path.Join(name, entry.Name()))) == nil {
			continue
		}
		lower := strings.ToLower(entry.Name())
		if _, isFound := slices.BinarySearch(names, lower); isFound {
			f.Found = append(f.Found, entry.Name())
		}
		if entry.IsDir() && lower != repositoryName {
			inner := known[entry.Name()]
			inner.Name = entry.Name()
			f.Inner = append(f.Inner, inner)
		}
	}
	return f, err
}
