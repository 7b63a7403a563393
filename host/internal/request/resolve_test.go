package request

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// world is a home whose project has a check and a setup, and one session with options.
type world struct {
	*testing.T
	Resolver
	project apc.Project
	parent  session.Record
}

func newWorld(t *testing.T) world {
	h, root := home.Home(t.TempDir()), t.TempDir()
	w := world{T: t, project: apc.Project{ID: "shop", Root: root}}
	w.Resolver = Resolver{Planner: plan.Planner{Store: session.Store{Home: h}, Log: hclog.NewNullLogger()}}
	w.check(os.WriteFile(h.SettingsPath(), []byte("default_runtime = 'a'\n[project.'"+root+"']\ncheck = 'make'\nsetup = 'npm ci'\nretries = 1\n"), 0o600))
	w.parent = session.Record{Format: session.Format, ID: "0123456789ab", Runtime: "a", Status: session.Completed, Started: session.Now(), Cwd: root, Permission: sdk.Full}
	w.parent.Path = session.PathFor(h, apc.Default().ID, w.parent)
	dir := session.Dir(h, w.parent.ID)
	w.check(os.MkdirAll(string(dir), 0o700))
	w.check(adapter.SaveOptions(dir, run.Options{Model: "big", Allow: []string{"make"}, Budget: run.Budget{Turns: 5}}))
	return w
}

func (w world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// resolve takes the arguments as JSON, and fails the test if the home has changed.
func (w world) resolve(caller Caller, isFollowUp bool, args string) (run.Spec, error) {
	w.Helper()
	req := Request{Caller: caller, Project: w.project, Folder: w.project.Root, Prompt: "Go."}
	w.check(json.Unmarshal([]byte(args), &req.Args))
	if isFollowUp {
		req.From = &w.parent
	}
	list := func() (paths string) {
		w.check(filepath.WalkDir(string(w.Store.Home), func(path string, _ fs.DirEntry, err error) error { paths += path + "\n"; return err }))
		return paths
	}
	before := list()
	spec, err := w.Resolve(w.Context(), req, run.Chain{Record: w.parent})
	if after := list(); after != before {
		w.Errorf("resolving %s has changed the home to:\n%s", args, after)
	}
	return spec, err
}

func inside(level sdk.Permission) Caller {
	return Caller{Kind: User, Inside: "ba9876543210", Limits: enclosing.Limits{Depth: 1, Level: level}}
}

func TestWhoMayAskForWhat(t *testing.T) {
	w := newWorld(t)
	w.check(os.WriteFile(filepath.Join(w.project.Root, "notes"), []byte("text"), 0o600))
	callers := map[string]Caller{
		"user": {Kind: User}, "token": {Kind: Token}, "page": {Kind: SignIn}, "model": {Kind: Model}, "nobody": {},
		"full": inside(sdk.Full), "edit": inside(sdk.Edit), "reader": inside(sdk.ReadOnly),
	}
	for args, allowed := range map[string]string{
		`{"sandbox": true}`:               "user token page model nobody full edit reader",
		`{"check": "make"}`:               "user token model full edit reader",
		`{"check": ""}`:                   "user token model full edit reader",
		`{"check": "curl"}`:               "user token full",
		`{"setup": "curl"}`:               "user token full",
		`{"copy": [".env"]}`:              "user token full",
		`{"sandbox": false}`:              "user token full",
		`{"allow_host": ["example.com"]}`: "user token full",
		`{"pool": "team"}`:                "user token full",
		`{"allow": ["make"]}`:             "user token page model full",
		`{"attach": ["notes"]}`:           "user token page full edit reader",
	} {
		for name, caller := range callers {
			spec, err := w.resolve(caller, false, args)
			if name == "nobody" && strings.Contains(args, `"allow"`) {
				if len(spec.Options.Allow) > 0 {
					t.Errorf("a caller of no kind has %v", spec.Options.Allow)
				}
			} else if isAllowed := strings.Contains(allowed, name); (err == nil) != isAllowed {
				t.Errorf("%s asks for %s: %v", name, args, err)
			}
		}
	}
}

func TestWhichCommandsARunGets(t *testing.T) {
	w := newWorld(t)
	for args, want := range map[string]session.Commands{
		`{}`:                 {},
		`{"retries": 3}`:     {Check: "make", Retries: 3},
		`{"check": " own "}`: {Check: "own", Retries: 1},
		`{"worktree": true}`: {Setup: "npm ci", Check: "make", Retries: 1},
		`{"base": "main"}`:   {Setup: "npm ci", Check: "make", Retries: 1},
		`{"worktree": true, "check": "", "setup": ""}`:  {},
		`{"worktree": true, "permission": "read-only"}`: {Setup: "npm ci"},
	} {
		if spec, err := w.resolve(Caller{Kind: User}, false, args); err != nil || !reflect.DeepEqual(spec.Commands, want) {
			t.Errorf("%s gives %+v (%v)", args, spec.Commands, err)
		}
	}
}

func TestWhatAFollowUpKeeps(t *testing.T) {
	w := newWorld(t)
	kept := func(change func(*run.Options)) run.Options {
		options := run.Options{Model: "big", Allow: []string{"make"}, Budget: run.Budget{Turns: 5}}
		change(&options)
		return options
	}
	for _, c := range []struct {
		caller Caller
		args   string
		want   run.Options
	}{
		{Caller{Kind: User}, `{}`, kept(func(*run.Options) {})},
		{Caller{Kind: User}, `{"model": "", "ask": true}`, kept(func(o *run.Options) { o.Model, o.Ask = "", true })},
		{Caller{Kind: User}, `{"allow": [""], "max_turns": 0}`, kept(func(o *run.Options) { o.Allow, o.Budget.Turns = []string{}, 0 })},
		{Caller{Kind: Model}, `{"max_turns": 0}`, kept(func(*run.Options) {})},
		{Caller{Kind: Model}, `{"max_turns": 9, "max_cost": 2}`, kept(func(o *run.Options) { o.Budget.CostUSD = 2 })},
		{Caller{Kind: Model}, `{"max_turns": 3}`, kept(func(o *run.Options) { o.Budget.Turns = 3 })},
		{inside(sdk.Edit), `{}`, kept(func(o *run.Options) { o.Allow = nil })},
	} {
		if spec, err := w.resolve(c.caller, true, c.args); err != nil || !reflect.DeepEqual(spec.Options, c.want) {
			t.Errorf("%+v asks for %s, and gets %+v (%v)", c.caller, c.args, spec.Options, err)
		}
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	w := newWorld(t)
	for args, want := range map[string]string{
		`{"max_turns": -1}`:                        "--max-turns must be",
		`{"max_cost": -1}`:                         "--max-cost must be",
		`{"retries": 101}`:                         "retries must be",
		`{"retries": 1, "check": ""}`:              "no check to go by",
		`{"timeout": "soon"}`:                      "timeout: ",
		`{"wait_for_quota": -5}`:                   "wait_for_quota: ",
		`{"permission": "root"}`:                   "permission: ",
		`{"labels": ["team"]}`:                     "KEY=VALUE",
		`{"allow": ["make; rm"]}`:                  "one plain command",
		`{"schema": {"type": 1}}`:                  "the schema cannot be used",
		`{"runtime": "a,b", "model": "big"}`:       "every runtime of the list",
		`{"runtime": "a,b", "runtime_arg": ["x"]}`: "every runtime of the list",
		`{"sandbox": false, "allow_env": ["A"]}`:   "are for the sandbox",
		`{"cwd": "missing"}`:                       "is not a folder",
	} {
		if _, err := w.resolve(Caller{Kind: User}, false, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
}

// An argument that is declared and then dropped would fail in silence.
func TestEveryArgumentReachesTheSpec(t *testing.T) {
	w := newWorld(t)
	w.check(os.MkdirAll(filepath.Join(w.project.Root, "x"), 0o700))
	w.check(os.WriteFile(filepath.Join(w.project.Root, "notes"), []byte("text"), 0o600))
	w.check(os.MkdirAll(filepath.Join(w.project.Root, ".apc", "agents"), 0o700))
	w.check(os.WriteFile(filepath.Join(w.project.Root, ".apc", "agents", "x.md"), []byte("Be brief."), 0o600))
	samples := map[string]string{
		"permission": `"edit"`, "timeout": "5", "wait_for_quota": "5", "schema": `{"type": "object"}`, "attach": `["notes"]`,
		"mcp": `{"mcpServers": {"x": {"command": "x"}}}`, "labels": `["a=b"]`, "protect": `["x"], "check": "true"`,
	}
	byKind := map[reflect.Kind]string{reflect.String: `"x"`, reflect.Slice: `["x"]`, reflect.Bool: "true", reflect.Int: "2", reflect.Float64: "2"}
	plain, err := w.resolve(Caller{Kind: User}, false, "{}")
	w.check(err)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Args]()) {
		if field.Anonymous {
			continue
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Type.Kind() == reflect.Pointer {
			field.Type = field.Type.Elem()
		}
		if samples[key] == "" {
			samples[key] = byKind[field.Type.Kind()]
		}
		spec, err := w.resolve(Caller{Kind: User}, false, `{"`+key+`": `+samples[key]+"}")
		if spec.UUID = plain.UUID; err != nil || reflect.DeepEqual(spec, plain) {
			t.Errorf("%s changes nothing in the spec (%v)", field.Name, err)
		}
	}
}
