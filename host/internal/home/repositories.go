package home

// The checkouts that apx has been used in. Each has a small file, by which apx knows it again after it has been moved or renamed.

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

const repositoryPrefix = "repo-"

// Repository is one checkout of a git repository.
type Repository struct {
	// ID stays the same when it is moved.
	ID  string `json:"id"`
	Dir string `json:"dir"`
	// Identity tells its .git from any other, under any name. It is empty where the file system cannot tell.
	Identity string `json:"identity"`
	// Gathered tells that the sessions and batches which it had among those of no project have been moved to its own store.
	Gathered bool `json:"gathered,omitempty"`
}

// IsRepositoryID tells whether text has the form of a Repository's ID.
func IsRepositoryID(text string) bool {
	digits, found := strings.CutPrefix(text, repositoryPrefix)
	return found && len(digits) == 12 && strings.Trim(digits, "0123456789abcdef") == ""
}

func repositoryID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s%x", repositoryPrefix, sum[:6])
}

// Repository returns the one with an id. Its error is fs.ErrNotExist if there is none.
func (h Home) Repository(id string) (Repository, error) {
	if !IsRepositoryID(id) {
		return Repository{}, fs.ErrNotExist
	}
	path := h.Path("repositories", id+".json")
	data, err := files.Read(path)
	if err != nil {
		return Repository{}, err
	}
	var r Repository
	if json.Unmarshal(data, &r) != nil || r.ID != id {
		return Repository{}, fmt.Errorf("%s is damaged; delete it", path)
	}
	return r, nil
}

// Repositories lists those whose file can be read.
func (h Home) Repositories() (all []Repository, err error) {
	names, err := files.Names(h.Path("repositories"))
	for _, name := range names {
		r, err := h.Repository(strings.TrimSuffix(name, ".json"))
		if files.Exhausted(err) {
			return nil, err
		}
		if err == nil {
			all = append(all, r)
		}
	}
	return all, err
}

// RepositoryAt returns the checkout whose root is a real path, and notes it if it is new or has moved.
// One that has been cloned again at the same path counts as the same.
func (h Home) RepositoryAt(root string) (Repository, error) {
	root = paths.Spelled(root)
	found := Repository{ID: repositoryID(root), Dir: root, Identity: identityOf(filepath.Join(root, ".git"))}
	if r, err := h.Repository(found.ID); err == nil && r.Dir == root && r.Identity == found.Identity {
		return r, nil
	}
	all, err := h.Repositories()
	if err != nil {
		return Repository{}, err
	}
	var known Repository
	for _, r := range all {
		isSame := r.Identity != "" && r.Identity == found.Identity && (r.Dir == root || identityOf(filepath.Join(r.Dir, ".git")) != r.Identity)
		switch {
		case isSame, r.Dir == root && known.ID == "":
			known = r
		case r.ID == found.ID:
			found.ID = repositoryID(root + found.Identity) // The one that had this path has moved away.
		}
	}
	if known.ID != "" {
		found.ID, found.Gathered = known.ID, known.Gathered
	}
	if found != known {
		_ = h.SaveRepository(found) // On a full disk, sessions can still be read and pruned.
	}
	return found, nil
}

// SaveRepository writes its file.
func (h Home) SaveRepository(r Repository) error {
	return files.WriteJSON(h.Path("repositories", r.ID+".json"), r)
}
