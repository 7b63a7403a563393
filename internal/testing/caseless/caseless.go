// Package caseless gives tests a folder that keeps the case of names but ignores it, as a Mac's disk does. It needs FUSE, and has no hard links.
package caseless

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs"
	"github.com/hanwen/go-fuse/v2/fuse/pathfs" //nolint:staticcheck // Its successor gives both spellings one node, and Linux then skips a rename between them.
)

// Folder returns an empty one, or skips the test if none can be mounted.
// The test must start no program in it, but have that change there itself: this process cannot serve the folder while it starts one.
func Folder(t testing.TB) string {
	t.Helper()
	disk := &folding{root: t.TempDir()}
	disk.FileSystem = pathfs.NewLoopbackFileSystem(disk.root)
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// Nothing is cached, since a change under one spelling is one under all.
	nodes := nodefs.NewFileSystemConnector(pathfs.NewPathNodeFs(disk, nil).Root(), &nodefs.Options{})
	server, err := fuse.NewServer(nodes.RawFS(), folder, &fuse.MountOptions{DirectMount: true, DisableXAttrs: true, DisableReadDirPlus: true})
	if err != nil {
		t.Skipf("needs FUSE: %v", err)
	}
	go server.Serve()
	t.Cleanup(func() {
		if err := server.Unmount(); err != nil {
			t.Error(err)
		}
	})
	if err := server.WaitMount(); err != nil {
		t.Fatal(err)
	}
	return folder
}

// folding passes each call on with the spelling that is on the disk.
type folding struct {
	pathfs.FileSystem
	root string
}

func (f *folding) stored(name string) string {
	if _, err := os.Lstat(filepath.Join(f.root, name)); err == nil || name == "" {
		return name
	}
	folder := f.stored(filepath.Dir(name))
	entries, _ := os.ReadDir(filepath.Join(f.root, folder)) // The call itself reports a folder that is missing.
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), filepath.Base(name)) {
			return filepath.Join(folder, entry.Name())
		}
	}
	return filepath.Join(folder, filepath.Base(name))
}

// Rename keeps the spelling of a file that it replaces, unless that is the same file.
func (f *folding) Rename(from, to string, c *fuse.Context) fuse.Status {
	from, target := f.stored(from), f.stored(to)
	if target == from {
		target = filepath.Join(filepath.Dir(from), filepath.Base(to))
	}
	return f.FileSystem.Rename(from, target, c)
}

func (f *folding) GetAttr(name string, c *fuse.Context) (*fuse.Attr, fuse.Status) {
	return f.FileSystem.GetAttr(f.stored(name), c)
}

func (f *folding) Chmod(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Chmod(f.stored(name), mode, c)
}

func (f *folding) Utimens(name string, read, modified *time.Time, c *fuse.Context) fuse.Status {
	return f.FileSystem.Utimens(f.stored(name), read, modified, c)
}

func (f *folding) Truncate(name string, size uint64, c *fuse.Context) fuse.Status {
	return f.FileSystem.Truncate(f.stored(name), size, c)
}

func (f *folding) Access(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Access(f.stored(name), mode, c)
}

func (f *folding) Mkdir(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Mkdir(f.stored(name), mode, c)
}

func (f *folding) Rmdir(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Rmdir(f.stored(name), c)
}

func (f *folding) Unlink(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Unlink(f.stored(name), c)
}

func (f *folding) Open(name string, flags uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Open(f.stored(name), flags, c)
}

func (f *folding) Create(name string, flags, mode uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Create(f.stored(name), flags, mode, c)
}

func (f *folding) OpenDir(name string, c *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return f.FileSystem.OpenDir(f.stored(name), c)
}

func (f *folding) Symlink(target, name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Symlink(target, f.stored(name), c)
}

func (f *folding) Readlink(name string, c *fuse.Context) (string, fuse.Status) {
	return f.FileSystem.Readlink(f.stored(name), c)
}
