package git

import (
	"context"
	"path/filepath"
	"regexp"
)

// LargestPointer is the limit on the size of a pointer in the specification of Git LFS.
const LargestPointer = 1024

// LFSPointers maps each of some small blobs that is a pointer to the place of its content in a folder of LFS objects.
func (r Repo) LFSPointers(ctx context.Context, blobs []string) (map[string]string, error) {
	contents, err := r.Blobs(ctx, blobs)
	// A pointer with an extension does not match, as its object is not the file.
	pointer := regexp.MustCompile(`^version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n`)
	names := map[string]string{}
	for blob, content := range contents {
		if match := pointer.FindStringSubmatch(content); match != nil {
			names[blob] = filepath.Join(match[1][:2], match[1][2:4], match[1])
		}
	}
	return names, err
}
