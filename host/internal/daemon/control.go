package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
)

const maxLog = 10 << 20

// Check tells why a daemon could not start with this configuration, if it could not.
func Check(h home.Home) error {
	_, err := configure(h, hclog.NewNullLogger())
	return err
}

// Start starts the daemon in the background, unless it is running, and returns once it answers.
func Start(h home.Home, level hclog.Level) (state State, already bool, err error) {
	turn, err := files.Lock(h.Path("daemon.start.lock"))
	if err != nil {
		return State{}, false, err
	}
	defer turn.Close()
	if state, running := Running(h); running {
		return state, true, nil
	}
	if err := Check(h); err != nil {
		return State{}, false, err
	}
	exited, logged, err := spawn(h, level)
	if err != nil {
		return State{}, false, err
	}
	for deadline := time.After(time.Minute); ; {
		if state, running := Running(h); running {
			return state, false, nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-deadline:
			return State{}, false, errors.New("the daemon did not answer in a minute; see `apx daemon logs`")
		case <-exited:
			log, _ := os.ReadFile(LogPath(h))
			return State{}, false, fault.Usage.Errorf("the daemon did not start: %s", strings.TrimPrefix(strings.TrimSpace(string(log[min(logged, int64(len(log))):])), "apx: "))
		}
	}
}

// spawn also returns the size of the log before this daemon's first line.
func spawn(h home.Home, level hclog.Level) (exited chan struct{}, logged int64, err error) {
	self, err := plugin.Self()
	if err != nil {
		return nil, 0, err
	}
	if info, err := os.Stat(LogPath(h)); err == nil && info.Size() > maxLog {
		_ = os.Rename(LogPath(h), LogPath(h)+".1") // else it grows on
	}
	log, err := os.OpenFile(LogPath(h), os.O_WRONLY|os.O_CREATE|os.O_APPEND, files.PrivateFile)
	if err != nil {
		return nil, 0, err
	}
	defer log.Close()
	logged, _ = log.Seek(0, io.SeekEnd)
	cmd := exec.Command(self, "daemon", "start", "--foreground", "--log-level", level.String())
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.Env = append(run.OutsideRuns(), process.Spare, "APX_HOME="+string(h))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, 0, err
	}
	exited = make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
	return exited, logged, nil
}

// Stop ends the daemon and nothing else, and tells whether one was running.
func Stop(h home.Home) (wasRunning bool, err error) {
	state, running := Running(h)
	if !running {
		if files.Held(lockPath(h)) {
			return false, fault.Conflict.Errorf("the daemon is still starting, or cannot be seen from this sandbox or container; try again, from outside")
		}
		return false, nil
	}
	if err := state.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return true, fmt.Errorf("the daemon (pid %d) cannot be stopped: %w", state.Process.PID, err)
	}
	defer time.AfterFunc(stopPatience+2*time.Second, func() { _ = state.Process.Signal(syscall.SIGKILL) }).Stop()
	for current := state; running && current.Process == state.Process || !running && files.Held(lockPath(h)); current, running = Running(h) {
		time.Sleep(5 * time.Millisecond)
	}
	return true, nil
}

// SignInLink asks a running daemon for a one-time link to its page.
func SignInLink(h home.Home, state State) (string, error) {
	token, err := Token(h)
	if err != nil {
		return "", fmt.Errorf("%w; `apx daemon restart` makes a new token", err)
	}
	request, err := http.NewRequest(http.MethodPost, state.URL+"/api/web/link", nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var body struct{ URL string }
	if json.NewDecoder(response.Body).Decode(&body) != nil || body.URL == "" {
		return "", fmt.Errorf("the daemon answered %s; try again after `apx daemon restart`", response.Status)
	}
	return body.URL, nil
}
