package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/install"
)

// startPatience is how long bubblewrap may take over its mounts.
const startPatience = time.Minute

// ErrNotMade means that bubblewrap has ended before the program could start. It has said why on the program's stderr.
var ErrNotMade = errors.New("bubblewrap could not make the sandbox")

// Prepared is a sandbox that is about to start.
type Prepared struct {
	// Watch is for the sweep that must follow its end.
	Watch Watch

	box  Box
	view *view
	// apx is the program of its first process.
	apx string
}

// Prepare makes the box's folders, and looks through its working folder.
func (b Box) Prepare() (*Prepared, error) {
	self, err := install.Current()
	if err != nil {
		return nil, err
	}
	if err := b.makeState(); err != nil {
		return nil, err
	}
	v, err := b.newView()
	if err != nil {
		return nil, err
	}
	v.add(self.Path, guarded)
	v.add(self.Link, guarded)
	watch := b.survey(v)
	return &Prepared{Watch: watch, box: b, view: v, apx: self.Path}, nil
}

// Start starts a program in the sandbox, with the command's environment and no other. The child is bubblewrap, which ends after
// every process inside has, unless it is killed. Until then this process is the sandbox's proxy, and passes report each refusal.
func (p *Prepared) Start(c executor.Command, report func(line string)) (*executor.Child, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	inside, err := newControl(ours)
	if err != nil {
		theirs.Close()
		return nil, err
	}
	child, err := p.spawn(c, theirs)
	if err != nil {
		inside.Close()
		return nil, err
	}
	ended, end := context.WithCancel(context.Background())
	go func() {
		<-child.Ended()
		end()
	}()
	g := &gate{allowed: p.box.Hosts, upstream: upstreamOf(p.box.Outside), inside: dialerOf(inside), report: report, ended: ended}
	err = g.open(inside, p.view.renewed)
	// Only now, since a program may end before the answer that it has started is read.
	context.AfterFunc(ended, func() { inside.Close() })
	if err != nil {
		_ = syscall.Kill(-child.ID.PID, syscall.SIGKILL) // its group has the first process too
		<-child.Ended()
		return nil, err
	}
	return child, nil
}

// spawn closes the socket.
func (p *Prepared) spawn(c executor.Command, socket *os.File) (*executor.Child, error) {
	defer socket.Close()
	bubblewrap, err := p.box.bubblewrap()
	if err != nil {
		return nil, err
	}
	mounts, copies, err := p.view.arguments(controlDescriptor + 1)
	defer closeAll(copies)
	if err != nil {
		return nil, err
	}
	c.Args = slices.Concat(isolation(), mounts, []string{"--as-pid-1", "--chdir", c.Dir, "--", p.apx, InitCommand, c.Path}, c.Args)
	c.Path = bubblewrap
	c.Env = append([]string{}, c.Env...) // nil would pass on all of this process's
	c.ExtraFiles = append([]*os.File{socket}, copies...)
	return executor.Start(c)
}

// open has the first process start the program, and serves the listeners that it hands out.
func (g *gate) open(inside control, renewed []string) error {
	var ports []int
	for _, host := range g.allowed {
		if host.isLocalhost() && !slices.Contains(ports, host.Port) {
			ports = append(ports, host.Port)
		}
	}
	if err := inside.SetReadDeadline(time.Now().Add(startPatience)); err != nil {
		return ErrNotMade
	}
	if err := inside.send(message{Ports: ports, Renewed: renewed}); err != nil {
		return ErrNotMade
	}
	answer, sockets, err := inside.receive()
	if err != nil {
		return ErrNotMade
	}
	defer closeAll(sockets)
	_ = inside.SetReadDeadline(time.Time{}) // it fails only if the program has ended already
	if answer.Error != "" {
		return fmt.Errorf("%s, in the sandbox", answer.Error)
	}
	if len(sockets) != 1+len(answer.Ports) {
		return errors.New("the sandbox's ports did not all arrive; too many files may be open")
	}
	for i, socket := range sockets {
		listener, err := net.FileListener(socket)
		if err != nil {
			return err
		}
		if i == 0 {
			go g.serveProxy(listener)
		} else {
			go g.servePort(listener, Host{Name: "localhost", Port: answer.Ports[i-1]})
		}
	}
	return nil
}

func dialerOf(inside control) func(Host) (net.Conn, error) {
	var oneAtATime sync.Mutex
	return func(server Host) (net.Conn, error) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if err := inside.send(message{Dial: server.address()}); err != nil {
			return nil, err
		}
		answer, sockets, err := inside.receive()
		if err != nil {
			return nil, err
		}
		defer closeAll(sockets)
		if len(sockets) != 1 {
			return nil, errors.New(answer.Error)
		}
		return net.FileConn(sockets[0])
	}
}
