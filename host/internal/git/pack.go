package git

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Frugal keeps git's memory small whatever the size of a pack or a file.
func (r Repo) Frugal() Repo {
	return r.With("core.bigFileThreshold=1m", "core.packedGitLimit=8m", "core.packedGitWindowSize=1m", "core.deltaBaseCacheLimit=8m", "pack.threads=1")
}

// PackArguments have git pack the objects that stdin names as rev-list would, as fast as it can.
var PackArguments = []string{"pack-objects", "--revs", "--quiet", "--window=0", "--compression=1", "--no-use-bitmap-index"}

// PackInto copies objects into a folder of objects, durably. Each of wanted is a line for rev-list, such as a tree or ^TREE.
// What a partial clone has not fetched is left out.
func (r Repo) PackInto(ctx context.Context, objects string, wanted ...string) error {
	args := slices.Concat(PackArguments, []string{"--missing=allow-any", "--non-empty", "--delta-base-offset", filepath.Join(objects, "pack", "pack")})
	_, err := r.With("core.fsync=objects,pack-metadata", "pack.writeReverseIndex=false").Answer(ctx, strings.Join(wanted, "\n")+"\n", args...)
	return err
}
