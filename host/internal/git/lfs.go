package git

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
)

// LargestPointer is the limit on the size of a pointer in the specification of Git LFS.
const LargestPointer = 1024

// LFSPointers maps each of some small blobs that is a pointer to the place of its content in a folder of LFS objects.
func (r Repo) LFSPointers(ctx context.Context, blobs []string) (map[string]string, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	contents, err := r.Answer(ctx, strings.Join(blobs, "\n")+"\n", "cat-file", "--batch=%(objectname)")
	// A pointer with an extension does not match, as its object is not the file.
	pointer := regexp.MustCompile(`(?m)^([0-9a-f]+)\nversion https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n`)
	names := map[string]string{}
	for _, match := range pointer.FindAllStringSubmatch(contents, -1) {
		names[match[1]] = filepath.Join(match[2][:2], match[2][2:4], match[2])
	}
	return names, err
}
