// Package pluginclient is the host's end of the plugin protocol: it starts a plugin and calls it in the SDK's types.
package pluginclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/internal/wire"
)

// Options say how to start a plugin.
type Options struct {
	Logger hclog.Logger
	// Deadline bounds the start and each call.
	Deadline time.Duration
	// Until, if set, is when a run's time is up. It shortens the deadline, though never below a few seconds. Streams do not heed it.
	Until time.Time
	// Env is added to the few variables that a plugin inherits.
	Env []string
	// Preset, if set, is the one of the plugin's that Info and every call are for.
	Preset string
}

// Client is one plugin process.
type Client struct {
	Info Info
	// PluginID differs from Info.ID for a preset.
	PluginID string
	// Until is as in Options.
	Until time.Time

	preset   string
	rpc      wire.RuntimeClient
	deadline time.Duration
	cmd      *exec.Cmd
	process  *plugin.Client
	stderr   lastWords
	logging  bool
	closing  sync.Once
	released chan struct{}
}

// Start runs the plugin at path and asks for its description.
func Start(ctx context.Context, path string, options Options) (*Client, error) {
	sockets, err := socketFolder()
	if err != nil {
		return nil, fmt.Errorf("no folder for its socket: %w", err)
	}
	// The connection outlives the socket's name, so nothing is left behind even if apx is killed later.
	defer sockets.Remove()

	// ctx can call off the start, but does not limit the plugin's life after that.
	life, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()

	c := &Client{deadline: options.Deadline, cmd: exec.CommandContext(life, path), logging: options.Logger.IsError(), released: make(chan struct{})}
	c.preset, c.Until = options.Preset, options.Until
	c.cmd.Cancel = c.killGroup
	c.cmd.Dir = "/"
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.cmd.Env = append([]string{plugin.EnvUnixSocketDir + "=" + sockets.Path}, options.Env...)
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL"} {
		if value, ok := os.LookupEnv(name); ok {
			c.cmd.Env = append(c.cmd.Env, name+"="+value)
		}
	}
	c.process = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake,
		Plugins:          plugin.PluginSet{wire.PluginName: &dispenser{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              c.cmd,
		SkipHostEnv:      true,
		StartTimeout:     c.patience(),
		Logger:           options.Logger,
		Stderr:           &c.stderr,
		SyncStderr:       options.Logger.StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0)},
	})
	if err := c.connect(); err != nil {
		c.drain()
		return nil, c.explainStart(err)
	}
	if err := c.describe(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// LeastPatience is what a plugin has for a call even when a run's time is up, since a run that was stopped has a reply too.
const LeastPatience = 4 * time.Second

// patience is how long the start or a call may take, if it begins now.
func (c *Client) patience() time.Duration {
	if c.Until.IsZero() {
		return c.deadline
	}
	return min(c.deadline, max(time.Until(c.Until), LeastPatience))
}

// socketFolder is private to the user, and short because a socket's path ends at about 100 bytes.
func socketFolder() (*scratch.Folder, error) {
	if temp := os.TempDir(); len(temp) <= 56 {
		if folder, err := scratch.Make(temp); err == nil {
			return folder, nil
		}
	}
	return scratch.Make("/tmp")
}

func (c *Client) connect() (err error) {
	defer func() {
		if cause := recover(); cause != nil { // go-plugin panics on a certificate that it did not ask for
			err = fmt.Errorf("its handshake is malformed: %v", cause)
		}
	}()
	protocol, err := c.process.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(wire.PluginName)
	if err != nil {
		return err
	}
	c.rpc = dispensed.(wire.RuntimeClient)
	return nil
}

// explainStart rewords go-plugin's errors, which are written for the authors of hosts.
func (c *Client) explainStart(err error) error {
	text := err.Error()
	if match := regexp.MustCompile(`Plugin version: (\d+)`).FindStringSubmatch(text); match != nil {
		return fmt.Errorf("it speaks plugin protocol %s and this apx speaks protocol %d; upgrade the older of the two", match[1], wire.Handshake.ProtocolVersion)
	}
	if strings.Contains(text, "timeout while waiting for plugin") {
		return c.withLastWords("it printed no handshake in time")
	}
	first, _, _ := strings.Cut(text, "\n")
	if line, stray := strings.CutPrefix(first, "Unrecognized remote plugin message: "); stray && line != "" {
		return fmt.Errorf("it printed %q before its handshake; a plugin must keep stdout for that and log to stderr", wire.Clip(line, 200))
	} else if stray || strings.Contains(text, "exited before") || strings.Contains(text, "Failed to read any lines") {
		return c.withLastWords("it exited before its handshake")
	}
	return c.withLastWords(first)
}

func (c *Client) withLastWords(message string) error {
	if words := c.stderr.String(); words != "" {
		message += ": " + words
	}
	return errors.New(message)
}

// Close ends the plugin and whatever it started. Plugins keep no state, so only a log is worth waiting for.
func (c *Client) Close() {
	if c.end(); c.logging {
		c.drain()
	}
}

func (c *Client) end() {
	c.closing.Do(func() {
		if c.cmd.Process != nil {
			_ = c.killGroup()
		}
		go func() {
			c.process.Kill()
			close(c.released)
		}()
	})
}

// drain ends the plugin, and reads its stderr to the end.
func (c *Client) drain() {
	c.end()
	select {
	case <-c.released:
	case <-time.After(time.Second): // a process outside the group may hold the pipe
	}
}

func (c *Client) killGroup() error { return syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) }

type dispenser struct{ plugin.NetRPCUnsupportedPlugin }

func (*dispenser) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error {
	return errors.New("a host is not a plugin")
}

func (*dispenser) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return wire.NewRuntimeClient(conn), nil
}

// lastWords keeps the line of a plugin's stderr that best explains its death.
type lastWords struct {
	mu       sync.Mutex
	line     string
	panicked bool
}

func (w *lastWords) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	line := bytes.TrimSpace(data)
	chatter := bytes.HasPrefix(line, []byte("{")) && !bytes.Contains(line, []byte(`"@level":"error"`))
	if len(line) > 0 && !chatter && !w.panicked {
		w.line = wire.Clip(string(line), 300)
		w.panicked = strings.HasPrefix(w.line, "panic: ") // a Go trace has its cause on top
	}
	return len(data), nil
}

func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.line
}
