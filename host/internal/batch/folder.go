// Package batch runs a file of tasks through the service, keeps which run each of them has become, and lands their changes.
package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
)

const (
	format  = 1
	maxName = 100
)

// Folder holds one batch of one project.
type Folder string

// Manifest is the tasks of a batch, as it was last run. Only the holder of the batch's lock writes it.
type Manifest struct {
	Format int `json:"format"`
	// File is where the tasks came from, if that was a file.
	File    string    `json:"file"`
	Started time.Time `json:"started"`
	// Repository is the id of the checkout that it has run in, if any.
	Repository string `json:"repository,omitempty"`
	// MaxTotalCost is 0 for no limit.
	MaxTotalCost float64 `json:"max_total_cost,omitempty"`
	// Jobs is how many tasks its last run had at work at once.
	Jobs int `json:"jobs,omitempty"`
	// ReplacedCost is what the tasks that have been started anew had cost by then.
	ReplacedCost float64     `json:"replaced_cost,omitempty"`
	Comparison   *Comparison `json:"comparison,omitempty"`
	// Branch is the one that it was last to land on. IsToLand tells that its last runner was to do that, and LandsAsItGoes that it was
	// to start a task only when those that it needs had landed.
	Branch        string `json:"branch,omitempty"`
	IsToLand      bool   `json:"is_to_land,omitempty"`
	LandsAsItGoes bool   `json:"lands_as_it_goes,omitempty"`
	// StartsFromBranch tells that the branch was there before the batch, so that its tasks build on that.
	StartsFromBranch bool   `json:"starts_from_branch,omitempty"`
	Tasks            []Task `json:"tasks"`
	// Retired have begun, and have since left the file. They are kept so that putting one back does not repeat it.
	Retired []Task `json:"retired,omitempty"`
}

func isNameCharacter(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.", r)
}

// NameOf returns the name of a file's batch.
func NameOf(file string) string {
	stem := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	words := strings.FieldsFunc(stem, func(r rune) bool { return !isNameCharacter(r) })
	return strings.TrimLeft(strings.Join(words, "-"), ".-")
}

// Named returns the folder of a batch, which need not exist. Letter case does not count, as on some file systems it cannot.
func Named(h home.Home, projectID, name string) (Folder, error) {
	if name == "" || len(name) > maxName || strings.TrimFunc(name, isNameCharacter) != "" || strings.ContainsAny(name[:1], ".-") {
		return "", fault.Usage.Errorf("%q cannot be a batch's name; use up to %d letters, digits, -, _ or dots", name, maxName)
	}
	return Folder(h.Path("projects", projectID, "batches", strings.ToLower(name))), nil
}

// All returns the folders of a project's batches.
func All(h home.Home, projectID string) (folders []Folder, err error) {
	parent := h.Path("projects", projectID, "batches")
	names, err := files.Names(parent)
	for _, name := range names {
		if folder := Folder(filepath.Join(parent, name)); files.Size(folder.manifest()) > 0 {
			folders = append(folders, folder)
		}
	}
	return folders, err
}

// Repository is the id of the plain repository whose store has it, or "".
func (f Folder) Repository() string {
	if home.IsRepositoryID(f.store()) {
		return f.store()
	}
	return ""
}

// store is the id of the project or the repository that has it.
func (f Folder) store() string { return filepath.Base(filepath.Join(string(f), "../..")) }

// MoveTo gives a batch that has no runner to another project.
func (f Folder) MoveTo(h home.Home, projectID string) error {
	moved, err := Named(h, projectID, f.Name())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(string(moved)), files.PrivateDir); err != nil {
		return err
	}
	return os.Rename(string(f), string(moved))
}

// Name is the batch's name.
func (f Folder) Name() string { return filepath.Base(string(f)) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) manifest() string { return f.path("batch.json") }

// Lock is held for as long as the batch has a runner.
func (f Folder) Lock() string { return f.path("lock") }

// Log is where a runner that crashes says why.
func (f Folder) Log() string { return f.path("runner.log") }

// Manifest reads it. Its error is fs.ErrNotExist only if the batch has never been run.
func (f Folder) Manifest() (Manifest, error) {
	var m Manifest
	data, err := os.ReadFile(f.manifest())
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(data, &m)
	if m.Format > format {
		return Manifest{}, fault.Usage.Errorf("%s has format %d, which is from a newer apx; upgrade this one", f.manifest(), m.Format)
	}
	if err != nil {
		return Manifest{}, fmt.Errorf("%s is damaged (%w); mend it, or run the batch under another --name, which starts every task anew", f.manifest(), err)
	}
	return m, nil
}

// Begin saves the manifest of a new run of the batch, and forgets why the last one stopped.
func (f Folder) Begin(m Manifest) error {
	for _, name := range []string{stopFile, endFile, startedFile, pauseFile, reportedFile, activityFile, notesFile, hook.LogName} {
		if err := files.Discard(f.path(name)); err != nil {
			return err
		}
	}
	return f.save(m)
}

func (f Folder) save(m Manifest) error {
	m.Format = format
	return files.WriteJSON(f.manifest(), m)
}

const (
	cancelFile   = "cancelled"
	stopFile     = "stopped"
	endFile      = "ended"
	startedFile  = "all-started"
	reportedFile = "reported"
)

// Cancel tells the runner to end. It needs no space on the disk.
func (f Folder) Cancel() error { return os.WriteFile(f.path(cancelFile), nil, files.PrivateFile) }

// ForgetCancel is for whoever has just taken the lock, so that a cancel counts from then on. It tells whether there was one.
func (f Folder) ForgetCancel() (wasCancelled bool, err error) {
	err = os.Remove(f.path(cancelFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Cancelled tells whether Cancel has been called since ForgetCancel.
func (f Folder) Cancelled() bool { return files.IsThere(f.path(cancelFile)) }

// NoteStop says why the runner leaves tasks unstarted, if it can.
func (f Folder) NoteStop(reason string) { _ = files.Swap(f.path(stopFile), []byte(reason)) }

// NoteAllStarted says that no task waits for the runner any more, if it can.
func (f Folder) NoteAllStarted() { _ = os.WriteFile(f.path(startedFile), nil, files.PrivateFile) }

// AllStarted tells whether NoteAllStarted has been called since Begin.
func (f Folder) AllStarted() bool { return files.IsThere(f.path(startedFile)) }

// NoteEnd says that the runner has ended by itself. It needs no space on the disk.
func (f Folder) NoteEnd() error { return os.WriteFile(f.path(endFile), nil, files.PrivateFile) }

// Stop returns why a runner that is gone has left tasks unstarted, or "".
func (f Folder) Stop() string {
	if reason, _ := files.Read(f.path(stopFile)); len(reason) > 0 {
		return string(reason)
	}
	if reason := f.pauseReason(); reason != "" {
		return reason
	}
	if _, err := os.Stat(f.path(endFile)); errors.Is(err, fs.ErrNotExist) {
		return "its runner was ended, as by a kill, a crash or a shutdown"
	}
	return ""
}
