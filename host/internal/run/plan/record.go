package plan

import (
	"cmp"
	"os"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// FirstRecord has what a spec alone tells of an attempt on a runtime.
func FirstRecord(store session.Store, spec run.Spec, runtime string, redact func(string) string) session.Record {
	r := session.Record{
		Format:     session.Format,
		ID:         session.IDOf(spec.UUID),
		Agent:      spec.Agent,
		Runtime:    runtime,
		Status:     session.Running,
		Started:    session.Now(),
		Cwd:        spec.Dir,
		Permission: cmp.Or(spec.Permission, spec.Inherited), // so that what goes on from a broken plugin gets no more
		Title:      redact(spec.Name),
		Batch:      spec.Batch,
		CopyOf:     spec.CopyOf,
		Issue:      spec.Options.Forge.IssueURL(),
		Prompt:     redact(spec.Prompt),
	}.ForJSON()
	for key, value := range spec.Labels {
		r.Labels[key] = redact(value)
	}
	r.User = home.User()
	r.Host = home.Host()
	r.Path = session.PathFor(store.Home, spec.Project.ID, r)
	return r
}

// FirstJournal is the same for its journal.
func FirstJournal(store session.Store, r session.Record, spec run.Spec, redact func(string) string) session.Journal {
	journal := store.NewJournal(r)
	journal.Format = session.JournalFormat
	journal.Project = spec.Project.Root
	journal.DirProject = spec.DirProject
	journal.HasSchema = spec.Schema != nil
	journal.HadArgs = len(spec.Args) > 0
	journal.Phase = session.Waiting
	journal.Task = session.Task{Commands: spec.Redacted(redact), WaitForQuota: spec.WaitForQuota, Ceiling: spec.Ceiling.Level}
	if len(run.SplitRuntimes(spec.Runtime)) > 1 {
		journal.Task.Runtimes = spec.Runtime
	}
	return journal
}

// KeepImages stores those of an attempt that is planned on another machine, where a plan here would have them.
func KeepImages(dir session.RunDir, spec run.Spec) error {
	if len(spec.Images) == 0 {
		return nil
	}
	if err := os.MkdirAll(dir.Plugin(), files.PrivateDir); err != nil {
		return err
	}
	return writeImages(imagesIn(dir.Plugin(), spec.Images), spec.Images)
}

// keepReply gives an attempt that only runs the check the reply of the one before. It costs nothing.
func keepReply(r *session.Record, before session.Record) {
	r.Result, r.Model, r.TranscriptPath, r.Commit, r.IsStructured = before.Result, before.Model, before.TranscriptPath, before.Commit, before.IsStructured
	r.SetOutput(before.Output)
	r.InputTokens, r.OutputTokens = new(int64(0)), new(int64(0))
	if before.CostUSD != nil {
		r.CostUSD, r.CostComputed = new(0.0), before.CostComputed
	}
}

// SecretsOf returns what is secret as a spec starts with an environment. That includes all that was for its parent, whose words it may repeat.
func SecretsOf(store session.Store, spec run.Spec, env map[string]string, parent *session.Record) *secret.Set {
	secrets := new(secret.Set)
	if parent != nil {
		secrets.Load(session.Dir(store.Home, parent.ID).Secrets())
	}
	return store.Home.AddSecrets(secrets, env).Add(spec.Options.Secrets(env)).Add(secret.InVariables(spec.Variables)).AddEnvFiles(spec.Dir)
}
