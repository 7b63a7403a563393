package prompt

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// MaxFolderBytes bounds what one folder adds to every request.
const MaxFolderBytes = 256 << 10

// TextFiles serves Request.ReadDirs to a CLI that cannot open a folder only for reading, and so gets the files with its prompt.
// It lists the plain text files of the folders, and warns of any that the CLI of this name does not get.
func TextFiles(cli string, folders []string) (files, warnings []string) {
	for _, folder := range folders {
		var leftOut []string
		room := int64(MaxFolderBytes)
		_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error { // which returns no error
			switch {
			case err != nil:
				leftOut = append(leftOut, name)
			case entry.Name() == ".git" && entry.IsDir():
				return fs.SkipDir
			case !entry.IsDir():
				path := filepath.Join(folder, name)
				size, fits := textSize(path, room)
				if fits {
					files = append(files, path)
					room -= size
				} else {
					leftOut = append(leftOut, name)
				}
			}
			return nil
		})
		if len(leftOut) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s gets only plain text files from %s, up to %d KiB; %d left out, such as %s",
				cli, folder, MaxFolderBytes>>10, len(leftOut), strings.Join(leftOut[:min(len(leftOut), 3)], ", ")))
		}
	}
	return files, warnings
}

// textSize tells whether path is a plain file of text with at most limit bytes.
func textSize(path string, limit int64) (int64, bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return 0, false
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, false
	}
	return info.Size(), utf8.Valid(data) && !bytes.Contains(data, []byte{0})
}
