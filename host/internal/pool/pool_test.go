package pool

import (
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/sdk"
)

func TestWhatATaskNeeds(t *testing.T) {
	ask := run.Options{Ask: true}
	allow := run.Options{Allow: []string{"make"}}
	for name, c := range map[string]struct {
		job  run.Job
		want sdk.Permission
	}{
		"by default":                {run.Job{}, sdk.Edit},
		"under an agent's ceiling":  {run.Job{Ceiling: run.Ceiling{Level: sdk.ReadOnly}}, sdk.ReadOnly},
		"as asked":                  {run.Job{Permission: sdk.Full}, sdk.Full},
		"arguments":                 {run.Job{Permission: sdk.ReadOnly, Args: []string{"--yolo"}}, sdk.Full},
		"commands":                  {run.Job{Options: allow}, sdk.Full},
		"commands that lapse":       {run.Job{Permission: sdk.ReadOnly, Options: allow}, sdk.ReadOnly},
		"questions":                 {run.Job{Options: ask}, sdk.Full},
		"questions at read-only":    {run.Job{Permission: sdk.ReadOnly, Options: ask}, sdk.Edit},
		"questions that none allow": {run.Job{Options: ask, AnswerCeiling: run.Ceiling{Level: sdk.Edit}}, sdk.Edit},
	} {
		if got := (Task{Job: c.job}).Needs(); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestWhyATaskWaits(t *testing.T) {
	task := State{Runtimes: []string{"a", "b"}, Model: "big", Needs: sdk.Edit}
	worker := func(change func(*Worker)) Worker {
		w := Worker{Name: "w", Runtimes: []string{"b"}, Permission: sdk.Edit}
		change(&w)
		return w
	}
	spent := worker(func(w *Worker) { w.Paused = map[string]string{"b big": "it is spent"} })
	for _, c := range []struct {
		workers []Worker
		want    string
		blocked bool
	}{
		{nil, "the pool has no worker", true},
		{[]Worker{worker(func(w *Worker) { w.Draining = true })}, "the pool has no worker", true},
		{[]Worker{worker(func(w *Worker) { w.Runtimes = []string{"c"} })}, "no worker has a or b", true},
		{[]Worker{worker(func(w *Worker) { w.Permission = sdk.ReadOnly })}, "no worker that has a or b allows edit", true},
		{[]Worker{spent}, "on w, it is spent", true},
		{[]Worker{worker(func(w *Worker) { w.Paused = map[string]string{"b small": "it is spent"} })}, "in the queue", false},
		{[]Worker{spent, worker(func(w *Worker) { w.Busy = 9 })}, "in the queue", false},
	} {
		reason, blocked := Pool{Name: "team"}.WaitingReason(task, c.workers)
		if !strings.Contains(reason, c.want) || blocked != c.blocked {
			t.Errorf("%+v: %q, %t; want %q", c.workers, reason, blocked, c.want)
		}
	}
}

func settingsIn(t testing.TB, text string) (Settings, error) {
	p := Pool{Home: home.Home(t.TempDir()), Name: "team"}
	if err := files.Write(p.File(), []byte(text), files.PrivateFile); err != nil {
		t.Fatal(err)
	}
	return p.Settings()
}

func TestAPoolsFileAsPeopleWriteIt(t *testing.T) {
	s, err := settingsIn(t, "\uFEFFServers = [' one:4222', 'TLS://two:1/']\r\ncredentials = 'team.creds'\r\n")
	if err != nil || !slices.Equal(s.Servers, []string{"nats://one:4222", "tls://two:1"}) || !strings.HasSuffix(s.Credentials, "/pools/team.creds") {
		t.Errorf("%+v, %v", s, err)
	}
	for text, want := range map[string]string{
		"":                                         "it names no server",
		"servers = ['http://one']":                 "server 1 must be written",
		"servers = ['nats://me:swordfish@one']":    "server 1 must be written",
		"servers = ['one']\nca = 'ca.pem'":         "must hold a certificate itself",
		"servers = ['one']\nreplicas = 9":          "from 1 to 5",
		"servers = ['one']\npasword = 'swordfish'": `unknown key "pasword"`,
	} {
		if _, err := settingsIn(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("servers = ['tls://one:1']\nca = '''\n  x\n'''")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := settingsIn(t, text)
		if err == nil && slices.ContainsFunc(s.Servers, func(server string) bool { return strings.Contains(server, "@") }) {
			t.Errorf("%q would show a password in a message", s.Servers)
		}
	})
}
