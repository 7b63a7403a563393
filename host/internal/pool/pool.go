// Package pool has what the machines of a pool agree on, and a pool's files in the apx home. It does not talk to one:
// the packages below it that do are linked only into apx-pool, so that nobody else pays for NATS.
package pool

import (
	"crypto/rand"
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
)

// Version is that of all that machines and processes hand each other. Raise it with every key that the reader must not ignore.
const Version = 1

const (
	// Retention is how long a pool keeps a task that waits, and a result that nobody has fetched.
	Retention = 14 * 24 * time.Hour
	// MaxFiles is the limit in bytes of a packed snapshot, of a change, and of the files of --copy.
	MaxFiles = 2 << 30
	// MaxMessage is that of a task or a result, as JSON.
	MaxMessage = 128 << 20
	// MaxEvents is that of the events that one worker sends of a task.
	MaxEvents = 16 << 20
	// MaxDeaths is how many workers may be lost with one task.
	MaxDeaths = 3
)

// Pool is one that this home knows by a name.
type Pool struct {
	Home home.Home `json:"home"`
	Name string    `json:"name"`
}

// Named takes a name in any letter case. The pool's file need not exist.
func Named(h home.Home, typed string) (Pool, error) {
	name := strings.ToLower(typed)
	if !home.IsName(name) {
		return Pool{}, fault.Usage.Errorf("%q cannot be a pool's name, which is %s", typed, home.NameRule)
	}
	return Pool{Home: h, Name: name}, nil
}

// Names lists the pools that have a file.
func Names(h home.Home) []string {
	entries, _ := os.ReadDir(h.Path("pools")) // most homes have none
	var names []string
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), ".toml"); found && home.IsName(name) {
			names = append(names, name)
		}
	}
	return names
}

// File has all that is needed to reach the pool.
func (p Pool) File() string { return p.Home.Path("pools", p.Name+".toml") }

// Path is within the folder for what this machine keeps of the pool.
func (p Pool) Path(names ...string) string {
	return filepath.Join(p.Home.Path("pools", p.Name), filepath.Join(names...))
}

// Address is what tells this home from the pool's others. It is made at its first use.
func (p Pool) Address() (string, error) {
	if err := os.MkdirAll(p.Path(), files.PrivateDir); err != nil {
		return "", err
	}
	random := make([]byte, 4)
	_, _ = rand.Read(random) // documented never to fail
	// A link is made with its whole text or not at all, and never over another.
	if err := os.Symlink(hex.EncodeToString(random), p.Path("address")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return os.Readlink(p.Path("address"))
}
