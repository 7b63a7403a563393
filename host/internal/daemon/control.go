package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
)

const maxLog = 10 << 20

// Check tells why a daemon could not start with this configuration, if it could not.
func Check(h home.Home) error {
	_, err := configure(h, hclog.NewNullLogger())
	return err
}

// Start starts the daemon in the background, unless it is running, and returns once it answers.
func Start(ctx context.Context, h home.Home, level hclog.Level) (state State, already bool, err error) {
	turn, err := files.Lock(ctx, h.Path("daemon.start.lock"))
	if err != nil {
		return State{}, false, err
	}
	defer turn.Close()
	state, running, err := Running(h)
	if err != nil || running {
		return state, running, err
	}
	if err := Check(h); err != nil {
		return State{}, false, err
	}
	if files.Size(LogPath(h)) > maxLog {
		_ = os.Rename(LogPath(h), LogPath(h)+".1") // Otherwise it grows on.
	}
	logStart := files.Size(LogPath(h))
	daemon, err := install.Start(executor.Command{
		Args: []string{"daemon", "start", "--foreground", "--log-level", level.String()},
		Env:  append(enclosing.OutsideEnvironment(), process.Spare, "APX_HOME="+string(h)),
		Log:  LogPath(h),
	})
	if err != nil {
		return State{}, false, fmt.Errorf("the daemon did not start: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the daemon did not answer in a minute; see `apx daemon logs`"))
	defer cancel()
	err = poll.Until(ctx, func() (bool, error) {
		select {
		case <-daemon.Ended():
			return false, fault.Usage.Errorf("the daemon did not start: %s", loggedSince(h, logStart))
		default:
		}
		state, running, err = Running(h)
		return running, err
	})
	return state, false, err
}

func loggedSince(h home.Home, offset int64) string {
	log, _ := files.Read(LogPath(h)) // without it, the message only lacks the cause
	text := string(log[min(offset, int64(len(log))):])
	return strings.TrimPrefix(strings.TrimSpace(text), "apx: ")
}

// Stop ends the daemon and nothing else, and tells whether one was running.
func Stop(ctx context.Context, h home.Home) (wasRunning bool, err error) {
	state, running, err := Running(h)
	if err != nil {
		return false, err
	}
	if !running {
		return false, refuseUnseen(h)
	}
	if err := state.Process.Terminate(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return true, fmt.Errorf("the daemon (pid %d) cannot be stopped: %w", state.Process.PID, err)
	}
	kill := time.AfterFunc(stopPatience+2*time.Second, func() { _ = state.Process.Signal(syscall.SIGKILL) })
	defer kill.Stop()
	return true, poll.Until(ctx, func() (bool, error) {
		alive, err := state.Process.Alive()
		return !alive, err
	})
}

// refuseUnseen is an error if a daemon has the lock though Running does not find it.
func refuseUnseen(h home.Home) error {
	held, err := files.Held(lockPath(h))
	if err != nil || !held {
		return err
	}
	return fault.Conflict.Errorf("the daemon is still starting, or cannot be seen from this sandbox or container; try again, from outside")
}

// SignInLink asks a running daemon for a one-time link to its page.
func SignInLink(ctx context.Context, h home.Home, state State) (string, error) {
	token, err := Token(h)
	if err != nil {
		return "", fmt.Errorf("%w; `apx daemon restart` makes a new token", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, state.URL+"/api/web/link", nil)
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
