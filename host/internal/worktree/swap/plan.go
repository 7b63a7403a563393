package swap

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Edit is one file or link to write or delete.
type Edit struct {
	// Path is relative to the root.
	Path string
	// Source is the new file or link, complete with its mode. Run moves it. An empty Source deletes Path.
	Source string
	// Replaces allows a file to be at Path already.
	Replaces bool
}

// Paths returns that of each edit.
func Paths(edits []Edit) (paths []string) {
	for _, edit := range edits {
		paths = append(paths, edit.Path)
	}
	return paths
}

// InTheWayError lists the files that the edits do not cover, and yet would destroy or pass through.
type InTheWayError struct{ Details []string }

func (e *InTheWayError) Error() string { return strings.Join(e.Details, "; ") }

type planner struct {
	*Swap
	deleted   map[string]fs.FileInfo
	made      map[string]bool
	mounts    map[string]files.Path
	obstacles []string
}

// Plan notes what the files hold now, and changes nothing. Run fails if any holds something else by then.
// The folder State must exist.
func Plan(ctx context.Context, places Places, edits []Edit) (*Swap, error) {
	p := planner{
		Swap:    &Swap{places: places, journal: journal{Version: journalVersion, ID: rand.Text()[:10]}},
		deleted: map[string]fs.FileInfo{},
		made:    map[string]bool{},
		mounts:  map[string]files.Path{},
	}
	// Deletions go first, because they make room where a file becomes a folder or a folder a file.
	deletions := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.Source != "" })
	writes := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.Source == "" })
	for _, edit := range slices.Concat(deletions, writes) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := p.plan(edit); err != nil {
			return nil, err
		}
	}
	if len(p.obstacles) > 0 {
		return nil, &InTheWayError{Details: slices.Compact(p.obstacles)}
	}
	for i, st := range p.journal.Steps {
		mount, err := p.mountFor(string(st.Path))
		if err != nil {
			return nil, err
		}
		p.journal.Steps[i].Mount = mount
	}
	return p.Swap, nil
}

func (p *planner) add(st step) { p.journal.Steps = append(p.journal.Steps, st) }

func (p *planner) plan(edit Edit) error {
	if !filepath.IsLocal(edit.Path) || filepath.Clean(edit.Path) != edit.Path {
		return fmt.Errorf("%q is not a plain path inside %s", edit.Path, p.places.Root)
	}
	st := step{Path: files.Path(edit.Path), source: edit.Source}
	old, err := p.look(st)
	if err != nil {
		return err
	}
	st.Old = old
	if old == unreachable {
		st.Old = absent
	}
	if edit.Source == "" {
		return p.planDeletion(st)
	}
	st.New, err = fingerprintOf(edit.Source)
	if err != nil {
		return err
	}
	if st.New == absent {
		return fmt.Errorf("the new content of %s is missing", edit.Path)
	}
	if err := p.planFolders(edit.Path); err != nil {
		return err
	}
	return p.planWrite(st, edit.Replaces)
}

func (p *planner) planDeletion(st step) error {
	if st.Old == absent {
		return nil
	}
	info, err := os.Lstat(p.target(st))
	if err != nil {
		return err
	}
	if info.IsDir() {
		p.obstacles = append(p.obstacles, string(st.Path)+": a folder is in the way")
		return nil
	}
	p.deleted[string(st.Path)] = info
	st.New = absent
	p.add(st)
	return nil
}

// planFolders adds a step for each folder that is missing on the way to path.
func (p *planner) planFolders(path string) error {
	for _, parent := range parents(path) {
		if p.made[parent] {
			continue
		}
		if !p.made[filepath.Dir(parent)] && p.deleted[parent] == nil {
			info, err := os.Lstat(filepath.Join(p.places.Root, parent))
			if err == nil && info.IsDir() {
				continue
			}
			if err == nil {
				p.obstacles = append(p.obstacles, parent+": a file or link is where a folder has to be")
				return nil
			}
			if !isMissing(err) {
				return err
			}
		}
		p.made[parent] = true
		p.add(step{Path: files.Path(parent), Old: absent, New: emptyFolder})
	}
	return nil
}

func (p *planner) planWrite(st step, replaces bool) error {
	switch {
	case st.Old == emptyFolder || st.Old == fullFolder:
		stays, err := findFile(p.target(st), func(path string) bool {
			return p.deleted[filepath.Join(string(st.Path), path)] == nil
		})
		if err != nil {
			return err
		}
		if stays {
			p.obstacles = append(p.obstacles, string(st.Path)+": a folder with other files is in the way")
		}
		p.add(step{Path: st.Path, Old: emptyFolder, New: absent})
		st.Old = absent
	case st.Old != absent && p.isDeletedInOtherCase(st):
		st.Old = absent
	case st.Old != absent && !replaces:
		p.obstacles = append(p.obstacles, string(st.Path)+": already exists")
	}
	if st.Old != st.New {
		p.add(st)
	}
	return nil
}

// isDeletedInOtherCase recognises a rename from README to readme, on a file system where those are one file.
func (p *planner) isDeletedInOtherCase(st step) bool {
	for path, deleted := range p.deleted {
		if strings.EqualFold(path, string(st.Path)) {
			info, err := os.Lstat(p.target(st))
			return err == nil && os.SameFile(info, deleted)
		}
	}
	return false
}

// mountFor finds a place from which a rename reaches path: State if possible, or else the highest folder of the tree.
func (p *planner) mountFor(path string) (files.Path, error) {
	existing := []string{"."}
	for _, parent := range parents(path) {
		if p.made[parent] {
			break
		}
		existing = append(existing, parent)
	}
	nearest := existing[len(existing)-1]
	if mount, ok := p.mounts[nearest]; ok {
		return mount, nil
	}
	for _, mount := range slices.Concat([]string{""}, existing) {
		folder := filepath.Join(p.places.Root, mount)
		if mount == "" {
			folder = p.places.State
		}
		same, err := sameMount(folder, filepath.Join(p.places.Root, nearest))
		if err != nil {
			return "", err
		}
		if same {
			p.mounts[nearest] = files.Path(mount)
			return files.Path(mount), nil
		}
	}
	return files.Path(nearest), nil
}

// parents lists the folders on the way to a relative path, from the top.
func parents(path string) []string {
	var folders []string
	for i := range len(path) {
		if path[i] == '/' {
			folders = append(folders, path[:i])
		}
	}
	return folders
}
