// Package snapshot keeps the files that runs start from, and writes them into a folder.
//
// A snapshot's store is a git folder in the apx home, snapshots/KEY. It has every object of the files, so nothing that happens to
// the user's repository can take one away. It never changes, and all runs that start from the same files share it.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// UncommittedMessage is that of the commit which has the user's uncommitted work, on top of their own.
const UncommittedMessage = "Uncommitted changes at the start of an apx run"

const contentsFile = "contents.json"

// Snapshot names the files that a run starts from.
type Snapshot struct {
	Checkout git.Repo `json:"checkout"`
	// Repository is the id by which the checkout is found again after a move.
	Repository string `json:"repository,omitempty"`
	// Prefix is the run's folder within the checkout.
	Prefix string `json:"prefix"`
	// Commit has the files. It is UsersCommit, or a child of that with the user's uncommitted work.
	Commit      string `json:"commit"`
	Tree        string `json:"tree"`
	UsersCommit string `json:"users_commit,omitempty"`
	Store       string `json:"store,omitempty"`
}

// Dir is the run's folder in the checkout.
func (s Snapshot) Dir() string { return filepath.Join(s.Checkout.Dir, s.Prefix) }

// IsDepot tells that it is on a pool's worker, where it stands in for a checkout too.
func (s Snapshot) IsDepot() bool { return s.Checkout.GitDir == s.Store }

// Objects is the store's folder of objects.
func (s Snapshot) Objects() string { return filepath.Join(s.Store, "objects") }

// Repo returns the store, which runs none of the user's filters or drivers.
func (s Snapshot) Repo() git.Repo { return git.Repo{Dir: s.Store, GitDir: s.Store}.Isolated() }

// Contents is all that is known of the files of a repository or of one of its submodules.
type Contents struct {
	// Path is where a submodule is in the repository around it.
	Path files.Path `json:"path,omitempty"`
	// Head is the user's commit, and Tree the files as git stores them.
	Head string `json:"head"`
	Tree string `json:"tree"`
	// Raw has the files that are on the user's disk, and no others. They are byte for byte the same, but for those in Fetched.
	// It is empty for the files of a commit, which are written as git would check them out.
	Raw     string    `json:"raw,omitempty"`
	Fetched []Fetched `json:"fetched,omitempty"`
	// Sparse has the patterns of a sparse checkout.
	Sparse string `json:"sparse,omitempty"`
	// Relocate has the files that may name the checkout by its absolute path: links, and those of an untracked Python environment.
	Relocate []files.Path `json:"relocate,omitempty"`
	// Nested has the untracked repositories, of which it has only the files.
	Nested     []files.Path `json:"nested,omitempty"`
	Submodules []Contents   `json:"submodules,omitempty"`
}

// stored is the file in a store.
type stored struct {
	Commit string `json:"commit"`
	Contents
}

// Contents reads them from the store. That of a pool's worker has only a commit.
func (s Snapshot) Contents() (Contents, error) {
	found, err := readStored(s.Store)
	if errors.Is(err, fs.ErrNotExist) {
		return Contents{Head: s.Commit, Tree: s.Tree}, nil
	}
	return found.Contents, err
}

func readStored(store string) (found stored, err error) {
	data, err := files.Read(filepath.Join(store, contentsFile))
	if err == nil && json.Unmarshal(data, &found) != nil {
		err = fmt.Errorf("the snapshot %s is damaged; prune the sessions that started from it, with --force", store)
	}
	return found, err
}

// Take returns the files of a checkout at the commit base or, if that is empty, as they are. It writes nothing to the repository.
// The snapshot lasts for as long as its holder; see Hold. The notes say what was done about an interrupted apply.
func Take(ctx context.Context, h home.Home, user git.Repo, prefix, base, holder string) (s Snapshot, notes []string, err error) {
	folder, err := scratch.Make(h.Scratch())
	if err != nil {
		return Snapshot{}, nil, err
	}
	defer folder.Remove()
	r := reader{loose: folder.Join("loose"), omit: checkout.Omitted(h), lfsObjects: map[string]string{}}
	if err := os.Mkdir(r.loose, files.PrivateDir); err != nil {
		return Snapshot{}, nil, err
	}
	var contents Contents
	if base != "" {
		contents, err = r.readCommit(ctx, user, base)
	} else {
		notes, err = checkout.BetweenApplies(ctx, user, func() (err error) {
			contents, err = r.readFiles(ctx, user)
			return err
		})
	}
	if err != nil {
		return Snapshot{}, notes, err
	}
	key, err := json.Marshal(contents)
	if err != nil {
		return Snapshot{}, notes, err
	}
	var known home.Repository
	if !paths.Inside(paths.Real(h.Path("folders")), user.GitDir) { // Those are apx's own, for folders that are no repository.
		if known, err = h.RepositoryAt(user.Dir); err != nil {
			return Snapshot{}, notes, err
		}
	}
	s = Snapshot{Checkout: user, Repository: known.ID, Prefix: prefix, Tree: contents.Tree, UsersCommit: contents.Head}
	s.Store = h.Path("snapshots", fmt.Sprintf("%.12x", sha256.Sum256(key)))
	if err = s.Hold(ctx, holder); errors.Is(err, fs.ErrNotExist) {
		err = r.makeStore(ctx, s, contents, folder.Join("store"), holder)
	}
	if err != nil {
		return Snapshot{}, notes, err
	}
	found, err := readStored(s.Store)
	s.Commit = found.Commit
	return s, notes, err
}

// makeStore fills a temporary folder, and then puts it in place, unless another process has been quicker.
func (r *reader) makeStore(ctx context.Context, s Snapshot, contents Contents, temporary, holder string) error {
	if err := git.InitPlain(temporary, s.Tree); err != nil {
		return err
	}
	repo := git.Repo{Dir: temporary, GitDir: temporary}.Isolated().WithObjects(r.loose, r.borrowed...)
	kept := stored{Commit: contents.Head, Contents: contents}
	committed, err := repo.Output(ctx, "rev-parse", "--verify", contents.Head+"^{tree}")
	if err != nil {
		return err
	}
	if committed != contents.Tree {
		if kept.Commit, err = repo.Commit(ctx, contents.Tree, UncommittedMessage, contents.Head); err != nil {
			return err
		}
	}
	if err := repo.PackInto(ctx, filepath.Join(temporary, "objects"), append(contents.wanted(), kept.Commit)...); err != nil {
		return err
	}
	if err := r.keepLFSObjects(temporary); err != nil {
		return err
	}
	if err := files.WriteJSON(filepath.Join(temporary, contentsFile), kept); err != nil {
		return err
	}
	return s.install(ctx, temporary, holder)
}

// Unfetched lists the files of a tree whose objects a repository lacks. It looks only if the snapshot is of a sparse checkout,
// since a partial clone has fetched all that it has checked out.
func (s Snapshot) Unfetched(ctx context.Context, in git.Repo, tree string) ([]string, error) {
	contents, err := s.Contents()
	if err != nil || contents.Sparse == "" {
		return nil, err
	}
	return in.Missing(ctx, tree)
}

// Complete fetches the files that a sparse and partial clone lacks, for a machine that cannot. It writes nothing to the repository.
func (s Snapshot) Complete(ctx context.Context, h home.Home) error {
	missing, err := s.Unfetched(ctx, s.Repo(), s.Tree)
	if err != nil || len(missing) == 0 {
		return err
	}
	folder, err := scratch.Make(h.Scratch())
	if err != nil {
		return err
	}
	defer folder.Remove()
	user, err := (&reader{loose: folder.Path}).aside(s.Checkout)
	if err != nil {
		return err
	}
	return user.FetchInto(ctx, s.Objects(), missing)
}

// wanted names the objects to pack, which are the commits with none of their history.
func (c Contents) wanted() []string {
	lines := slices.DeleteFunc([]string{"--shallow " + c.Head, c.Head, c.Tree, c.Raw}, func(line string) bool { return line == "" })
	for _, submodule := range c.Submodules {
		lines = append(lines, submodule.wanted()...)
	}
	return lines
}
