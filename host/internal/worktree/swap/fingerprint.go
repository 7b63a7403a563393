package swap

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// fingerprint tells what is at a path. That of a file covers its bytes and its mode.
type fingerprint string

const (
	absent fingerprint = "absent"
	// unreachable is a path whose folder is missing, or is a file or a link.
	unreachable fingerprint = "unreachable"
	// emptyFolder may hold folders, but no file at any depth.
	emptyFolder fingerprint = "empty folder"
	fullFolder  fingerprint = "folder"
	special     fingerprint = "special"
)

func fingerprintOf(path string) (fingerprint, error) {
	info, err := os.Lstat(path)
	switch {
	case isMissing(err):
		return absent, nil
	case err != nil:
		return "", err
	case info.IsDir():
		full, err := findFile(path, func(string) bool { return true })
		if full {
			return fullFolder, err
		}
		return emptyFolder, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return fingerprint(fmt.Sprintf("link %x", sha256.Sum256([]byte(target)))), err
	case !info.Mode().IsRegular():
		return special, nil
	}
	file, err := files.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return fingerprint(fmt.Sprintf("file %o %x", info.Mode().Perm(), sum.Sum(nil))), nil
}

// findFile tells whether anything under folder, other than a folder, has a relative path that matches.
func findFile(folder string, matches func(path string) bool) (bool, error) {
	found := false
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !matches(path[len(folder)+1:]) {
			return err
		}
		found = true
		return fs.SkipAll
	})
	return found, err
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
