package session

// How an index learns which records have changed, without a run ever opening it.
//
// Adding, replacing or removing a file changes its folder's stamp. apx notes each such step of its own, with the stamps before and after.
// If the notes lead from the stamp that an index knows to the present one, they name all that has changed. If not, it looks at every file.

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
)

const (
	// maxNotes is where the notes stop growing if no index reads them.
	maxNotes = 8 << 20
	// coarsestClock is past the step of any file system's times. Two changes within one step could leave the same stamp.
	coarsestClock = 3 * time.Second
)

// Folder is the one with an agent's records in a project.
type Folder string

func folderOf(recordPath string) Folder { return Folder(filepath.Dir(recordPath)) }

// Project is its apx_id.
func (f Folder) Project() string { return filepath.Base(filepath.Join(string(f), "../../..")) }

// Agent is the name of its agent's folder.
func (f Folder) Agent() string { return filepath.Base(filepath.Dir(string(f))) }

func (f Folder) notes() string {
	return filepath.Join(string(f), "../../../../../cache/index", f.Project(), f.Agent()+".changes")
}

// StampOf returns text that is different once a file or a folder has been changed or replaced.
func StampOf(path string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return "", &os.PathError{Op: "stat", Path: path, Err: err}
	}
	return fmt.Sprintf("%x.%x.%x.%x", stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()), nil
}

// settledStamp is one that any later change alters, since it sets the folder's time to one that no change can give it.
func (f Folder) settledStamp() (string, error) {
	if info, err := os.Stat(string(f)); err == nil && time.Since(info.ModTime()).Abs() < coarsestClock {
		if err := os.Chtimes(string(f), time.Time{}, time.Now().Add(-2*coarsestClock)); err != nil {
			return "unsettled", nil // which is no folder's stamp
		}
	}
	return StampOf(string(f))
}

// lockSoon gives up within a few milliseconds. Every holder keeps the lock for microseconds, unless it has been paused.
func lockSoon(notes *os.File) error {
	const tries = 20
	for try := 1; ; try++ {
		err := syscall.Flock(int(notes.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil || try == tries {
			return err
		}
		time.Sleep(250 * time.Microsecond)
	}
}

// noting takes a step that changes a record's folder, and notes that if it can. Without the note, an index only has more to look at.
func noting(recordPath string, step func() error) error {
	f := folderOf(recordPath)
	notes, err := os.OpenFile(f.notes(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil { // as a rule, no index has asked for them
		return step()
	}
	defer notes.Close()
	if files.Size(f.notes()) > maxNotes || lockSoon(notes) != nil {
		return step()
	}
	before, beforeErr := StampOf(string(f))
	stepErr := step()
	after, afterErr := f.settledStamp()
	if beforeErr == nil && afterErr == nil {
		fmt.Fprintf(notes, "%s %s %s\n", before, after, filepath.Base(recordPath))
	}
	return stepErr
}

// ChangesSince returns the folder's stamp, and the names that have changed since it had the stamp known. complete is false if the notes
// do not tell. It empties them, so there can be only one caller, which must store the stamp only together with the changes.
func (f Folder) ChangesSince(known string) (stamp string, names []string, complete bool, err error) {
	if err := os.MkdirAll(filepath.Dir(f.notes()), files.PrivateDir); err != nil {
		return "", nil, false, err
	}
	notes, err := os.OpenFile(f.notes(), os.O_RDWR|os.O_CREATE, files.PrivateFile)
	if err != nil {
		return "", nil, false, err
	}
	defer notes.Close()
	isAlone := lockSoon(notes) == nil
	text, err := io.ReadAll(notes)
	if err != nil {
		return "", nil, false, err
	}
	for line := range strings.Lines(string(text)) {
		if step := strings.SplitN(line, " ", 3); len(step) == 3 && step[0] == known && strings.HasSuffix(line, ".md\n") {
			known = step[1]
			names = append(names, strings.TrimSuffix(step[2], "\n"))
		}
	}
	stamp, err = f.settledStamp()
	if err == nil && isAlone {
		err = notes.Truncate(0)
	}
	return stamp, names, isAlone && stamp == known && stamp != "unsettled", err
}

// Remove deletes the record's file.
func (r Record) Remove() error { return noting(r.Path, func() error { return os.Remove(r.Path) }) }
