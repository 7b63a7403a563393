package session

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
)

const idLength = 12

// IDOf returns the id of the run that is offered this UUID.
func IDOf(uuid string) string { return strings.ReplaceAll(uuid, "-", "")[:idLength] }

// IsID tells whether s has the form of a run's id.
func IsID(s string) bool { return len(s) == idLength && strings.Trim(s, "0123456789abcdef") == "" }

// RunDir is the folder that holds one run's raw files.
type RunDir string

// Dir returns the folder of a run.
func Dir(h home.Home, id string) RunDir { return RunDir(h.Path("runs", id)) }

// Path joins a name to the folder.
func (d RunDir) Path(name string) string { return filepath.Join(string(d), name) }

// Lock is held by the run's supervisor for as long as that is at work.
func (d RunDir) Lock() string { return d.Path("lock") }

// RewriteLock is held by whoever changes the record after its supervisor has gone.
func (d RunDir) RewriteLock() string { return d.Path("rewrite.lock") }

// RetryLock is held by whoever adds to the journal of a chain's last attempt once that is final.
func (d RunDir) RetryLock() string { return d.Path("retry.lock") }

// Stdout is the file that the CLI's standard output goes to.
func (d RunDir) Stdout() string { return d.Path("stdout") }

// Stderr is the file that the CLI's standard error goes to.
func (d RunDir) Stderr() string { return d.Path("stderr") }

// Events is the log of the run's events.
func (d RunDir) Events() string { return d.Path("events.jsonl") }

// Inbox is the one folder that the runtime may write to.
func (d RunDir) Inbox() Inbox { return Inbox(d.Path("inbox")) }

// SystemPrompt is the file with the run's system prompt.
func (d RunDir) SystemPrompt() string { return d.Path("system.md") }

// Prompt is the file with the run's prompt, for as long as the run lasts.
func (d RunDir) Prompt() string { return d.Path("prompt.md") }

// Plugin is the folder that the run's plugin has to itself.
func (d RunDir) Plugin() string { return d.Path("plugin") }

// Bin is the folder that puts apx on the run's PATH, if it was not there.
func (d RunDir) Bin() string { return d.Path("bin") }

// Options is the file with the options that a follow-up keeps, if the run had any.
func (d RunDir) Options() string { return d.Path("options.json") }

// Schema is the file with the schema of the reply, if the run had one.
func (d RunDir) Schema() string { return d.Path("schema.json") }

// Denied has the run's versions of the protected files that it changed in the sandbox.
func (d RunDir) Denied() string { return d.Path("denied") }

// Secrets has the fingerprints of what was secret when the attempt began.
func (d RunDir) Secrets() string { return d.Path("secrets.json") }

// Objection is the file in which whoever cancels the run can say why it has failed.
func (d RunDir) Objection() string { return d.Path("objection") }

// SupervisorLog is where the run's supervisor says what it does.
func (d RunDir) SupervisorLog() string { return d.Path("supervisor.log") }

// Notes is the folder for what a brief has no room for.
func (d RunDir) Notes() string { return d.Path("notes") }

// Questions is the folder for what the run has asked a person, and the answers.
func (d RunDir) Questions() string { return d.Path("questions") }

// CheckLog is the file that the output of the run's check goes to.
func (d RunDir) CheckLog() string { return d.Path("check.log") }

// BaseCheckLog is the same while the check runs with the base's protected files.
func (d RunDir) BaseCheckLog() string { return d.Path("base-check.log") }

// SetupLog is the same for its setup.
func (d RunDir) SetupLog() string { return d.Path("setup.log") }

// PoolOrder is the file that a run in a pool has from before its first record until after its last.
func (d RunDir) PoolOrder() string { return d.Path("order.json") }

// Supervised tells whether the run's supervisor is still at work, or the run is in a pool's care. An error means that this cannot be told.
func (d RunDir) Supervised() (bool, error) {
	held, err := files.Held(d.Lock())
	if err != nil || held {
		return held, err
	}
	return paths.Exists(d.PoolOrder())
}

// StderrTail returns the end of what the CLI wrote to stderr.
func (d RunDir) StderrTail(redact func(string) string) string {
	return TailOf(d.Stderr(), 4096, redact)
}

// CheckOutput returns the end of what the run's check printed.
func (d RunDir) CheckOutput(redact func(string) string) string {
	return TailOf(d.CheckLog(), 8192, redact)
}

// TailOf returns the last bytes of a log as plain text, or nothing if that cannot be read.
func TailOf(path string, size int64, redact func(string) string) string {
	end, err := files.Tail(path, size)
	if err != nil {
		return ""
	}
	return plain.Text(redact(wire.Text(string(end))))
}

// TidyLog blanks the secrets in a setup's or a check's output. Of a huge one it keeps the start and the end.
func TidyLog(path string, redact func(string) string) error {
	const half = 16 << 20
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 2*half+1))
	if err != nil {
		return err
	}
	if len(text) > 2*half {
		end, err := files.Tail(path, half)
		if err != nil {
			return err
		}
		// Whole lines are kept, since half of a secret would not be recognised.
		start := text[:bytes.LastIndexByte(text[:half], '\n')+1]
		text = slices.Concat(start, []byte("[apx has left out the middle, as this is over 32 MiB]\n"), end[bytes.IndexByte(end, '\n')+1:])
	} else if redact(string(text)) == string(text) {
		return nil
	}
	return files.Swap(path, []byte(redact(string(text))))
}

// RefusalPrefix starts each line of Record.Denied that is the sandbox's, and not the permission level's.
const RefusalPrefix = "by the sandbox: "

// AddRefusal notes something that the run's sandbox has stopped, if it can.
func (d RunDir) AddRefusal(line string) {
	_ = files.AppendLine(d.Path("refused"), RefusalPrefix+plain.Line(line, 1000))
}

// Refusals lists those, as far as they can be read.
func (d RunDir) Refusals() []string {
	lines, _ := files.Read(d.Path("refused"))
	return strings.FieldsFunc(string(lines), func(r rune) bool { return r == '\n' })
}

// Children lists the ids of the runs that go on from this one, which spares a search of all records.
func (d RunDir) Children() ([]string, error) {
	ids, err := files.ReadOptional(d.Path("children"))
	return strings.Fields(string(ids)), err
}

// SecretsOf returns what was secret when an attempt began, and what is in env and in the settings now.
func (s Store) SecretsOf(r Record, env map[string]string) *secret.Set {
	return s.Home.Secrets(env).Load(Dir(s.Home, r.ID).Secrets())
}
