package main

import (
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	repository, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	// For the script that builds a plugin, from the caches and with no network.
	places, err := exec.Command("go", "env", "GOROOT", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(places), "\n")
	goEnvironment := []string{"GOBINDIR=" + filepath.Join(lines[0], "bin"), "GOCACHE=" + lines[1], "GOMODCACHE=" + lines[2], "GOPROXY=off", "GOFLAGS=-buildvcs=false"}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Vars = append(append(env.Vars, environment(home)...), "BIN="+bin, "REPOSITORY="+repository, "PLATFORM="+runtime.GOOS+"_"+runtime.GOARCH)
			env.Vars = append(env.Vars, goEnvironment...)
			env.Setenv("REFTABLE_GIT", reftableGit())
			env.Values["model"] = new(modelserver.Server)
			return os.MkdirAll(filepath.Join(home, ".apx"), 0o700)
		},
		Condition: condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"apx": plain(apx), "exits": plain(exits), "capture": plain(capture), "await": plain(await), "running": running, "sigkill": plain(sigkill),
			"serve": plain(serve), "model": plain(model), "request": request, "pool": startPool, "worker": startWorker,
		},
	})
}

// plain makes a command that cannot be negated. If it ignored a !, a script would assert the opposite of what it says.
func plain(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated; for one that must fail, use `exits STATUS`")
		}
		command(ts, args)
	}
}

// apx ARGS runs apx, which must succeed.
func apx(ts *testscript.TestScript, args []string) {
	exits(ts, append([]string{"0", "apx"}, args...))
}

// exits STATUS PROGRAM ARGS runs a program, which must end with that status.
func exits(ts *testscript.TestScript, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// capture NAME FILE PATTERN sets a variable to the pattern's first group.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// await CONDITION runs a shell command until it succeeds.
func await(ts *testscript.TestScript, args []string) {
	if !eventually(func() bool { return ts.Exec("sh", "-c", args[0]) == nil }) {
		ts.Fatalf("gave up waiting for: %s", args[0])
	}
}

// running FILE... checks that the process whose pid is in each file is alive; with !, that it is not.
func running(ts *testscript.TestScript, negated bool, args []string) {
	for _, name := range args {
		pid := readPID(ts.MkAbs(name))
		if pid <= 0 || alive(pid) == negated {
			ts.Fatalf("%s holds pid %d, whose being alive is %t", name, pid, negated)
		}
	}
}

// sigkill FILE kills the process whose pid is in the file, and waits until it is gone.
func sigkill(ts *testscript.TestScript, args []string) {
	pid := readPID(ts.MkAbs(args[0]))
	if pid <= 0 {
		ts.Fatalf("%s holds no pid", args[0])
	}
	ts.Check(syscall.Kill(pid, syscall.SIGKILL))
	eventually(func() bool { return !alive(pid) })
}

// serve DIR serves a folder over https at $URL, with a certificate that apx trusts.
func serve(ts *testscript.TestScript, args []string) {
	server := httptest.NewTLSServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(server.Close)
	certificate := ts.MkAbs("certificate.pem")
	ts.Check(os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	ts.Setenv("URL", server.URL)
	ts.Setenv("SSL_CERT_FILE", certificate)
}

// condition tells whether the machine has what a script needs.
func condition(name string) (bool, error) {
	switch name {
	case "mount":
		return exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", os.TempDir()).Run() == nil, nil
	case "sandbox":
		return hasSandbox(), nil
	case "minisign", "git-lfs": // which CI installs, so there their absence must fail
		_, err := exec.LookPath(name)
		return os.Getenv("CI") != "" || err == nil, nil
	case "reftable": // and so is this
		return os.Getenv("CI") != "" || reftableGit() != "", nil
	case "grpcio": // and this
		return os.Getenv("CI") != "" || exec.Command("sh", "-c", "protoc --version && /usr/bin/python3 -c 'import grpc, google.protobuf'").Run() == nil, nil
	}
	return false, errors.New("unknown condition")
}

// reftableGit is the first git on PATH that is new enough to keep refs in a reftable, if any is.
var reftableGit = sync.OnceValue(func() string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		git := filepath.Join(dir, "git")
		if usage, _ := exec.Command(git, "init", "-h").CombinedOutput(); strings.Contains(string(usage), "ref-format") {
			return git
		}
	}
	return ""
})

// model JSON writes a config.json with that super_agent, and with the scripted model as the engine "scripted".
func model(ts *testscript.TestScript, args []string) {
	server := httptest.NewServer(ts.Value("model").(*modelserver.Server))
	ts.Defer(server.Close)
	config := `{"engines": {"scripted": {"base_url": "` + server.URL + `"}}, "super_agent": ` + args[0] + "}"
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("HOME"), ".apx", "config.json"), []byte(config), 0o600))
}

// request PATTERN checks the body of the model's latest request.
func request(ts *testscript.TestScript, negated bool, args []string) {
	requests := ts.Value("model").(*modelserver.Server).Requests()
	if body := requests[len(requests)-1].Body; regexp.MustCompile(args[0]).Match(body) == negated {
		ts.Fatalf("matching %s is %t for %s", args[0], negated, body)
	}
}
