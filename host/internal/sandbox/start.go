package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/internal/paths"
)

// startPatience is how long bubblewrap may take over its mounts.
const startPatience = time.Minute

// ErrNotMade means that bubblewrap has ended before the program could start. It has said why on the program's stderr.
var ErrNotMade = errors.New("bubblewrap could not make the sandbox")

// Prepared is a sandbox that is about to start.
type Prepared struct {
	// Remains must be tidied after its end, also if it does not start.
	Remains Remains

	box     Box
	view    *view
	mirrors []*mirror
	// end stops all that serves it, and keeping is done once the logins have then had their last update.
	end     func()
	keeping sync.WaitGroup
	// apx is the program of its first process.
	apx string
}

// Prepare makes the box's folders.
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
	p := &Prepared{Remains: Remains{Folders: b.State}, box: b, view: v, apx: self.Path, mirrors: v.readLogins(&b.Keys)}
	if p.Remains.MountPoints, err = v.makeMountPoints(); err != nil {
		return nil, errors.Join(err, p.Remains.Tidy())
	}
	v.pinParents()
	v.finishLayers(cmp.Or(b.StandIn, &StandIn{}).Layers)
	return p, nil
}

// Close ends whatever is left of the sandbox, and returns once what its program has renewed is stored. It may be called on nil.
func (p *Prepared) Close() {
	if p != nil && p.end != nil {
		p.end()
		p.keeping.Wait()
	}
}

// Lacks tells whether a real path exists on this machine, and not in the sandbox, though the user could allow it.
func (p *Prepared) Lacks(path string) bool {
	how := p.view.accessTo(path)
	isAround := slices.ContainsFunc(p.view.needed(), func(mounted string) bool { return paths.Inside(path, mounted) })
	return (how == absent || how == emptied) && !isAround && p.box.CheckAllowed(path) == nil
}

// Start starts a program in the sandbox, with the command's environment and no other. The child is bubblewrap, which ends after
// every process inside has, unless it is killed. Until Close, this process is the sandbox's proxy, and passes report each refusal.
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
	p.end = func() {
		inside.Close()
		end()
	}
	g := &gate{allowed: p.box.Hosts, upstream: upstreamOf(p.box.Outside), inside: dialerOf(inside), report: report, ended: ended}
	g.keys, g.mirrors, g.locks = &p.box.Keys, p.mirrors, filepath.Join(p.box.Secret, "slots", "logins")
	if err := p.open(g, inside); err != nil {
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
	if len(p.view.layers) > 0 { // These are for the first process alone; see mountLayers.
		mounts = append(mounts, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_DAC_OVERRIDE")
	}
	c.Args = slices.Concat(isolation(), mounts, []string{"--as-pid-1", "--chdir", c.Dir, "--", p.apx, InitCommand, c.Path}, c.Args)
	c.Path = bubblewrap
	c.Env = append([]string{}, c.Env...) // nil would pass on all of this process's
	c.ExtraFiles = append([]*os.File{socket}, copies...)
	return executor.Start(c)
}

// services returns what serves each address of the sandbox's loopback: the relays, and the allowed ports of this machine.
func (g *gate) services() map[string]func(net.Listener) {
	services := map[string]func(net.Listener){}
	for _, host := range g.allowed {
		names := []string{host.Name}
		if host.isLocalhost() {
			names = []string{"127.0.0.1", "::1"}
		}
		for _, name := range names {
			if host.isLoopback() {
				services[Host{Name: name, Port: host.Port}.address()] = func(listener net.Listener) { g.servePort(listener, host) }
			}
		}
	}
	for _, r := range g.keys.relays {
		services[r.address()] = func(listener net.Listener) { g.serve(listener, g.relayHandler(r)) }
	}
	return services
}

// open has the first process start the program, and serves what it hands out.
func (p *Prepared) open(g *gate, inside control) error {
	if p.box.StandIn != nil {
		if err := p.box.StandIn.Open(); err != nil {
			return err
		}
	}
	services := g.services()
	order := message{Addresses: slices.Collect(maps.Keys(services)), Layers: p.view.layers}
	for _, m := range p.mirrors {
		order.Logins = append(order.Logins, m.File)
	}
	if inside.SetReadDeadline(time.Now().Add(startPatience)) != nil || inside.send(order) != nil {
		return ErrNotMade
	}
	answer, handedOut, err := inside.receive()
	if err != nil {
		return ErrNotMade
	}
	defer closeAll(handedOut)
	_ = inside.SetReadDeadline(time.Time{}) // it fails only if the program has ended already
	if answer.Error != "" {
		return fmt.Errorf("%s, in the sandbox", answer.Error)
	}
	listeners := 1 + len(answer.Addresses)
	if len(handedOut) != listeners+len(p.mirrors) {
		return errors.New("the sandbox's ports did not all arrive; too many files may be open")
	}
	for i, m := range p.mirrors {
		if m.folder, err = os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", handedOut[listeners+i].Fd())); err != nil {
			return err
		}
		p.keeping.Go(func() { m.keep(g.ended) })
	}
	for i, socket := range handedOut[:listeners] {
		listener, err := net.FileListener(socket)
		if err != nil {
			return err
		}
		if i == 0 {
			go g.serve(listener, g)
		} else {
			go services[answer.Addresses[i-1]](listener)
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
