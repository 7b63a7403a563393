package sandbox

// Layers, which let a program write over a folder of the user's that stays as it is.

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
)

// layersFolder is where the first process finds StandIn.Layers.
const layersFolder = apxFolder + "/layers"

// maxLayers keeps their list within one message. The folders beyond it are read-only.
const maxLayers = 200

// layer is an overlay mount. The first process makes it, since bubblewrap before 0.11 cannot.
type layer struct {
	// Name tells it from the others, from one sandbox to the next.
	Name  string
	Lower string
	At    []string
}

// addDownloads shows a folder in which a toolchain keeps what it has downloaded. It cannot work where it cannot add to that.
func (v *view) addDownloads(path string) {
	if folder := v.add(path, readable); folder != "" && v.accessTo(folder) == readable && !insideAny(folder, v.untrusted) {
		v.layers = append(v.layers, layer{Name: folder, Lower: folder, At: []string{folder}})
	}
}

// finishLayers must follow all that may drop one.
func (v *view) finishLayers(store string) {
	v.layers = slices.DeleteFunc(v.layers, func(l layer) bool { return len(l.At) == 0 })
	if v.layers = v.layers[:min(len(v.layers), maxLayers)]; len(v.layers) > 0 && store != "" {
		v.mount(layersFolder, filepath.Clean(store), writable)
	}
}

// WrittenOver returns the folder of StandIn.Layers that has what was written over a borrowed source.
func WrittenOver(store, source string) string {
	return fmt.Sprintf("%s/%.8x/upper", store, sha256.Sum256([]byte(source)))
}
