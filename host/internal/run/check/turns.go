package check

// Checks that run side by side, and may want the same port.
//
// Each holds a lock file of its own while it runs, and takes that under the lock of a gate. One that has to run alone keeps the gate,
// and waits for the others' files. No check gets a PORT of its own, since a server would heed that where its tests name a number.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
)

// runBesideOthers runs a check once more, alone, if another may have been in its way.
func (r Runner) runBesideOthers(ctx context.Context, c command, substitutes map[string]git.Entry) (Result, error) {
	// A sandbox has ports of its own, and a check inside a check would wait for itself.
	if r.Sandbox != nil || enclosing.IsInCheck() {
		return r.runOnChange(ctx, c, substitutes)
	}
	// This file is there once the command is known to need a port to itself.
	needsPort := r.Home.Path("cache", "checks", fmt.Sprintf("%.16x", sha256.Sum256([]byte(c.script))))
	alone, hadClash := files.IsThere(needsPort), false
	for {
		t, err := r.takeTurn(ctx, alone)
		if err != nil {
			return Result{}, err
		}
		result, err := r.runOnChange(ctx, c, substitutes)
		hadCompany := t.end()
		if err != nil || !hadCompany && !hadClash {
			return result, err
		}
		output := readOutput(c.log)
		if alone {
			if hadClash && !output.hasClash() && os.MkdirAll(filepath.Dir(needsPort), files.PrivateDir) == nil {
				_ = files.Swap(needsPort, nil) // It only saves time.
			}
			return result, nil
		}
		// A check that passes despite a clash may have talked to another's server.
		hadClash = output.hasClash()
		if !hadClash && (result.Fault == "" || result.Lack.Name != "" || output.blamesTheCode()) {
			return result, nil
		}
		r.Notice("checking again, alone, as another check ran at the same time")
		alone = true
	}
}

// turn is one check's time among the others.
type turn struct {
	folder string
	own    *os.File
	// gate is open while the check runs alone.
	gate      *os.File
	foundSome bool
}

func (t *turn) gateFile() string { return filepath.Join(t.folder, "gate") }

func (r Runner) takeTurn(ctx context.Context, alone bool) (*turn, error) {
	t := &turn{folder: r.Home.Path("slots", "checks")}
	tell := sync.OnceFunc(func() { r.Notice("waiting for other checks, as one needs the machine's ports to itself") })
	defer time.AfterFunc(time.Second, tell).Stop()
	gate, err := files.LockInTurn(ctx, t.gateFile())
	if err != nil {
		return nil, err
	}
	err = poll.Until(ctx, func() (done bool, err error) {
		t.foundSome, err = t.anyRuns()
		return !alone || !t.foundSome, err
	})
	if err == nil {
		t.own, err = files.TryLock(filepath.Join(t.folder, uuid.NewString()))
	}
	if err != nil {
		gate.Close()
		return nil, err
	}
	// The gate names the check that began last. If that cannot be written, each takes itself to have had company.
	_, _ = gate.WriteAt([]byte(filepath.Base(t.own.Name())), 0)
	if alone {
		t.gate = gate
	} else {
		gate.Close()
	}
	return t, nil
}

// anyRuns also deletes the files of checks that have died. The caller has the gate.
func (t *turn) anyRuns() (bool, error) {
	names, err := files.Names(t.folder)
	for _, name := range names {
		path := filepath.Join(t.folder, name)
		if path == t.gateFile() {
			continue
		}
		if held, err := files.Held(path); held || err != nil {
			return held, err
		}
		_ = os.Remove(path) // Its check may just have done so.
	}
	return false, err
}

// end tells whether another check has run at any time during the turn.
func (t *turn) end() (hadCompany bool) {
	last, _ := files.Read(t.gateFile())
	_ = os.Remove(t.own.Name()) // Otherwise the next check does.
	t.own.Close()
	t.gate.Close()
	return t.foundSome || string(last) != filepath.Base(t.own.Name())
}
