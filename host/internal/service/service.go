// Package service is all that can be done with runs. Every surface calls it: the command line, HTTP, the web page,
// MCP, Telegram and the super-agent. They share one request.Request, one Filter and one run.Chain, so they cannot disagree.
package service

import (
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool/submit"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Service serves one apx home. It keeps no state but a cache, so it may be copied and used from many goroutines.
type Service struct {
	Home home.Home
	// Log goes to stderr, with the plugins' own lines.
	Log hclog.Logger
	// Caller is who the process acts for. A request has its own, which may be a narrower one.
	Caller request.Caller

	logLevel hclog.Level
	pools    *submit.Launcher
	warn     func(string)
}

// New returns the service of a home. warn is told what a user should know, but that fails no call.
func New(h home.Home, caller request.Caller, level hclog.Level, warn func(string)) Service {
	log := hclog.New(&hclog.LoggerOptions{Name: "apx", Level: level, Output: os.Stderr})
	s := Service{Home: h, Log: log, Caller: caller, logLevel: level, warn: warn}
	s.pools = &submit.Launcher{Store: session.Store{Home: h, Warn: func(error) {}}, Log: log}
	return s
}

// WarningTo returns the service with another taker of its warnings.
func (s Service) WarningTo(warn func(string)) Service {
	s.warn = warn
	return s
}

// ForBatch is for a batch's runner, which does not wait for a pool to take each task.
func (s Service) ForBatch() Service {
	s.pools = &submit.Launcher{Store: s.pools.Store, Log: s.Log, ForBatch: true}
	return s
}

// Warn tells the user what they should know, but that fails no call.
func (s Service) Warn(warning string) { s.warn(warning) }

// Backend returns that of a pool, or with no name that of this machine.
func (s Service) Backend(poolName string) backend.Backend {
	if poolName != "" {
		return s.pools
	}
	return backend.Local{Planner: s.planner(), LogLevel: s.logLevel}
}

// Catalog returns the runtimes that can be used under the locks of the given projects, whose roots may be empty.
func (s Service) Catalog(projectRoots ...string) (*plugin.Catalog, error) {
	return plugin.Load(s.Home, s.Log, projectRoots...)
}

// Redactor returns a function that blanks the secrets of this process's environment and of config.json.
func (s Service) Redactor() func(string) string { return s.Home.Secrets(plugin.Environment()).Redact }

// RedactorFor also blanks what was secret when some sessions' attempts, or any run in their worktrees, began.
func (s Service) RedactorFor(records ...session.Record) func(string) string {
	secrets := s.Home.Secrets(plugin.Environment())
	for _, r := range records {
		ids := []string{r.ID}
		if w, err := worktree.Open(s.Home, r.Worktree); r.Worktree != "" && err == nil {
			ids = append(ids, w.Runs...)
		}
		for _, id := range ids {
			secrets.Load(session.Dir(s.Home, id).Secrets())
		}
	}
	return secrets.Redact
}

// Transcripts returns the reader of what was said in sessions.
func (s Service) Transcripts() transcript.Reader {
	return transcript.Reader{Store: s.Store(), Log: s.Log, Warn: s.warn}
}

// Store returns the records, with their warnings passed on.
func (s Service) Store() session.Store {
	return session.Store{Home: s.Home, Warn: func(err error) { s.warn(err.Error()) }}
}

func (s Service) planner() plan.Planner { return plan.Planner{Store: s.Store(), Log: s.Log} }

func (s Service) recoverer() recovery.Recoverer {
	return recovery.Recoverer{Store: s.Store(), Log: s.Log}
}
