package batch

// Running a finished batch again from the start.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// startAfresh returns an empty manifest, once the earlier tasks are in a batch of their own, unless all of them have landed.
// A batch whose runner was killed is not finished, and keeps its manifest. The caller has the lock.
func (b Batch) startAfresh(ctx context.Context, earlier Manifest, started *Started) (Manifest, error) {
	if len(earlier.Tasks) == 0 {
		return earlier, nil
	}
	v, err := b.viewOf(ctx, earlier)
	if err != nil {
		return earlier, err
	}
	tasks, err := v.all(ctx, earlier.Tasks, facts{})
	if err != nil {
		return earlier, err
	}
	wasKilled := !files.IsThere(b.folder.path(endFile))
	if slices.ContainsFunc(tasks, func(t TaskStatus) bool {
		return t.State == Running || wasKilled && (t.State == Queued || earlier.IsToLand && t.AwaitsLanding())
	}) {
		started.Warnings = append(started.Warnings, "the last run of "+b.Name+" was cut short, so this one finishes that; the next with --fresh starts anew")
		return earlier, nil
	}
	if slices.ContainsFunc(tasks, func(t TaskStatus) bool { return !t.isIn }) {
		const stamp = "-20060102-150405"
		name := []rune(b.Name)
		for len(string(name))+len(stamp) > maxName-10 {
			name = name[:len(name)-1]
		}
		kept := Folder(b.folder.path("../" + string(name) + earlier.Started.Local().Format(stamp)))
		// Two runs can begin in one second.
		for other, err := kept.Manifest(); err == nil && other.Tasks[0].UUID != earlier.Tasks[0].UUID; other, err = kept.Manifest() {
			kept += "b"
		}
		if err := b.folder.copyTo(kept); err != nil {
			return earlier, fmt.Errorf("the batch was not started, as the earlier one cannot be kept: %w", err)
		}
		started.Earlier = kept.Name()
	}
	// The manifest goes first, since its tasks would be repeated without their logs.
	err = files.Remove(b.folder.manifest())
	for _, path := range append(b.folder.logs(), b.folder.path("landing")) {
		if err == nil {
			err = os.RemoveAll(path)
		}
	}
	return Manifest{}, err
}

func (f Folder) logs() []string { return []string{f.ledger(), f.decisions(), f.landings()} }

// copyTo writes the manifest last, which is what makes a folder a batch. It may be repeated.
func (f Folder) copyTo(to Folder) error {
	if err := os.MkdirAll(string(to), files.PrivateDir); err != nil {
		return err
	}
	if err := os.Rename(f.path("landing"), to.path("landing")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	targets := append(to.logs(), to.path(stopFile), to.manifest())
	for i, path := range append(f.logs(), f.path(stopFile), f.manifest()) {
		content, err := files.ReadOptional(path)
		if err == nil {
			err = files.Write(targets[i], content, files.PrivateFile)
		}
		if err != nil {
			return err
		}
	}
	return to.NoteEnd()
}
