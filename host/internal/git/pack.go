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

// Missing lists the files of a tree whose objects are not here, because a partial clone had not fetched them.
func (r Repo) Missing(ctx context.Context, tree string) ([]string, error) {
	listed, err := r.Output(ctx, "rev-list", "--objects", "--quiet", "--missing=print", tree)
	return strings.Fields(strings.ReplaceAll(listed, "?", "")), err
}

// FetchInto is PackInto for single objects, which a partial clone first fetches if it lacks them.
func (r Repo) FetchInto(ctx context.Context, objects string, wanted []string) error {
	if len(wanted) == 0 {
		return nil
	}
	_, err := r.With("core.fsync=objects,pack-metadata").Answer(ctx, strings.Join(wanted, "\n")+"\n", "pack-objects", "--quiet", "--window=0", filepath.Join(objects, "pack", "pack"))
	return err
}
