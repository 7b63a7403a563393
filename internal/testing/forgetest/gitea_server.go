package forgetest

// Starting and stopping a real Gitea.

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// GiteaPageSize is the most that the test's Gitea puts on a page, whatever is asked.
const GiteaPageSize = 5

const giteaSettings = `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = %d
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// giteaKeeper ends Gitea when its own stdin closes, as that does even if the test binary is killed.
const giteaKeeper = `"$@" </dev/null >"$HOME/web.log" 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$HOME"`

type giteaServer struct {
	site         string
	tokens       map[string]string
	keeper       *exec.Cmd
	lifeline     io.Closer
	repositories atomic.Int64
}

var sharedGitea = sync.OnceValues(startGitea)

// Gitea starts a server for one test, with the repository owner/shop.
func Gitea(t testing.TB) *GiteaForge {
	t.Helper()
	needGitea(t)
	server, err := startGitea()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.stop)
	return server.newRepository(t, "shop")
}

// SharedGitea makes a repository with a new name on a server that lasts as long as the test binary.
func SharedGitea(t testing.TB) *GiteaForge {
	t.Helper()
	needGitea(t)
	server, err := sharedGitea()
	if err != nil {
		t.Fatal(err)
	}
	return server.newRepository(t, fmt.Sprint("shop", server.repositories.Add(1)))
}

// HasGitea is true in CI, where its absence must fail.
func HasGitea() bool {
	_, err := exec.LookPath("gitea")
	return err == nil || os.Getenv("CI") != ""
}

func needGitea(t testing.TB) {
	t.Helper()
	if !HasGitea() {
		t.Skip("needs gitea")
	}
}

func startGitea() (_ *giteaServer, err error) {
	program, err := exec.LookPath("gitea")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gitea")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	server := &giteaServer{site: "http://" + listener.Addr().String(), tokens: map[string]string{}}
	settings := filepath.Join(dir, "app.ini")
	if err := os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, listener.Addr().(*net.TCPAddr).Port, server.site, GiteaPageSize), 0o600); err != nil {
		return nil, err
	}
	gitea := []string{program, "--work-path", dir, "--config", settings}
	if os.Getuid() == 0 { // Gitea refuses to run as root.
		gitea = append([]string{"unshare", "--user", "--map-user=1000", "--map-group=1000"}, gitea...)
	}
	inShell := func(script string, args ...string) *exec.Cmd {
		command := exec.Command("sh", append(append([]string{"-c", script, "sh"}, gitea...), args...)...)
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=git"}
		return command
	}
	if output, err := inShell(`"$@"`, "migrate").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("gitea migrate: %w: %s", err, output)
	}
	for _, user := range users {
		output, err := inShell(`"$@"`, "admin", "user", "create", "--username", user, "--password", "a-password-of-"+user,
			"--email", user+"@example.com", "--must-change-password=false", "--access-token").CombinedOutput()
		_, token, hasToken := strings.Cut(string(output), "successfully created... ")
		if err != nil || !hasToken {
			return nil, fmt.Errorf("gitea made no user with a token: %s", output)
		}
		server.tokens[user] = strings.Fields(token)[0]
	}
	server.keeper = inShell(giteaKeeper, "web")
	if server.lifeline, err = server.keeper.StdinPipe(); err != nil {
		return nil, err
	}
	listener.Close()
	if err := server.keeper.Start(); err != nil {
		return nil, err
	}
	if !eventually(server.answers) {
		log, _ := os.ReadFile(filepath.Join(dir, "web.log"))
		server.stop()
		return nil, fmt.Errorf("gitea did not start: %s", log)
	}
	return server, nil
}

var giteaClient = &http.Client{Timeout: time.Minute}

func (s *giteaServer) answers() bool {
	response, err := giteaClient.Get(s.site + "/api/v1/version")
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (s *giteaServer) stop() {
	s.lifeline.Close()
	_ = s.keeper.Wait()
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
