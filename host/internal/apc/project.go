// Package apc reads a project's .apc folder and turns an agent into a system prompt.
package apc

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
)

const (
	manifestPath = ".apc/project.json"
	// defaultID names the store that runs outside any project share.
	defaultID = "default"
)

// Project is a folder with .apc/project.json. The default project has no Root, and nor has that of a plain repository.
type Project struct {
	// Number is the project's place in the registry, or 0.
	Number int    `json:"id"`
	Name   string `json:"name"`
	Root   string `json:"path"`
	// ID names the project's store in the apx home. Clones share it.
	ID string `json:"apx_id"`
	// Imported lists the agents of the user's vault that the project may use.
	Imported []string `json:"imported,omitempty"`
}

// Default is the project of runs outside any project.
func Default() Project { return Project{Name: defaultID, ID: defaultID} }

// OfRepository is the project of runs in a repository that is in no project. It differs from the default one only in its store.
func OfRepository(r home.Repository) Project { return Project{Name: filepath.Base(r.Dir), ID: r.ID} }

// OwnID turns the id of a plain repository's store into that of the default project, whose memory, conversations and routes it shares.
func OwnID(id string) string {
	if home.IsRepositoryID(id) {
		return defaultID
	}
	return id
}

// Enclosing returns the project that holds dir, or the default project.
func Enclosing(dir string) (Project, error) {
	dir, err := realPath(dir)
	if err != nil {
		return Project{}, fault.NotFound.Errorf("no project there: %w", err)
	}
	root := rootAt(dir)
	if root == "" {
		return Default(), nil
	}
	if !isProject(root) {
		return Project{}, fault.Usage.Errorf("%s has .apc/plugins.lock but no %s, so its pins would not bind; run `apx init` there", root, manifestPath)
	}
	return Open(root)
}

// OtherRootAt returns the root of the project that holds dir, or "" if that is this one or none.
func (p Project) OtherRootAt(dir string) string {
	if dir == "" {
		return ""
	}
	dir, err := realPath(dir)
	if err != nil { // nothing can run there, which the caller finds out
		return ""
	}
	if root := rootAt(dir); root != p.Root {
		return root
	}
	return ""
}

// rootAt returns the nearest folder, from dir upwards, that has a project's manifest or lock, or "".
func rootAt(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".apc/plugins.lock")); err == nil || isProject(dir) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func isProject(dir string) bool { return files.IsThere(filepath.Join(dir, manifestPath)) }

// Open reads the project whose root is dir.
func Open(dir string) (Project, error) {
	root, err := realPath(dir)
	if err != nil || !isProject(root) {
		return Project{}, fault.NotFound.Errorf("%s has no %s; run `apx init` there", dir, manifestPath)
	}
	text, err := Project{Root: root}.files().read(manifestPath)
	if err != nil {
		return Project{}, err
	}
	var manifest struct {
		Name   string `json:"name"`
		ID     string `json:"apx_id"`
		Agents struct {
			Imported []string `json:"imported"`
		} `json:"agents"`
	}
	path := filepath.Join(root, manifestPath)
	if err := files.DecodeJSON(path, text, &manifest); err != nil {
		return Project{}, err
	}
	// A run never edits a project, so one with no id is known by its path until `apx init` stores that id.
	byPath := sha256.Sum256([]byte(root))
	id := cmp.Or(manifest.ID, hex.EncodeToString(byPath[:6]))
	if len(id) > 64 || strings.Trim(strings.ToLower(id), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return Project{}, fault.Usage.Errorf("%s: apx_id %q may hold only letters, digits, - and _; correct it or delete the key", path, id)
	}
	return Project{Name: cmp.Or(manifest.Name, filepath.Base(root)), Root: root, ID: id, Imported: manifest.Agents.Imported}, nil
}

func realPath(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	_, err = filepath.EvalSymlinks(dir)
	return paths.Spelled(dir), err
}

// Init makes dir a project, or completes the one that is there. It overwrites nothing.
func Init(dir, name string) (project Project, created bool, err error) {
	for _, sub := range []string{"agents", "skills"} {
		if err := os.MkdirAll(filepath.Join(dir, ".apc", sub), 0o755); err != nil {
			return Project{}, false, err
		}
	}
	if dir, err = realPath(dir); err != nil {
		return Project{}, false, err
	}
	if err := (Project{Root: dir}).files().checkNew(manifestPath); err != nil {
		return Project{}, false, err
	}
	id := make([]byte, 6)
	_, _ = rand.Read(id) // documented never to fail
	name = cmp.Or(name, filepath.Base(dir))
	manifest, err := files.EncodeJSON(files.Object{}.With("name", name).With("version", "0.1.0").With("apc", "0.1.0").
		With("created", time.Now().UTC().Format(time.RFC3339)).With("apx_id", hex.EncodeToString(id)))
	if err != nil {
		return Project{}, false, err
	}
	err = files.Create(filepath.Join(dir, manifestPath), manifest, 0o644)
	created = err == nil
	if !created && !errors.Is(err, fs.ErrExist) {
		return Project{}, false, err
	}
	if project, err = Open(dir); err != nil {
		return Project{}, false, err
	}
	if err := files.Create(filepath.Join(dir, "AGENTS.md"), []byte("# "+project.Name+"\n"), 0o644); err != nil && !errors.Is(err, fs.ErrExist) {
		return Project{}, false, err
	}
	return project, created, nil
}

// storeID writes the project's id into its manifest if that has none, so that it survives a move.
func (p Project) storeID() error {
	path := filepath.Join(p.Root, manifestPath)
	text, err := p.files().read(manifestPath)
	if err != nil {
		return err
	}
	var manifest files.Object
	if err := files.DecodeJSON(path, text, &manifest); err != nil {
		return err
	}
	if string(manifest["apx_id"]) == `"`+p.ID+`"` {
		return nil
	}
	data, err := files.EncodeJSONFile(path, manifest.With("apx_id", p.ID))
	if err != nil {
		return err
	}
	return files.Write(path, data, 0o644)
}
