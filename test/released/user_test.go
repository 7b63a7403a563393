//go:build released

package released

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const patience = 2 * time.Minute

// held starts a script that waits until [user.letGo]. It also ends when a failed test's home is deleted.
const held = `touch "$HOME/hold"; echo $$ $PPID >"$HOME/pids"; while [ -e "$HOME/hold" ]; do sleep 0.02; done; `

// user is a throwaway home with apx in ~/bin, and the project ~/shop, where commands run.
type user struct {
	*testing.T
	// old is the release that is installed at first.
	old  build
	home string
}

func newUser(t *testing.T, old build) *user {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	u := &user{T: t, old: old, home: home}
	u.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	u.write(".apx/runtimes.toml", `
[runtime.gone]
plugin = "script"
binary = "/opt/gone"

[runtime.limited]
plugin = "script"
args = ["-c", "echo @tool edit cart.js; echo Half done; echo @fail rate_limit quota spent"]

[runtime.mirror]
plugin = "script"
args = ["-c", "cat"]
`)
	u.write("shop/cart.txt", "one\ntwo\nthree\nfour\nfive\n")
	u.install(old, "apx", "apx-runtime-script", "apx-runtime-echo")
	u.apx("init")
	u.apx("agent", "add", "cody", "--prompt", "Keep diffs small.")
	u.git("init", "-q")
	u.git("add", ".")
	u.git("commit", "-qm", "Start")
	return u
}

// install replaces programs in ~/bin by renaming, as an installer does, so those that are running go on.
// It makes hard links, because apx follows a symbolic link to find its own folder.
func (u *user) install(from build, programs ...string) {
	u.Helper()
	u.check(os.MkdirAll(u.path("bin"), 0o700))
	for _, program := range programs {
		u.check(os.RemoveAll(u.path("bin/.next")))
		u.check(os.Link(filepath.Join(from.bin, program), u.path("bin/.next")))
		u.check(os.Rename(u.path("bin/.next"), u.path("bin/"+program)))
	}
}

// upgrade puts today's programs in the place of the release's.
func (u *user) upgrade() {
	u.Helper()
	u.install(today, "apx", "apx-runtime-script", "apx-runtime-echo")
}

// run runs a program in the project, and fails the test unless it exits with that status.
func (u *user) run(status int, program string, args ...string) (stdout, stderr string) {
	u.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = u.path("shop")
	cmd.Env = []string{"HOME=" + u.home, "PATH=" + u.path("bin") + ":/usr/bin:/bin", "TZ=UTC", "APX_PLUGIN_TIMEOUT=100", "GIT_CONFIG_NOSYSTEM=1"}
	cmd.Stdout = &out
	cmd.Stderr = &errOut
	err := cmd.Run()
	if got := cmd.ProcessState.ExitCode(); got != status {
		u.Fatalf("%s %q: exit status %d, want %d (%v)\n%s%s", filepath.Base(program), args, got, status, err, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// exits runs the installed apx, which must exit with that status.
func (u *user) exits(status int, args ...string) (stdout, stderr string) {
	u.Helper()
	return u.run(status, u.path("bin/apx"), args...)
}

// apx runs the installed apx, which must succeed, and returns its stdout.
func (u *user) apx(args ...string) string {
	u.Helper()
	stdout, _ := u.exits(0, args...)
	return stdout
}

// json is exits for a command that prints one JSON object when it is given --json.
func (u *user) json(status int, args ...string) object {
	u.Helper()
	stdout, _ := u.exits(status, append(args, "--json")...)
	return u.decode(stdout)
}

func (u *user) git(args ...string) string {
	u.Helper()
	stdout, _ := u.run(0, "git", args...)
	return stdout
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) write(name, text string) {
	u.Helper()
	u.check(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.check(os.WriteFile(u.path(name), []byte(text), 0o600))
}

// read returns "" for a file that does not exist.
func (u *user) read(name string) string {
	u.Helper()
	text, err := os.ReadFile(u.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		u.check(err)
	}
	return string(text)
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) await(what string, condition func() bool) {
	u.Helper()
	deadline := time.Now().Add(patience)
	for !condition() {
		if time.Now().After(deadline) {
			u.Fatalf("gave up waiting for %s\n%s", what, u.read(".apx/daemon.log"))
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// awaitHeld waits for a script that starts with [held], and returns its pid and its supervisor's.
func (u *user) awaitHeld() (cli, supervisor int) {
	u.Helper()
	u.await("the script to start", func() bool { return strings.HasSuffix(u.read("pids"), "\n") })
	pids := strings.Fields(u.read("pids"))
	u.check(os.Remove(u.path("pids")))
	cli, err := strconv.Atoi(pids[0])
	u.check(err)
	supervisor, err = strconv.Atoi(pids[1])
	u.check(err)
	return cli, supervisor
}

func (u *user) letGo() {
	u.Helper()
	u.check(os.Remove(u.path("hold")))
}

// alive does not count a zombie whose threads have all ended, which a container's first process may never collect.
func alive(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output() // ps fails if there is no such process
	state = bytes.TrimSpace(state)
	hasOtherThreads := bytes.ContainsRune(state, 'l') // which keep its files open and its locks held
	return len(state) > 0 && (state[0] != 'Z' || hasOtherThreads)
}
