package sandbox

// A copy of the project, in the place of the user's own.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// StandIn is a folder that a sandbox has in place of others. Its paths are real ones, and its names are relative to each place.
type StandIn struct {
	Source string
	// Places are where it is found. Box.Dir is in one of them.
	Places []string
	// Writable can be changed as well as Box.Dir, and Fixed cannot.
	Writable, Fixed []string
	Borrowed        []Borrowed
	// Mounts are folders elsewhere that belong to it.
	Mounts []Mount
	// Layers is a folder that keeps what is written over a borrowed folder, or over a toolchain's downloads.
	Layers string
	// Open is called while bubblewrap is starting, and before the program can write.
	Open func() error
}

// Borrowed is a file or a folder of the user's that a stand-in shows at a name. The user's own is never changed.
type Borrowed struct {
	Name, Source string
	// HasLayer lets a folder be written, to a layer over it. Where the system allows no layer, it is read-only, or left out if IsOptional.
	HasLayer, IsOptional bool
}

// Mount shows a folder at another path. With no source, it hides the folder that would be there.
type Mount struct {
	At, Source string
	IsWritable bool
}

// apxFolder has, inside, what has no place of its own.
const apxFolder = "/.apx"

// mount shows a source at a path, whatever else that was given as.
func (v *view) mount(path, source string, how access) {
	v.mounts[path], v.sources[path] = how, source
}

func (v *view) addStandIn(b Box) {
	s := b.StandIn
	writableNames := s.Writable
	for _, place := range s.Places {
		if name, inside := paths.Relative(place, paths.Real(b.Dir)); inside && !b.ReadOnly {
			writableNames = append(writableNames, name)
		}
	}
	inEach := func(name, source string, how access) {
		for _, place := range s.Places {
			v.mount(filepath.Join(place, name), source, how)
		}
	}
	inEach(".", s.Source, guarded)
	for _, name := range writableNames {
		if isPlain(filepath.Join(s.Source, name)) {
			inEach(name, filepath.Join(s.Source, name), writable)
		}
	}
	for _, name := range s.Fixed {
		if isPlain(filepath.Join(s.Source, name)) {
			inEach(name, filepath.Join(s.Source, name), guarded)
		}
	}
	for i, borrowed := range s.Borrowed {
		v.addBorrowed(s, borrowed, filepath.Join(apxFolder, "borrowed", strconv.Itoa(i)))
	}
	for _, m := range s.Mounts {
		switch {
		case m.Source == "":
			v.mounts[m.At] = hidden
		case m.IsWritable:
			v.mount(m.At, m.Source, writable)
		default:
			v.mount(m.At, m.Source, guarded)
		}
	}
	for _, path := range b.AllowRead { // Otherwise the stand-in would cover those that only the user has.
		if path = paths.Real(path); v.mounts[path] == readable && !files.IsThere(v.hostPath(path)) {
			v.mounts[path] = guarded
		}
	}
}

// addBorrowed passes over what the user has allowed to be written. aside is a path that nothing else has.
func (v *view) addBorrowed(s *StandIn, borrowed Borrowed, aside string) {
	if !isPlain(borrowed.Source) {
		return
	}
	l := layer{Lower: aside, Name: borrowed.Source}
	for _, place := range s.Places {
		path := filepath.Join(place, borrowed.Name)
		if v.mounts[path] == writable {
			continue
		}
		if l.At = append(l.At, path); borrowed.IsOptional {
			v.mountPoints = append(v.mountPoints, path)
		} else {
			v.mount(path, borrowed.Source, guarded)
			l.Lower = path
		}
	}
	if borrowed.IsOptional {
		v.mount(aside, borrowed.Source, guarded)
	}
	if borrowed.HasLayer && len(l.At) > 0 {
		v.layers = append(v.layers, l)
	}
}

// isPlain tells that a path exists, and that no link leads to it.
func isPlain(path string) bool {
	found, err := resolve(path, nil)
	return err == nil && len(found.links) == 0
}

// hostPath returns what a path inside stands for outside.
func (v *view) hostPath(path string) string {
	for folder := path; folder != "/"; folder = filepath.Dir(folder) {
		givesWay := v.mounts[folder] == readable && v.accessTo(filepath.Dir(folder)).showsHost()
		if source, found := v.sources[folder]; found {
			return source + path[len(folder):]
		} else if v.mounts[folder] != absent && !givesWay {
			break
		}
	}
	return path
}

// makeMountPoints makes those in a folder that a run has written, since bubblewrap would follow a link there to anywhere.
// It drops a mount that has no place, and returns the files that it has made.
func (v *view) makeMountPoints() (made []string, err error) {
	for _, path := range append(v.needed(), v.mountPoints...) {
		parent := filepath.Dir(path)
		place := filepath.Join(v.hostPath(parent), filepath.Base(path))
		if place == path && !paths.Inside(v.secret, place) || !v.accessTo(parent).showsHost() {
			continue
		}
		info, statErr := os.Stat(v.hostPath(path))
		_, isText := v.contents[path]
		isFolder := !isText && (statErr != nil || info.IsDir())
		isNew, err := makePlace(place, isFolder, v.accessTo(parent) == writable || paths.Inside(v.secret, place))
		switch {
		case errors.Is(err, errNoPlace):
			v.drop(path)
		case err != nil:
			return made, fmt.Errorf("a place in the sandbox cannot be made: %w", err)
		case isNew && !isFolder:
			made = append(made, place)
		}
	}
	return made, nil
}

var errNoPlace = errors.New("something else is there")

func makePlace(place string, isFolder, mayMake bool) (isNew bool, err error) {
	existing := place
	for !files.IsThere(existing) {
		existing = filepath.Dir(existing)
	}
	found, err := resolve(existing, nil)
	switch {
	case err != nil || len(found.links) > 0 || found.mode.IsDir() != (isFolder || existing != place):
		return false, errNoPlace
	case existing == place:
		return false, nil
	case !mayMake:
		return false, errNoPlace
	case isFolder:
		return true, os.MkdirAll(place, 0o755)
	}
	return true, errors.Join(os.MkdirAll(filepath.Dir(place), 0o755), os.WriteFile(place, nil, files.PrivateFile))
}

// drop takes a mount away, with any layer over it.
func (v *view) drop(path string) {
	delete(v.mounts, path)
	delete(v.sources, path)
	for i, l := range v.layers {
		for _, at := range l.At {
			if at == path {
				v.layers[i].At = nil
			}
		}
	}
}
