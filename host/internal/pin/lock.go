// Package pin reads and writes plugins.lock, which says by checksum which plugin binaries may run.
package pin

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Here is this machine's platform.
const Here = runtime.GOOS + "_" + runtime.GOARCH

const format = 1

// Scope is whose a lock is, from the most trusted to the least.
type Scope int

// The three scopes.
const (
	System Scope = iota
	User
	Project
)

// Lock is one plugins.lock. One that does not exist is empty.
type Lock struct {
	Format      int  `toml:"format"`
	RequirePins bool `toml:"require_pins"`
	// RequireSignatures implies RequirePins, since a plugin with no pin has no signature either.
	RequireSignatures bool                 `toml:"require_signatures"`
	Plugins           map[string][]Release `toml:"plugin"`

	Path  string `toml:"-"`
	Scope Scope  `toml:"-"`
	text  string
}

// Requirement is the key that makes the lock refuse unpinned plugins, or "".
func (l Lock) Requirement() string {
	switch {
	case l.RequireSignatures:
		return "require_signatures"
	case l.RequirePins:
		return "require_pins"
	}
	return ""
}

// Release is one approved version of a plugin. Its maps are by platform.
type Release struct {
	Version string `toml:"version"`
	CLI     Range  `toml:"cli"`
	// Key has signed the manifest that the checksums were taken from.
	Key    Key               `toml:"key"`
	SHA256 map[string]Sum    `toml:"sha256"`
	Source map[string]string `toml:"source"`
}

// Sum is a SHA-256 in lower-case hex.
type Sum struct{ Hex string }

func (s Sum) String() string { return s.Hex }

// UnmarshalText takes either letter case, with or without "sha256:" in front.
func (s *Sum) UnmarshalText(text []byte) error {
	s.Hex = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(text))), "sha256:")
	if raw, err := hex.DecodeString(s.Hex); err != nil || len(raw) != sha256.Size {
		return fmt.Errorf("%q is not a SHA-256, which has 64 hex digits", text)
	}
	return nil
}

// SumOf reads a file and returns its checksum.
func SumOf(path string) (Sum, error) {
	file, err := os.Open(path)
	if err != nil {
		return Sum{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return Sum{hex.EncodeToString(hash.Sum(nil))}, err
}

// PathOf returns where a lock is. A project's is "" if there is no project.
func PathOf(scope Scope, h home.Home, projectRoot string) string {
	switch {
	case scope == System:
		return "/etc/apx/plugins.lock"
	case scope == User:
		return h.Path("plugins.lock")
	case projectRoot == "":
		return ""
	}
	return filepath.Join(projectRoot, ".apc", "plugins.lock")
}

func read(scope Scope, path string) (Lock, error) {
	if info, err := os.Lstat(path); err == nil && scope == Project && !info.Mode().IsRegular() {
		return Lock{}, fault.Usage.Errorf("%s must be a regular file, not a link; replace it by a copy", path)
	}
	text, err := files.ReadTextFile(path)
	if err != nil {
		return Lock{}, err
	}
	return parse(scope, path, text)
}

func parse(scope Scope, path, text string) (Lock, error) {
	var typed Lock
	known := "a lock takes require_pins and require_signatures at its top, " +
		"and then [[plugin.ID]] tables with version, cli, key, sha256.PLATFORM and source.PLATFORM"
	err := files.DecodeTOML(path, text, &typed, known)
	if typed.Format > format {
		return Lock{}, fault.Usage.Errorf("%s has format %d and this apx knows only %d; upgrade apx", path, typed.Format, format)
	}
	if err != nil {
		return Lock{}, err
	}
	lock := typed
	lock.Plugins = map[string][]Release{}
	lock.Path = path
	lock.Scope = scope
	lock.text = text
	for name, releases := range typed.Plugins {
		id := strings.ToLower(name)
		if !home.IsName(id) || len(releases) == 0 {
			return Lock{}, lock.errorAt(name, "%q must be a plugin's id with at least one version", name)
		}
		for _, release := range releases {
			if err := lock.normalize(name, &release); err != nil {
				return Lock{}, err
			}
			lock.Plugins[id] = append(lock.Plugins[id], release)
		}
	}
	return lock, nil
}

func (l Lock) normalize(name string, release *Release) error {
	release.Version = strings.TrimPrefix(strings.TrimSpace(release.Version), "v")
	if !IsVersion(release.Version) || len(release.SHA256) == 0 {
		return l.errorAt("plugin."+name, "each [[plugin.%s]] needs a version, such as \"1.2.0\", and a sha256 for at least one platform", name)
	}
	var err error
	release.SHA256, err = byPlatform(l, release.SHA256)
	if err != nil {
		return err
	}
	release.Source, err = byPlatform(l, release.Source)
	return err
}

func byPlatform[V any](l Lock, typed map[string]V) (map[string]V, error) {
	values := map[string]V{}
	for key, value := range typed {
		platform := strings.NewReplacer("/", "_", "-", "_").Replace(strings.ToLower(key))
		if _, twice := values[platform]; twice || !IsPlatform(platform) {
			return nil, l.errorAt(key, "%q is not a platform, or is there twice; they are spelt like linux_amd64 and darwin_arm64", key)
		}
		values[platform] = value
	}
	return values, nil
}

// errorAt names the first line that holds word, for the mistakes that the TOML decoder cannot see.
func (l Lock) errorAt(word, message string, args ...any) error {
	lines := strings.Split(l.text, "\n")
	line := slices.IndexFunc(lines, func(line string) bool {
		code, _, _ := strings.Cut(line, "#")
		_, after, found := strings.Cut(code, word)
		return found && (after == "" || strings.ContainsRune(" \t=].\"'", rune(after[0])))
	})
	return fault.Usage.Errorf("%s:%d: %s", l.Path, max(line, 0)+1, fmt.Sprintf(message, args...))
}

// IsPlatform tells whether s is a system and a processor as Go names them, joined by _.
func IsPlatform(s string) bool {
	system, processor, _ := strings.Cut(s, "_")
	return (system == "linux" || system == "darwin") &&
		slices.Contains([]string{"amd64", "arm64", "386", "arm", "loong64", "ppc64le", "riscv64", "s390x"}, processor)
}

// IsVersion tells whether s can be a plugin's version, and so a folder's name.
func IsVersion(s string) bool {
	return s != "" && len(s) <= 100 && s[0] >= '0' && s[0] <= '9' && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789.+-") == ""
}
