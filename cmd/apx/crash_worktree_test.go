package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// operation is a part of an apx command that a test kills at a random moment.
type operation struct {
	name string
	args []string
	// prepare runs before each try.
	prepare func()
	// underWay tells, from the files alone, whether the command is in that part.
	underWay func() bool
	// span is how long the part lasted when it was left alone. The first strike measures it.
	span time.Duration
}

// launch starts the command, and returns when it is in the operation or has ended.
func (u *user) launch(op *operation) (cmd *exec.Cmd, ended chan struct{}) {
	u.Helper()
	op.prepare()
	cmd = u.command(op.args...)
	u.check(cmd.Start())
	ended = make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	u.watch(ended, op.underWay)
	return cmd, ended
}

// watch is await for moments that are too short for its pauses. It also returns once ended is closed.
func (u *user) watch(ended chan struct{}, condition func() bool) {
	u.Helper()
	deadline := time.After(patience)
	for !condition() {
		select {
		case <-ended:
			return
		case <-deadline:
			u.Fatal("gave up watching a command")
		case <-time.After(100 * time.Microsecond):
		}
	}
}

// strike runs the command and signals it at a random moment of the operation, and waits for its end.
// SIGKILL goes to its supervisors too. They are all paused first, so that it is certain what the signal hits;
// if that would be too late, the command runs on, and is tried again with an earlier moment.
func (u *user) strike(op *operation, random *rand.Rand, signal syscall.Signal) *os.ProcessState {
	u.Helper()
	if op.span == 0 {
		_, ended := u.launch(op)
		began := time.Now()
		u.watch(ended, func() bool { return !op.underWay() })
		op.span = time.Since(began)
		<-ended
	}
	delay := time.Duration(random.Float64() * float64(op.span))
	for range 100 {
		cmd, ended := u.launch(op)
		time.Sleep(delay) // the random moment
		delay /= 2
		if !u.pause(cmd.Process) {
			<-ended
			continue
		}
		var supervisors []*os.Process
		for _, pid := range childrenOf(cmd.Process.Pid, "__supervise") {
			supervisor, err := os.FindProcess(pid)
			u.check(err)
			u.pause(supervisor)
			supervisors = append(supervisors, supervisor)
		}
		hit := op.underWay()
		if hit {
			u.check(cmd.Process.Signal(signal))
		}
		for _, process := range append(supervisors, cmd.Process) {
			if hit && signal == syscall.SIGKILL {
				_ = process.Kill()
			}
			_ = process.Signal(syscall.SIGCONT)
		}
		<-ended
		for _, supervisor := range supervisors {
			u.await("the supervisor's end", func() bool { return !alive(supervisor.Pid) })
		}
		if hit {
			return cmd.ProcessState
		}
	}
	u.Fatalf("no signal arrived during %s", op.name)
	return nil
}

// pause stops a process, and tells whether it was still alive.
func (u *user) pause(process *os.Process) (paused bool) {
	u.Helper()
	if process.Signal(syscall.SIGSTOP) != nil {
		return false
	}
	u.await("a pause", func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(process.Pid)).Output()
		paused = bytes.HasPrefix(bytes.TrimSpace(state), []byte("T"))
		return paused || !alive(process.Pid)
	})
	return paused
}

// signalFor makes every fourth round a Ctrl-C.
func signalFor(round int) syscall.Signal {
	if round%4 == 3 {
		return syscall.SIGINT
	}
	return syscall.SIGKILL
}

func (u *user) shell(dir, script string) string {
	u.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = u.path(dir)
	cmd.Env = u.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (u *user) has(pattern string) bool {
	matches, _ := filepath.Glob(u.path(pattern))
	return len(matches) > 0
}

// filesIn maps each file and link under dir, but for those in .git, to its mode and content.
func (u *user) filesIn(dir string) map[string]string {
	u.Helper()
	files := map[string]string{}
	root := u.path(dir)
	u.check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || entry.Name() == ".git" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content []byte
		target, err := os.Readlink(path)
		if err != nil {
			content, err = os.ReadFile(path)
		}
		files[path[len(root)+1:]] = fmt.Sprintf("%v %s%s", info.Mode(), target, content)
		return err
	}))
	return files
}

func (u *user) expectFiles(when string, want map[string]string) {
	u.Helper()
	got := u.filesIn("shop")
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if got[path] != want[path] {
			u.Fatalf("%s, %s is %q and not %q", when, path, got[path], want[path])
		}
	}
}

// dirtyShop gives the checkout uncommitted work of every kind.
const dirtyShop = `git checkout -q .; git clean -fdq
	for file in text/*; do echo "uncommitted $file" >>$file; done
	echo uncommitted >untracked; echo secret >.env; printf 'a\r\nb\r\nc\r\nuncommitted\r\n' >dos; chmod 600 dos`

// newShop returns a user with the repository "shop".
func newShop(t *testing.T) *user {
	u := newUser(t)
	u.shell(".", `git config --global user.name Test; git config --global user.email test@example.com
		git init -q shop; cd shop; git config core.autocrlf input; echo .env >.gitignore
		mkdir text folder; for n in $(seq 40); do seq 9 >text/$n; done
		echo inner >folder/file; echo plain >plain; printf 'a\nb\nc\n' >dos; ln -s plain link
		git add .; git commit -qm start`)
	u.shell("shop", dirtyShop)
	return u
}

func TestKillingAnApplyLosesNothing(t *testing.T) {
	t.Parallel()
	u := newShop(t)
	var run record
	u.check(json.Unmarshal([]byte(u.apx("run", "--runtime", "script", "--worktree", "--cwd", "shop", "--json",
		`sed -i.old 1s/^/run/ text/* dos; rm -r text/*.old dos.old untracked folder plain link
		mkdir -p plain/deep; echo new >plain/deep/file; echo flat >folder; ln -s dos link`)), &run))
	apply := []string{"session", "apply", run.ID}
	before := u.filesIn("shop")
	u.apx(apply...)
	after := u.filesIn("shop")

	prepare := func() { u.shell("shop", dirtyShop) }
	// Most of the time goes on preparing, so the swap gets its own share of the rounds.
	operations := []*operation{
		{name: "the writing", args: apply, prepare: prepare, underWay: func() bool { return u.has("shop/.git/apx-apply") }},
		{name: "the swap", args: apply, prepare: prepare, underWay: func() bool { return u.has("shop/.git/apx-apply/swapping") }},
	}
	random := rand.New(rand.NewPCG(*seed, 3))
	outcomes := map[string]int{}
	for round := range *crashRounds {
		op := operations[random.IntN(len(operations))]
		signal := signalFor(round)
		when := fmt.Sprintf("round %d, after %q in %s", round, signal, op.name)
		state := u.strike(op, random, signal)
		switch {
		case state.Success():
			u.expectFiles(when, after)
		case state.Exited():
			u.expectFiles(when, before)
		default:
			u.expectNothingLost(when, before, after)
		}
		if state.Exited() && u.has("shop/.git/apx-apply") {
			t.Fatalf("%s, staged files are left", when)
		}

		want := maps.Clone(after)
		if random.IntN(2) == 0 {
			path := fmt.Sprintf("text/%d", 1+random.IntN(40))
			u.shell("shop", "echo later >>"+path)
			want[path] += "later\n"
		}
		journalled := u.has("shop/.git/apx-apply/journal.json")
		cmd, _, stderr := u.start(apply...)
		if err := cmd.Wait(); err != nil || journalled != strings.Contains(stderr.String(), "an interrupted apply") {
			t.Fatalf("%s, the next apply: %v\n%s", when, err, stderr)
		}
		u.expectFiles(when+" and the next apply", want)
		if u.has("shop/.git/apx-apply") {
			t.Fatalf("%s, the next apply did not come to its end", when)
		}
		outcomes[fmt.Sprintf("%s, undone %t, finished %t", state, strings.Contains(stderr.String(), "undone"), strings.Contains(stderr.String(), "finished"))]++
	}
	t.Log(outcomes)
}

// expectNothingLost checks a checkout whose apply was killed: each file is whole, and until all are new, each old one can be had.
func (u *user) expectNothingLost(when string, before, after map[string]string) {
	u.Helper()
	now := u.filesIn("shop")
	if maps.Equal(now, after) {
		return
	}
	for path, content := range now {
		if content != before[path] && content != after[path] {
			u.Fatalf("%s, %s is neither old nor new, but %q", when, path, content)
		}
	}
	for path, content := range before {
		if now[path] == content {
			continue
		}
		if now[path] == "" && after[path] != "" {
			u.Fatalf("%s, %s is missing", when, path)
		}
		if !slices.Contains(slices.Collect(maps.Values(u.filesIn("shop/.git/apx-apply/slots"))), content) {
			u.Fatalf("%s, the old %s is lost", when, path)
		}
	}
}

func TestKillingTheMakingOfAWorktreeLeavesNothing(t *testing.T) {
	t.Parallel()
	u := newShop(t)
	before := u.filesIn("shop")
	const gitState = "cksum .git/index; git for-each-ref; git worktree list --porcelain; ls ../.apx/worktrees ../.apx/snapshots ../.apx/tmp 2>/dev/null | grep -E '^([0-9a-f]|apx)' || :"
	untouched := u.shell("shop", gitState)
	// A git that was left behind can hold the worktree for a moment.
	prune := func() {
		u.await("prune to remove all of the worktree", func() bool {
			u.apx("session", "prune", "--older-than", "1ms", "--all")
			return u.shell("shop", gitState) == untouched
		})
	}
	op := &operation{
		name:     "the making of a worktree",
		args:     []string{"run", "--runtime", "script", "--worktree", "--cwd", "shop", "true; true"},
		prepare:  prune,
		underWay: func() bool { return u.has(".apx/worktrees/?*.lock") && !u.has(".apx/worktrees/*.json") },
	}
	random := rand.New(rand.NewPCG(*seed, 4))
	outcomes := map[string]int{}
	for round := range *crashRounds {
		signal := signalFor(round)
		when := fmt.Sprintf("round %d, after %q", round, signal)
		state := u.strike(op, random, signal)
		u.expectFiles(when, before)
		halfMade := u.has(".apx/worktrees/*.creating")
		if halfMade && state.Exited() {
			t.Fatalf("%s, half a worktree is left", when)
		}
		outcomes[fmt.Sprintf("%s, half made %t", state, halfMade)]++
	}
	prune()
	t.Log(outcomes)
}
