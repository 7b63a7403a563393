package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// SaveOptions keeps an attempt's options for its follow-ups. With none it writes nothing.
func SaveOptions(dir session.RunDir, options run.Options) error {
	data, err := json.Marshal(options)
	if err != nil || string(data) == "{}" {
		return err
	}
	return files.Write(dir.Options(), data, files.PrivateFile)
}

// OptionsOf returns those that an attempt had.
func OptionsOf(dir session.RunDir) (run.Options, error) {
	var options run.Options
	if err := files.ReadJSON(dir.Options(), &options); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return run.Options{}, fmt.Errorf("the options of that run cannot be read (%w); mend or delete %s", err, dir.Options())
	}
	return options, nil
}

// Secrets returns those of its attempt, with any that the runtime's variables and the MCP servers have now.
func (a *Adapter) Secrets(store session.Store, r session.Record) *secret.Set {
	options, _ := OptionsOf(a.dir) // without them, the variables are still known
	return store.SecretsOf(r, a.Env()).Add(options.Secrets(a.Env()))
}

// transientList, in an attempt's folder, names the plugin's files that are to last only as long as the attempt.
const transientList = "transient"

// MarkTransient has RemoveTransient take out these files of the plugin's folder.
func MarkTransient(dir session.RunDir, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return files.Write(dir.Path(transientList), []byte(strings.Join(names, "\n")), files.PrivateFile)
}

// RemoveTransient is for an attempt that has ended. It may be called twice.
func RemoveTransient(dir session.RunDir) error {
	names, err := files.ReadOptional(dir.Path(transientList))
	if err != nil || len(names) == 0 {
		return err
	}
	for name := range strings.SplitSeq(string(names), "\n") {
		if err := files.Discard(filepath.Join(dir.Plugin(), filepath.Base(name))); err != nil {
			return err
		}
	}
	return nil
}
