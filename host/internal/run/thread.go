package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Continuing returns the request that goes on from a record: the same project, agent, runtime, folder and permission.
// After a fallback, it goes on from the last attempt.
func (l Launcher) Continuing(r session.Record) Request {
	r, _ = l.Latest(r)
	project := l.ProjectOf(r)
	request := Request{Project: project, Agent: r.Agent, Runtime: r.Runtime, Dir: cmp.Or(r.Cwd, project.Root), Inherited: r.Permission, Parent: r.Path}
	if _, err := project.Agent(l.Home, r.Agent); r.Format == 0 && err != nil { // the Node APX names a stand-in where there was no agent
		request.Agent = ""
	}
	return request
}

// ProjectOf returns the project that a record belongs to, or just its id if that cannot be found any more.
func (l Launcher) ProjectOf(r session.Record) apc.Project {
	for _, place := range []string{l.journalOf(r).Project, r.Cwd} {
		if project, err := apc.Select(l.Home, "", place); place != "" && err == nil && project.ID == r.ProjectID() {
			return project
		}
	}
	if project, err := apc.Select(l.Home, r.ProjectID(), ""); err == nil && project.ID == r.ProjectID() {
		return project
	}
	return apc.Project{ID: r.ProjectID()}
}

// journalOf returns a run's journal, or what can be told without one.
func (l Launcher) journalOf(r session.Record) session.Journal {
	if r.Format == 0 {
		sum := sha256.Sum256([]byte(r.ProjectID() + "/" + r.Name()))
		return session.Journal{Thread: hex.EncodeToString(sum[:6])}
	}
	journal, err := session.Dir(l.Home, r.ID).Journal()
	if err != nil { // a power cut can take it
		return session.Journal{Thread: r.ID, ExitCode: -1}
	}
	return journal
}

// thread is a native session, claimed for one more turn.
type thread struct {
	session.Thread
	lock *os.File
	// nativeID, state and system are as the session's latest run left them.
	nativeID string
	state    []byte
	system   string
}

// claimThread refuses a native session that is in use, because two turns at once would corrupt its history.
func (l Launcher) claimThread(r session.Record) (*thread, error) {
	t := &thread{Thread: session.ThreadOf(l.Home, l.journalOf(r).Thread)}
	latest := r
	if found, err := session.ByID(l.Home, t.Latest()); err == nil {
		latest = found
	}
	busy := fault.Conflict.Errorf("the native session of %s is in use; wait for it with `apx session wait %s`, or leave its interactive session", r.Name(), latest.Name())
	var err error
	if t.lock, err = files.TryLock(t.Lock()); errors.Is(err, files.ErrLocked) {
		return nil, busy
	} else if err != nil {
		return nil, unwritable(l.Home, err)
	}
	if found, err := session.ByID(l.Home, t.Latest()); err == nil { // a whole follow-up may have come between
		latest = found
	}
	latest, err = l.settle(latest)
	t.nativeID = cmp.Or(latest.SessionID, r.SessionID)
	switch {
	case err != nil:
	case latest.Status == session.Running || l.supervised(latest):
		err = busy
	case t.nativeID == "":
		err = fault.Usage.Errorf("%s never got a native session from %s, so there is nothing to go on with; start a new run, or hand it to another --runtime", r.Name(), r.Runtime)
	}
	if err != nil {
		t.lock.Close()
		return nil, err
	}
	if t.state = l.journalOf(latest).LatestState(); latest.ID != t.Latest() && len(t.State()) > 0 {
		t.state = t.State()
	}
	if latest.Format > 0 {
		system, _ := os.ReadFile(session.Dir(l.Home, latest.ID).SystemPrompt()) // without it, it is built again
		t.system = string(system)
	}
	return t, nil
}

func (l Launcher) supervised(r session.Record) bool {
	return r.Format > 0 && session.Dir(l.Home, r.ID).Supervised()
}
