package pulls

// From what a user has typed to a subject, or to its pull request.

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// SubjectOf returns that of any attempt in a worktree.
func SubjectOf(s service.Service, r session.Record) (Subject, error) {
	if !s.Store().WorksInCopy(r) {
		return Subject{}, fault.Usage.Errorf("%s ran in your own files, so its change is among yours; a pull request needs a run with --worktree, --issue or --pr", r.Name())
	}
	// One that waits for a pool has none yet.
	return Subject{Project: r.ProjectID(), Session: filepath.Base(cmp.Or(r.Worktree, r.ID))}, nil
}

// FindSubject takes a batch's name, or whatever names a session.
func FindSubject(ctx context.Context, s service.Service, project, typed string) (Subject, error) {
	if b, err := batch.Find(s, project, typed); !strings.Contains(typed, "/") && fault.KindOf(err) != fault.NotFound {
		return Subject{Project: b.ProjectID(), Batch: b.Name}, err
	}
	r, err := batch.FindSession(ctx, s, typed, project)
	if err != nil {
		return Subject{}, err
	}
	return SubjectOf(s, r)
}

// Find returns an opened pull request by its number, its address or its subject. Of a batch's, it prefers those that are still open.
func Find(ctx context.Context, s service.Service, project, typed string) (*Record, error) {
	all, err := Store{Home: s.Home}.List(project, s.Warn)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(slices.Clone(all), func(r *Record) bool { return !r.IsNamed(typed) })
	if isNumber := len(typed) < 8 && strings.Trim(typed, "#0123456789") == ""; len(found) == 0 && (isNumber || strings.Contains(typed, "://")) {
		return nil, fault.NotFound.Errorf("apx has not opened a pull request %s for this project; `apx pr list` shows those that it has", typed)
	}
	if len(found) == 0 {
		subject, err := FindSubject(ctx, s, project, typed)
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(all, func(r *Record) bool { return r.Subject != subject || r.Number == 0 })
		if open := slices.DeleteFunc(slices.Clone(found), func(r *Record) bool { return r.Standing.IsOver() }); len(open) > 0 {
			found = open
		} else {
			found = found[:min(len(found), 1)]
		}
	}
	switch len(found) {
	case 0:
		return nil, fault.NotFound.Errorf("%s has no pull request; `apx pr open %[1]s` opens one, and `apx pr list` shows the others", typed)
	case 1:
		return found[0], nil
	}
	return nil, fault.Usage.Errorf("%s has pull requests in several repositories; name one by its address, which `apx pr list` shows", typed)
}
