package supervisor

import (
	"context"
	"io"
	"os"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// folder is the folder of an attempt whose id this process has claimed. Its lock tells everyone that the attempt is supervised.
type folder struct {
	home home.Home
	id   string
	uuid string
	dir  session.RunDir
	// log gets no prompt, argument or variable, and errors only with their secrets blanked.
	log hclog.Logger

	claim   *claim.Claim
	logFile *os.File
}

// claimFolder returns the record of the run that has the id already, if there is one.
func claimFolder(ctx context.Context, store session.Store, uuid string, level hclog.Level) (*folder, *session.Record, error) {
	id := session.IDOf(uuid)
	claimed, existing, err := claim.Take(ctx, store, id)
	if err != nil || existing != nil {
		return nil, existing, err
	}
	f := &folder{home: store.Home, id: id, uuid: uuid, dir: session.Dir(store.Home, id), claim: claimed}
	if err := f.openLog(level); err != nil {
		f.discard()
		return nil, nil, claim.Unwritable(store.Home, err)
	}
	return f, nil, nil
}

func (f *folder) openLog(level hclog.Level) error {
	file, err := files.OpenLog(f.dir.SupervisorLog())
	if err != nil {
		return err
	}
	f.logFile = file
	_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // without it, a panic leaves no trace
	var output io.Writer = file
	if level != hclog.NoLevel && level <= hclog.Info {
		output = io.MultiWriter(file, os.Stderr)
	}
	f.log = hclog.New(&hclog.LoggerOptions{Name: "supervisor", Level: hclog.Info, Output: output})
	return nil
}

// release tells everyone that the attempt is supervised no longer.
func (f *folder) release() {
	f.logFile.Close()
	f.claim.Release()
}

// discard frees the id of an attempt that has got no record.
func (f *folder) discard() {
	f.logFile.Close()
	f.claim.Discard()
}
