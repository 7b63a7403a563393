//go:build real

package real

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

// world is one user's machine: a throwaway home, a git repository that is an apx project with the
// agent "reviewer", and a scripted model that all the CLIs are pointed at.
type world struct {
	t       *testing.T
	model   *modelserver.Server
	url     string
	home    string
	project string
	env     map[string]string
	// ordinary makes its programs run as a user other than root.
	ordinary bool
}

const agentPrompt = "You review pull requests for the lighthouse team."

func newWorld(t *testing.T) *world {
	t.Helper()
	home, err := os.MkdirTemp(workFolder, "home")
	must(t, err)
	w := &world{t: t, model: new(modelserver.Server), home: home, project: filepath.Join(home, "project")}
	server := httptest.NewServer(w.model)
	w.url = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	w.env = map[string]string{"HOME": home, "PATH": os.Getenv("PATH"), "LANG": "C.UTF-8", "TMPDIR": w.path("~/tmp")}
	w.env["IS_SANDBOX"] = "1" // the tests are root in their namespace
	must(t, os.Mkdir(w.env["TMPDIR"], 0o700))
	for _, c := range clis {
		w.redirect(c)
	}
	w.shortenStarts()
	w.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	w.write("README.md", "A project.\n")
	w.succeed("", "git", "init", "-q", "-b", "main")
	w.succeed("", "apx", "init")
	w.succeed("", "apx", "agent", "add", "reviewer", "--prompt", agentPrompt)
	w.succeed("", "git", "add", ".")
	w.succeed("", "git", "commit", "-q", "-m", "Start")
	return w
}

// eachCLI runs a test for every CLI, each in a world of its own.
func eachCLI(t *testing.T, test func(*testing.T, *world, cli)) {
	t.Parallel()
	for _, c := range clis {
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t), c)
		})
	}
}

// path places a name in the project, or in the home if it starts with "~/".
func (w *world) path(name string) string {
	if rest, found := strings.CutPrefix(name, "~/"); found {
		return filepath.Join(w.home, rest)
	}
	return filepath.Join(w.project, name)
}

// expand fills in {home}, {project} and {url}.
func (w *world) expand(text string) string {
	return strings.NewReplacer("{home}", w.home, "{project}", w.project, "{url}", w.url).Replace(text)
}

func (w *world) write(name, text string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	must(w.t, os.WriteFile(w.path(name), []byte(w.expand(text)), 0o600))
}

// read returns "" for a missing file.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) exists(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

func (w *world) setenv(assignments ...string) {
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(w.expand(assignment), "=")
		w.env[name] = value
	}
}

// command prepares a program to run in the project.
func (w *world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir = w.project
	for name, value := range w.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if w.ordinary { // the tests' own namespace may have only one user, so that one gets another number
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getgid(), Size: 1}},
		}
	}
	return cmd
}

type outcome struct {
	stdout, stderr string
	exit           int
}

func (w *world) exec(stdin, program string, args ...string) outcome {
	w.t.Helper()
	var stdout, stderr strings.Builder
	cmd := w.command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (w *world) succeed(stdin, program string, args ...string) outcome {
	w.t.Helper()
	o := w.exec(stdin, program, args...)
	if o.exit != 0 {
		w.t.Fatalf("%s %q: exit %d\n%s%s", program, args, o.exit, o.stdout, o.stderr)
	}
	return o
}

// record is a session as --json prints it, with how the command that printed it ended.
type record struct {
	outcome
	ID, Status, Result, Error, Output, Permission, Path, Model, Relation string
	Outcome, Blocked, Worktree, Credential                               string

	Sandbox      bool
	Denied       []string
	CheckOutput  string   `json:"check_output"`
	ErrorKind    string   `json:"error_kind"`
	SessionID    string   `json:"session_id"`
	Transcript   string   `json:"external_session_path"`
	InputTokens  int      `json:"input_tokens"`
	OutputTokens int      `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
	CheckPassed  *bool    `json:"check_passed"`
}

// record runs an apx command that prints a session as JSON.
func (w *world) record(stdin string, args ...string) record {
	w.t.Helper()
	r := record{outcome: w.exec(stdin, "apx", args...)}
	if err := json.Unmarshal([]byte(r.stdout), &r); err != nil {
		w.t.Fatalf("apx %q: exit %d: %v\n%s%s", args, r.exit, err, r.stdout, r.stderr)
	}
	return r
}

// run gives the reviewer a prompt, which is expanded like a file's text.
func (w *world) run(c cli, prompt string, flags ...string) record {
	w.t.Helper()
	return w.record("", slices.Concat([]string{"run", "reviewer", "--runtime", c.id, "--json"}, flags, []string{"--", w.expand(prompt)})...)
}

func (w *world) wantCompleted(r record) {
	w.t.Helper()
	if r.exit != 0 || r.Status != "completed" {
		w.t.Fatalf("exit %d, status %s: %s\n%s", r.exit, r.Status, r.Error, r.stderr)
	}
}

func (w *world) lastRequest() modelserver.Request {
	w.t.Helper()
	requests := w.model.Requests()
	if len(requests) == 0 {
		w.t.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

// modelSaw tells whether any request held the text.
func (w *world) modelSaw(text string) bool {
	return slices.ContainsFunc(w.model.Requests(), func(r modelserver.Request) bool { return strings.Contains(r.Text(), text) })
}

// pids lists what is still running with this world's home.
func (w *world) pids() (pids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		environment, _ := os.ReadFile(folder + "/environ")
		if slices.Contains(strings.Split(string(environment), "\x00"), "HOME="+w.home) {
			pid, err := strconv.Atoi(filepath.Base(folder))
			must(w.t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

// processes lists their command lines.
func (w *world) processes() (commands []string) {
	for _, pid := range w.pids() {
		command, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		commands = append(commands, strings.ReplaceAll(string(command), "\x00", " "))
	}
	return commands
}

// eventually polls a condition, and tells whether it came true.
func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
