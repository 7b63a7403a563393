// Package service is all that can be done with runs. Every surface calls it: the command line, HTTP, the web page,
// MCP, Telegram and the super-agent. They share one Request, one Filter and one run.Outcome, so they cannot disagree.
package service

import (
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool/submit"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/launch"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
)

// Service serves one apx home. It keeps no state but a cache, so it may be copied and used from many goroutines.
type Service struct {
	Home home.Home
	// Log goes to stderr, with the plugins' own lines.
	Log hclog.Logger

	launcher launch.Launcher
	pools    *submit.Launcher
	warn     func(string)
}

// New returns the service of a home. warn is told what a user should know, but that fails no call.
func New(h home.Home, level hclog.Level, warn func(string)) Service {
	log := hclog.New(&hclog.LoggerOptions{Name: "apx", Level: level, Output: os.Stderr})
	return Service{
		Home:     h,
		Log:      log,
		pools:    &submit.Launcher{Store: session.Store{Home: h, Warn: func(error) {}}, Log: log},
		launcher: launch.Local{Sender: run.Sender{Home: h, LogLevel: level}},
		warn:     warn,
	}
}

// WarningTo returns the service with another taker of its warnings.
func (s Service) WarningTo(warn func(string)) Service {
	s.warn = warn
	return s
}

// Catalog returns the runtimes that can be used under the locks of the given projects, whose roots may be empty.
func (s Service) Catalog(projectRoots ...string) (*plugin.Catalog, error) {
	return plugin.Load(s.Home, s.Log, projectRoots...)
}

// Redactor returns a function that blanks the secrets of this process's environment and of config.json.
func (s Service) Redactor() func(string) string { return s.Home.Redactor(plugin.Environment()) }

// Transcripts returns the reader of what was said in sessions.
func (s Service) Transcripts() transcript.Reader {
	return transcript.Reader{Store: s.store(), Log: s.Log, Warn: s.warn}
}

func (s Service) store() session.Store {
	return session.Store{Home: s.Home, Warn: func(err error) { s.warn(err.Error()) }}
}

func (s Service) planner() plan.Planner { return plan.Planner{Store: s.store(), Log: s.Log} }

func (s Service) recoverer() recovery.Recoverer {
	return recovery.Recoverer{Store: s.store(), Log: s.Log}
}
