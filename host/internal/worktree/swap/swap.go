// Package swap changes a set of files all or nothing, through errors, a full disk and the death of the process.
//
// Each step has a slot, a name in a staging folder on the file system of the step's path. The slot begins with the new
// content. One rename makes slot and path trade places, and the same rename undoes that. So what a slot holds tells whether
// its step was taken, and the journal is written only once. What a slot holds is deleted only if it is known content.
//
// The caller keeps others from swapping in the same tree, from Pending until Finish or Undo has returned.
package swap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apx-runtimes/apx/host/internal/files"
)

const journalVersion = 1

// Places are the folders that a swap works with.
type Places struct {
	// Root is the tree whose files change.
	Root string
	// State has the journal. It is deleted, with all that the caller has put there, when the swap ends.
	State string
	// Kept gets a folder for each swap that is left with someone's content and cannot put it back.
	Kept string
}

// Swap is a change that is planned, or under way.
type Swap struct {
	places  Places
	journal journal
	disk    disk
}

type journal struct {
	Version int             `json:"version"`
	ID      string          `json:"id"`
	Memo    json.RawMessage `json:"memo"`
	Steps   []step          `json:"steps"`
}

// step turns what is at Path from Old into New.
type step struct {
	Path files.Path  `json:"path"`
	Old  fingerprint `json:"old"`
	New  fingerprint `json:"new"`
	// Mount is the folder of the tree that has the step's staging folder. If it is empty, State has.
	Mount files.Path `json:"mount"`

	source string
}

// ChangedError means that someone else changed a file after Plan had looked at it.
type ChangedError struct{ Path string }

func (e *ChangedError) Error() string { return e.Path + " was edited meanwhile" }

func (s *Swap) journalFile() string { return filepath.Join(s.places.State, "journal.json") }

// marker exists for as long as a slot may hold something from the tree. Without it, all that is staged can be deleted.
func (s *Swap) marker() string { return filepath.Join(s.places.State, "swapping") }

func (s *Swap) target(st step) string { return filepath.Join(s.places.Root, string(st.Path)) }

func (s *Swap) staging(st step) string {
	if st.Mount == "" {
		return filepath.Join(s.places.State, "slots")
	}
	return filepath.Join(s.places.Root, string(st.Mount), ".apx-swap-"+s.journal.ID)
}

func (s *Swap) slot(i int) string {
	return filepath.Join(s.staging(s.journal.Steps[i]), strconv.Itoa(i))
}

func (s *Swap) stagingFolders() []string {
	var folders []string
	for _, st := range s.journal.Steps {
		folders = append(folders, s.staging(st))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// Run changes the files, and keeps the old ones. Whoever finds the swap pending gets memo from Memo.
// The caller must then call Undo or, if Run succeeded, Finish.
func (s *Swap) Run(ctx context.Context, memo any) error {
	if err := s.writeJournal(memo); err != nil {
		return err
	}
	if err := s.stage(ctx); err != nil {
		return err
	}
	if err := s.disk.write(s.marker(), nil); err != nil {
		return err
	}
	for i := range s.journal.Steps {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := s.take(i); err != nil {
			return err
		}
	}
	return s.syncFolders()
}

func (s *Swap) writeJournal(memo any) error {
	encoded, err := json.Marshal(memo)
	if err != nil {
		return err
	}
	s.journal.Memo = encoded
	data, err := files.EncodeJSON(s.journal)
	if err != nil {
		return err
	}
	if err := s.disk.write(s.journalFile(), data); err != nil {
		return err
	}
	return s.disk.sync(filepath.Dir(s.places.State))
}

// stage fills the slots. This is the part that needs room on the disk.
func (s *Swap) stage(ctx context.Context) error {
	for _, folder := range s.stagingFolders() {
		// Tools that walk the tree are to pass over the folder.
		if err := s.disk.write(filepath.Join(folder, ".gitignore"), []byte("*\n")); err != nil {
			return err
		}
	}
	for i, st := range s.journal.Steps {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := s.fill(s.slot(i), st); err != nil {
			return fmt.Errorf("preparing %s: %w", st.Path, err)
		}
	}
	return s.syncFolders()
}

func (s *Swap) fill(slot string, st step) error {
	switch st.New {
	case absent:
		return nil
	case emptyFolder:
		return s.disk.mkdirAll(slot, 0o777)
	}
	if err := s.disk.move(st.source, slot); err != nil {
		return err
	}
	// Undo would take a slot with other content for one that has traded places.
	staged, err := fingerprintOf(slot)
	if err != nil {
		return err
	}
	if staged != st.New {
		return errors.New("the file system does not keep its content or mode")
	}
	return nil
}

// take takes one step. It looks again at what it has displaced, as a write can land between the first look and the rename.
func (s *Swap) take(i int) error {
	st := s.journal.Steps[i]
	current, err := s.look(st)
	if err != nil {
		return err
	}
	if current != st.Old {
		return &ChangedError{Path: string(st.Path)}
	}
	if err := s.disk.trade(s.slot(i), st.New, s.target(st), st.Old); err != nil {
		return err
	}
	displaced, err := fingerprintOf(s.slot(i))
	if err != nil {
		return err
	}
	if displaced != st.Old {
		return &ChangedError{Path: string(st.Path)}
	}
	return nil
}

// look returns what is at a step's path. It follows no link on the way there.
func (s *Swap) look(st step) (fingerprint, error) {
	for _, parent := range parents(string(st.Path)) {
		info, err := os.Lstat(filepath.Join(s.places.Root, parent))
		if errors.Is(err, fs.ErrNotExist) {
			return unreachable, nil
		}
		if err != nil {
			return "", err
		}
		if !info.IsDir() {
			return unreachable, nil
		}
	}
	return fingerprintOf(s.target(st))
}

// syncFolders makes the renames so far outlast a power cut.
func (s *Swap) syncFolders() error {
	var folders []string
	for _, st := range s.journal.Steps {
		folders = append(folders, filepath.Dir(s.target(st)), s.staging(st), filepath.Dir(s.staging(st)))
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		if err := s.disk.sync(folder); err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}
