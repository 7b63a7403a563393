package clone

// The user's branches, tags and remote branches, as the run's repository has them.

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// mirroredFile has a line for each time that a ref was taken from the user's repository: its object, or "-" if it was deleted, and its name.
const mirroredFile = "apx-mirrored"

type refs struct {
	objects map[string]string
	// symbolic has the refs that name another, such as origin/HEAD.
	symbolic map[string]string
	// checkedOut is the ref of HEAD, if that is a branch.
	checkedOut string
}

func listRefs(ctx context.Context, repo git.Repo) (refs, error) {
	output, err := repo.Output(ctx, "for-each-ref", "--format=%(objectname)\t%(refname)\t%(symref)\t%(HEAD)",
		"refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
	all := refs{objects: map[string]string{}, symbolic: map[string]string{}}
	for line := range strings.SplitSeq(output, "\n") {
		switch fields := strings.Split(line, "\t"); {
		case len(fields) != 4:
		case fields[2] != "":
			all.symbolic[fields[1]] = fields[2]
		default:
			all.objects[fields[1]] = fields[0]
			if fields[3] == "*" {
				all.checkedOut = fields[1]
			}
		}
	}
	return all, err
}

// asFiles returns the files of a git folder that has these refs.
func (r refs) asFiles() map[string]string {
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.objects)) {
		packed.WriteString(r.objects[name] + " " + name + "\n")
	}
	contents := map[string]string{"packed-refs": packed.String(), mirroredFile: packed.String()}
	for name, target := range r.symbolic {
		contents[name] = "ref: " + target + "\n"
	}
	return contents
}

// clashWith tells whether there is a ref of that name, or one that would be its folder or be in it.
func (r refs) clashWith(name string) bool {
	for folder := name; folder != "."; folder = path.Dir(folder) {
		if r.objects[folder] != "" {
			return true
		}
	}
	for other := range r.objects {
		if strings.HasPrefix(other, name+"/") {
			return true
		}
	}
	return false
}

// mirrored returns each ref as it was last taken, and every object that any has had.
func mirrored(gitDir string) (latest map[string]string, ever []string) {
	text, _ := files.Read(filepath.Join(gitDir, mirroredFile)) // A repository that the run has cloned itself has none.
	latest = map[string]string{}
	for line := range strings.SplitSeq(string(text), "\n") {
		object, name, _ := strings.Cut(line, " ")
		if latest[name] = object; git.IsObjectName(object) {
			ever = append(ever, object)
		} else {
			delete(latest, name)
		}
	}
	return latest, ever
}

// Foreign lists the commits that a run's repository has been given. They and their history are not the run's work.
func Foreign(gitDir string) []string {
	_, ever := mirrored(gitDir)
	return ever
}

// refreshRefs takes what the user has changed since. A branch that the run has moved, or is on, stays as it is.
func (c Clone) refreshRefs(ctx context.Context) error {
	users, err := listRefs(ctx, c.User)
	if err != nil {
		return err
	}
	before, _ := mirrored(c.Own.GitDir)
	if maps.Equal(before, users.objects) {
		return nil
	}
	repo := c.Own.In(c.Own.GitDir) // The folder may be yet to be made.
	own, err := listRefs(ctx, repo)
	if err != nil {
		return err
	}
	isRuns := func(name string) bool {
		return name == own.checkedOut || strings.HasPrefix(name, "refs/heads/") && own.objects[name] != "" && own.objects[name] != before[name]
	}
	var deletions, updates, log strings.Builder
	for name := range before {
		if users.objects[name] == "" && !isRuns(name) {
			fmt.Fprintf(&deletions, "delete %s\n", name)
			fmt.Fprintf(&log, "- %s\n", name)
			delete(own.objects, name)
		}
	}
	for name, object := range users.objects {
		if object != before[name] && !isRuns(name) && (own.objects[name] != "" || !own.clashWith(name)) {
			fmt.Fprintf(&updates, "update %s %s\n", name, object)
			fmt.Fprintf(&log, "%s %s\n", object, name)
		}
	}
	// Git cannot delete fix and make fix/login in one step.
	for _, commands := range []string{deletions.String(), updates.String()} {
		if commands == "" {
			continue
		}
		if _, err := repo.Answer(ctx, commands, "update-ref", "--no-deref", "-m", "apx: as in the checkout", "--stdin"); err != nil {
			return err
		}
	}
	return files.AppendLine(c.path(mirroredFile), log.String())
}

// Disown forgets that some refs were taken from the user's repository.
func (c Clone) Disown(names ...string) error {
	text, err := files.Read(c.path(mirroredFile))
	if err != nil {
		return err
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		_, name, _ := strings.Cut(line, " ")
		return slices.Contains(names, name)
	})
	return c.write(mirroredFile, strings.Join(lines, "\n"), files.PrivateFile)
}
