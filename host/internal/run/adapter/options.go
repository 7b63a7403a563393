package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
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
	data, err := files.Read(dir.Options())
	if errors.Is(err, fs.ErrNotExist) {
		return options, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &options)
	}
	if err != nil {
		return run.Options{}, fmt.Errorf("the options of that run cannot be read (%w); mend or delete %s", err, dir.Options())
	}
	return options, nil
}

// Secrets returns the variables whose values must not show in what is read of the attempt.
func (a *Adapter) Secrets() map[string]string {
	options, _ := OptionsOf(a.dir) // without them, the variables are still known
	return options.WithSecrets(a.Env())
}
