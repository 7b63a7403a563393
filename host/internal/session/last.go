package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// lastFile holds the id of the run that started last in a project, or in any if projectID is empty.
// Start times cannot tell that, because a clock can step back.
func (s Store) lastFile(projectID string) string {
	if projectID == "" {
		return s.Home.Path("last-run")
	}
	return s.Home.Path("projects", projectID, "last-run")
}

// Announce makes a run that has just got its record the one that "last" means, and known to its parent, if it can.
func (s Store) Announce(r Record) {
	for _, path := range []string{s.lastFile(r.ProjectID()), s.lastFile("")} {
		if overwrite(path, r.ID) != nil {
			_ = os.Remove(path) // Last then goes by start times
		}
	}
	if IsID(r.Parent) {
		_ = files.AppendLine(Dir(s.Home, r.Parent).Path("children"), r.ID)
	}
}

// overwrite writes in place, as every id has one length. Replacing the file would make some file systems flush it.
func overwrite(path, id string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, files.PrivateFile)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt([]byte(id), 0)
	return err
}

// Last returns the header of the run that started last in a project, or in any if projectID is empty.
func (s Store) Last(ctx context.Context, projectID string) (Record, error) {
	newest, err := s.newest(ctx, projectID)
	if err != nil {
		return Record{}, err
	}
	marked, err := s.marked(projectID)
	if errors.Is(err, fs.ErrNotExist) { // none is marked, or it has been pruned
		return newest, nil
	}
	if err != nil { // the one before must not stand in for it
		return Record{}, fmt.Errorf("the last session cannot be used, so name another by its id: %w", err)
	}
	journal, err := s.JournalOf(newest)
	if err != nil {
		return Record{}, err
	}
	// The Node APX and the first release, whose journals have no format, mark nothing. For their runs the clock must do.
	if journal.Format == 0 && newest.Started.After(marked.Started) {
		return newest, nil
	}
	return marked, nil
}

func (s Store) newest(ctx context.Context, projectID string) (Record, error) {
	for r, err := range s.All(ctx, Query{Project: projectID}) {
		return r, err
	}
	return Record{}, fault.NotFound.Errorf("this project has no sessions yet; `apx session list --all` shows those of other projects")
}

func (s Store) marked(projectID string) (Record, error) {
	id, err := files.Read(s.lastFile(projectID))
	if err != nil {
		return Record{}, err
	}
	return s.ByID(string(id))
}
