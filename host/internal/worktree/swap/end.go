package swap

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Outcome tells what Finish or Undo found that someone else had written.
type Outcome struct {
	// Edited has the paths that Undo left alone, because they no longer hold what Run put there.
	Edited []string
	// Kept, if set, is a folder with content that was taken out of the tree and could not go back.
	Kept string
}

// Pending returns the swap that an earlier process did not end, or nil. Without one, it deletes State.
func Pending(places Places) (*Swap, error) {
	s := &Swap{places: places}
	swapping, err := paths.Exists(s.marker())
	if err != nil {
		return nil, err
	}
	data, err := files.Read(s.journalFile())
	if errors.Is(err, fs.ErrNotExist) && !swapping {
		return nil, os.RemoveAll(places.State)
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &s.journal); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", s.journalFile(), err)
	}
	if s.journal.Version != journalVersion {
		return nil, fmt.Errorf("%s has version %d, which takes another release of apx", s.journalFile(), s.journal.Version)
	}
	return s, nil
}

// Memo decodes what was given to Run.
func (s *Swap) Memo(memo any) error { return json.Unmarshal(s.journal.Memo, memo) }

// Complete tells whether the tree is as a successful Run leaves it.
func (s *Swap) Complete() (bool, error) {
	seen := map[files.Path]bool{} // only the last step on a path counts
	for _, st := range slices.Backward(s.journal.Steps) {
		isLast := !seen[st.Path]
		seen[st.Path] = true
		if !isLast || st.New == emptyFolder {
			continue
		}
		current, err := s.look(st)
		if err != nil {
			return false, err
		}
		if current == unreachable {
			current = absent
		}
		if current != st.New {
			return false, nil
		}
	}
	return true, nil
}

// AllTaken tells whether Run took every step, whatever has been done to the tree since.
func (s *Swap) AllTaken() (bool, error) {
	swapping, err := paths.Exists(s.marker())
	if err != nil || !swapping {
		return false, err
	}
	for i, st := range s.journal.Steps {
		held, err := fingerprintOf(s.slot(i))
		if err != nil || held != st.Old {
			return false, err
		}
	}
	return true, nil
}

// Abandon leaves the tree as it is, for when someone has built on it. The old files go to Kept.
func (s *Swap) Abandon() (Outcome, error) {
	if err := s.release(false); err != nil {
		return Outcome{}, err
	}
	return s.cleanUp(nil)
}

// Finish deletes the old files. After an error the swap is still pending, and must be finished later, not undone.
func (s *Swap) Finish() (Outcome, error) {
	if err := s.release(true); err != nil {
		return Outcome{}, err
	}
	s.removeEmptiedFolders()
	return s.cleanUp(nil)
}

// Undo puts the old files back. It needs no room on the disk. After an error the swap is still pending.
func (s *Swap) Undo() (Outcome, error) {
	swapping, err := paths.Exists(s.marker())
	if err != nil {
		return Outcome{}, err
	}
	if !swapping {
		return s.cleanUp(nil)
	}
	var edited []string
	for i, st := range slices.Backward(s.journal.Steps) {
		undone, err := s.undo(i)
		if err != nil {
			return Outcome{}, fmt.Errorf("putting back %s: %w", st.Path, err)
		}
		if !undone && st.New != emptyFolder {
			edited = append(edited, string(st.Path))
		}
	}
	if err := s.release(false); err != nil {
		return Outcome{}, err
	}
	slices.Sort(edited)
	return s.cleanUp(slices.Compact(edited))
}

func (s *Swap) undo(i int) (undone bool, err error) {
	st := s.journal.Steps[i]
	if err := s.disk.endExchange(s.slot(i)); err != nil {
		return false, err
	}
	held, err := fingerprintOf(s.slot(i))
	if err != nil {
		return false, err
	}
	if held == st.New {
		return true, nil
	}
	current, err := s.look(st)
	if err != nil {
		return false, err
	}
	originalIsGone := held == absent && st.Old != absent
	if current != st.New || originalIsGone {
		return false, nil
	}
	// Someone may have deleted a staging folder that is in the tree.
	if err := s.disk.mkdirAll(s.staging(st), files.PrivateDir); err != nil {
		return false, err
	}
	return true, s.disk.trade(s.slot(i), held, s.target(st), current)
}

// release moves to Kept whatever the slots hold that must not be deleted, and then removes the marker. Without the marker it does nothing.
func (s *Swap) release(finished bool) error {
	if swapping, err := paths.Exists(s.marker()); err != nil || !swapping {
		return err
	}
	for i, st := range s.journal.Steps {
		if err := s.disk.endExchange(s.slot(i)); err != nil {
			return err
		}
		held, err := fingerprintOf(s.slot(i))
		if err != nil {
			return err
		}
		if held == absent || held == emptyFolder || held == st.New || finished && held == st.Old {
			continue
		}
		if err := s.keep(i, held); err != nil {
			return fmt.Errorf("keeping a copy of %s: %w", st.Path, err)
		}
	}
	if err := s.syncFolders(); err != nil {
		return err
	}
	if err := s.disk.removeAll(s.marker()); err != nil {
		return err
	}
	return s.disk.sync(s.places.State)
}

func (s *Swap) keptFolder() string { return filepath.Join(s.places.Kept, s.journal.ID) }

func (s *Swap) keep(i int, held fingerprint) error {
	path := filepath.Join(s.keptFolder(), string(s.journal.Steps[i].Path))
	if held == fullFolder {
		path += ".folder" // files of other steps may be kept under its plain name
	}
	if err := s.disk.mkdirAll(filepath.Dir(path), files.PrivateDir); err != nil {
		return err
	}
	if err := s.disk.move(s.slot(i), path); err != nil {
		return err
	}
	return s.disk.sync(filepath.Dir(path))
}

// removeEmptiedFolders spares the current folder, where the user's shell is likely to be.
func (s *Swap) removeEmptiedFolders() {
	here, _ := os.Stat(".") // nil is the same as no folder
	for _, st := range s.journal.Steps {
		if st.New != absent {
			continue
		}
		for _, parent := range slices.Backward(parents(string(st.Path))) {
			folder := step{Path: files.Path(parent)}
			current, err := s.look(folder)
			if err != nil || current != emptyFolder {
				break
			}
			info, err := os.Lstat(s.target(folder))
			if err != nil || os.SameFile(info, here) {
				break
			}
			_ = s.disk.rmdir(s.target(folder)) // an empty folder does no harm
		}
	}
}

// cleanUp deletes the journal after the staging folders, as nothing else tells where they are.
func (s *Swap) cleanUp(edited []string) (Outcome, error) {
	outcome := Outcome{Edited: edited}
	kept, err := paths.Exists(s.keptFolder())
	if err != nil {
		return outcome, err
	}
	if kept {
		outcome.Kept = s.keptFolder()
	}
	for _, folder := range append(s.stagingFolders(), s.places.State) {
		if err := s.disk.removeAll(folder); err != nil {
			return outcome, err
		}
	}
	return outcome, nil
}
