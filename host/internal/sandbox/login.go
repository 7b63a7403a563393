package sandbox

// Logins that a program renews. It gets a copy, since it may replace the file, and the process outside keeps the two the same.
//
// A token that renews a login works only once, and using it again can log the user out. So the sandboxes take turns at the servers
// that renew, and one that comes just after another has renewed is turned away. Its program then finds the new login in its file.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

const (
	// mirrorInterval is how long other runs wait for a renewal, and how much of one a kill can lose.
	mirrorInterval = 100 * time.Millisecond
	maxLogin       = 1 << 20
	// renewalPatience is how long a turn lasts if no new login comes of it, and how long a new one counts as just renewed.
	renewalPatience = 20 * time.Second
)

// Login is a small file that can be written, and also replaced, where the folder around it is thrown away.
type Login struct {
	File string
	// Fields are the keys whose values last, in a JSON file. With none, all of it does.
	Fields       []string
	RenewalHosts []Host
}

// mirror is a login of a sandbox that has started.
type mirror struct {
	Login
	// folder is the sandbox's own, with the copy.
	folder *os.Root
	mask   func(name string, content []byte) []byte

	mu sync.Mutex
	// inside and outside are what the two held when they were last the same.
	inside, outside []byte
	// renewedHere and renewedElsewhere are when each last changed.
	renewedHere, renewedElsewhere time.Time
}

// keep returns once the sandbox has ended, and the last update is made.
func (m *mirror) keep(ended context.Context) {
	defer m.folder.Close()
	for poll.Sleep(ended, mirrorInterval) {
		m.update()
	}
	m.update()
}

// update prefers another's change to the program's, which may be a logout after a failed renewal. What fails is tried again by the next.
func (m *mirror) update() {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := filepath.Base(m.File)
	if outside := contentOf(os.OpenFile, m.File); isNewer(outside, m.outside) {
		if inside := m.mask(name, outside); overwrite(m.folder.OpenFile, name, inside) == nil {
			m.inside, m.outside, m.renewedElsewhere = inside, outside, time.Now()
		}
		return
	}
	inside := contentOf(m.folder.OpenFile, name)
	if !isNewer(inside, m.inside) {
		return
	}
	outside := inside
	if len(m.Fields) > 0 {
		outside = withFields(m.outside, inside, m.Fields)
	}
	if bytes.Equal(outside, m.outside) {
		m.inside = inside
	} else if overwrite(os.OpenFile, m.File, outside) == nil {
		m.inside, m.outside, m.renewedHere = inside, outside, time.Now()
	}
}

// isNewer is false for a file that is half written.
func isNewer(now, before []byte) bool {
	return len(now) > 0 && !bytes.Equal(now, before) && (json.Valid(now) || !json.Valid(before))
}

// withFields returns a JSON text with the values that another has for some keys, at the places where both have one.
func withFields(original, changed []byte, fields []string) []byte {
	var kept, offered map[string]json.RawMessage
	if json.Unmarshal(original, &kept) != nil || json.Unmarshal(changed, &offered) != nil {
		return original
	}
	isChanged := false
	for key, value := range kept {
		taken := withFields(value, offered[key], fields)
		if slices.Contains(fields, key) && len(offered[key]) > len(`""`) && offered[key][0] != '{' && offered[key][0] != '[' {
			taken = offered[key]
		}
		kept[key], isChanged = taken, isChanged || !bytes.Equal(taken, value)
	}
	if merged, err := json.MarshalIndent(kept, "", "  "); isChanged && err == nil {
		return merged
	}
	return original
}

type opener func(name string, flags int, mode os.FileMode) (*os.File, error)

// contentOf returns nothing for a file that is gone, or is too large to be a login.
func contentOf(open opener, name string) []byte {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxLogin {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxLogin)) // Half of one is passed over.
	return content
}

// overwrite never leaves the file empty, which a reader would take for a logout.
func overwrite(open opener, name string, content []byte) error {
	file, err := open(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}

var errRenewed = errors.New("another run has just renewed the login")

// awaitTurn returns once no other sandbox is renewing the login. The turn ends by itself. locks is a folder that all sandboxes share.
func (m *mirror) awaitTurn(ended context.Context, locks string) error {
	lock, err := files.Lock(ended, filepath.Join(locks, fmt.Sprintf("%.16x", sha256.Sum256([]byte(m.File)))))
	if err != nil {
		return err
	}
	began := time.Now()
	since := func() (isRenewedHere, isRenewedElsewhere bool) {
		m.update()
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.renewedHere.After(began), began.Sub(m.renewedElsewhere) < renewalPatience
	}
	if _, isRenewedElsewhere := since(); isRenewedElsewhere {
		lock.Close()
		return errRenewed
	}
	go func() {
		defer lock.Close()
		turn, cancel := context.WithTimeout(ended, renewalPatience)
		defer cancel()
		_ = poll.Until(turn, func() (bool, error) { // It ends either way.
			isRenewedHere, _ := since()
			return isRenewedHere, nil
		})
		m.update()
	}()
	return nil
}
