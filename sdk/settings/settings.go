// Package settings finds and reads the files that a CLI keeps for the user and in a repository.
package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/tailscale/hujson"

	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

const maxFile = 64 << 20

// Home returns the folder that a variable names, or else the given one under the user's home.
func Home(c sdk.Context, variable, underHome string) string {
	return cmp.Or(c.Env[variable], filepath.Join(c.Env["HOME"], underHome))
}

// RealPath resolves symbolic links where it can, as the CLIs do before they look a folder up.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Relative returns a path as seen from a folder, and tells whether it is that folder or inside it.
// It goes by the names alone, so pass both through [RealPath] first if either may have a link.
func Relative(folder, path string) (relative string, inside bool) {
	return paths.Relative(folder, path)
}

// FoldersUpward lists the working directory and those above it, nearest first. It leaves out the
// user's home, whose files are the user's own.
func FoldersUpward(c sdk.Context) (folders []string) {
	home := RealPath(c.Env["HOME"])
	for folder := RealPath(c.Dir); ; folder = filepath.Dir(folder) {
		if folder != home {
			folders = append(folders, folder)
		}
		if folder == filepath.Dir(folder) {
			return folders
		}
	}
}

// RepositoryFolders lists the folders from the root of the working directory's git repository down to that directory.
// Outside any repository it is the directory alone.
func RepositoryFolders(c sdk.Context) []string {
	dir := RealPath(c.Dir)
	var folders []string
	for folder := dir; ; folder = filepath.Dir(folder) {
		folders = append(folders, folder)
		if isRepository(folder) {
			slices.Reverse(folders)
			return folders
		}
		if folder == filepath.Dir(folder) {
			return []string{dir}
		}
	}
}

// isRepository does not count an empty .git folder, which a CLI's sandbox can leave behind.
func isRepository(folder string) bool {
	git := filepath.Join(folder, ".git")
	return IsPlainFile(git) || Exists(filepath.Join(git, "HEAD"))
}

// Exists tells whether anything is at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsPlainFile tells whether path is a file itself, not a link that could lead out of the project.
func IsPlainFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// OpenPlain opens a file that a sandboxed run may be replacing with a link or a pipe. It follows none, and waits for none.
func OpenPlain(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return file, nil
}

// OutsideSandbox tells whether a repository's file leads out of it, and so out of the run's sandbox. A plugin is outside,
// and must not read it for the run: an earlier one may have made the link.
func OutsideSandbox(c sdk.Context, path string) bool {
	if !c.Sandboxed {
		return false
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false // so there is nothing to read
	}
	_, inside := Relative(RepositoryFolders(c)[0], target)
	return !inside
}

// Read returns a file without its byte order mark. One that is missing, or is a folder or a device, is empty.
func Read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s is too large for a settings file; remove it", path)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// ReadJSON decodes a file that may have comments. A missing or empty one leaves v as it is.
func ReadJSON(path string, v any) error {
	data, err := Read(path)
	if err != nil {
		return err
	}
	return DecodeJSON(path, data, v)
}

// DecodeJSON is ReadJSON for text from elsewhere; source names it in an error.
func DecodeJSON(source string, data []byte, v any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	data, err := hujson.Standardize(append(data, '\n'))
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return fmt.Errorf("cannot tell what %s allows; fix it: %w", source, err)
	}
	return nil
}

// Keys lists the names that a .env file, or a flat YAML file, sets.
func Keys(path string) (keys []string, err error) {
	data, err := Read(path)
	if len(data) == 0 {
		return nil, err
	}
	// As lax as the CLIs' own readers, which end a line, and see a space, in more places than Go does.
	const lineStart, space = `(?:^|[\r\n\x{2028}\x{2029}])`, `[\s\v\p{Z}\x{feff}]`
	assignment := regexp.MustCompile(lineStart + space + `*(?:export` + space + `+)?["']?([\w.-]+)["']?` + space + `*[=:]`)
	for _, match := range assignment.FindAllSubmatch(data, -1) {
		keys = append(keys, string(match[1]))
	}
	return keys, err
}

// LiveSessionFolders returns where a sandboxed CLI's writes to its Needs.WriteDirs are while it runs. They arrive before ParseResult.
func LiveSessionFolders(c sdk.Context) []string {
	return sdk.FindFiles(filepath.Join(c.SessionDir, paths.SandboxSessions), "*")
}

// FindSession returns the first file under root that matches a pattern, in which %[1]s is the session's id.
// It passes over a link, which a sandboxed run may have made.
func FindSession(root, id string, patterns ...string) string {
	if id == "" || strings.ContainsAny(id, `*?[\/`) {
		return ""
	}
	for _, pattern := range patterns {
		for _, path := range sdk.FindFiles(root, fmt.Sprintf(pattern, id)) {
			if IsPlainFile(path) {
				return path
			}
		}
	}
	return ""
}
