package confine

// The folders in which a CLI keeps its sessions. A sandbox has one of its own in the place of each, with only its own session.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// sessionFolder is one such pair. It is stored for a recovery, so the keys stay.
type sessionFolder struct {
	Users   string `json:"users"`
	Private string `json:"private"`
	// Own has the files of the user's folder that are this session's. It may replace no other, and adds nothing under ReadOnly.
	Own      []string `json:"own"`
	ReadOnly []string `json:"read_only"`
}

// newSessionFolder keeps the private one in a folder that lasts as long as the native session.
func newSessionFolder(users, sessionDir string, readOnly []string) sessionFolder {
	return sessionFolder{Users: users, Private: filepath.Join(sessionDir, paths.SandboxSessions, fmt.Sprintf("%.8x", sha256.Sum256([]byte(users)))), ReadOnly: readOnly}
}

// plainFilesIn lists them by their path in a folder, which need not exist.
func plainFilesIn(folder, start string) (names []string) {
	_ = fs.WalkDir(os.DirFS(folder), start, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// bringIn gives the private folder what the user's has of a native session, which may have gone on outside any sandbox.
func (s *sessionFolder) bringIn(nativeID, transcript string) (err error) {
	s.Own = slices.DeleteFunc(plainFilesIn(s.Private, "."), func(name string) bool {
		return !untracked.AreSame(filepath.Join(s.Private, name), filepath.Join(s.Users, name))
	})
	if nativeID == "" {
		return nil
	}
	entries, _ := files.Names(s.Users) // There may be none yet.
	for _, entry := range entries {
		// A run names its own session, so a part of a name counts only if it could not be many.
		isNamed := strings.TrimSuffix(entry, filepath.Ext(entry)) == nativeID || uuid.Validate(nativeID) == nil && strings.Contains(entry, nativeID)
		if !isNamed && filepath.Join(s.Users, entry) != transcript {
			continue
		}
		for _, name := range plainFilesIn(s.Users, entry) {
			s.Own = append(s.Own, name)
			from, to := filepath.Join(s.Users, name), filepath.Join(s.Private, name)
			if untracked.StampOf(from).Modified > untracked.StampOf(to).Modified {
				err = errors.Join(err, replace(from, to))
			}
		}
	}
	return err
}

// sendOut gives the user's folder what the session has written. The private one has no link any more.
func (s sessionFolder) sendOut() (err error) {
	for _, name := range plainFilesIn(s.Private, ".") {
		from, to := filepath.Join(s.Private, name), filepath.Join(s.Users, name)
		isReadOnly := slices.ContainsFunc(s.ReadOnly, func(folder string) bool { return paths.Inside(s.Users, folder) && paths.Inside(folder, to) })
		isOwn := !files.IsThere(to) || slices.Contains(s.Own, name)
		if isOwn && !isReadOnly && untracked.StampOf(from) != untracked.StampOf(to) {
			err = errors.Join(err, replace(from, to))
		}
	}
	return err
}

func replace(from, to string) error {
	temporary := filepath.Join(filepath.Dir(to), "."+uuid.NewString()+".tmp")
	defer os.Remove(temporary)
	if err := os.MkdirAll(filepath.Dir(to), files.PrivateDir); err != nil {
		return err
	}
	if err := untracked.Duplicate(from, temporary); err != nil {
		return err
	}
	return os.Rename(temporary, to)
}
