package sandbox

// The first process in a sandbox.

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
)

// InitCommand is the first argument that makes apx a sandbox's first process.
const InitCommand = "__sandbox"

// Init opens the sandbox's ports, hands them out, and runs the program that args name. It returns that program's exit status,
// as a shell would. When it has returned, the kernel ends every other process in the sandbox.
func Init(args []string) (status int, err error) {
	if os.Getpid() != 1 || len(args) == 0 {
		return 0, fmt.Errorf("%s is for apx's own use", InitCommand)
	}
	if err := refuseTracing(); err != nil {
		return 0, err
	}
	// The program gets these too, and may take its time over them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	outside, err := newControl(os.NewFile(controlDescriptor, "control"))
	if err != nil {
		return 0, err
	}
	order, _, err := outside.receive()
	if err != nil {
		return 0, err
	}
	proxy, addresses, handedOut, err := listen(order.Addresses)
	if err != nil {
		return 0, err
	}
	for _, login := range order.Logins {
		folder, err := os.Open(filepath.Dir(login))
		if err != nil {
			return 0, err
		}
		handedOut = append(handedOut, folder)
	}
	runtime.LockOSThread()
	if err := mountLayers(order.Layers); err != nil {
		return 0, fmt.Errorf("the sandbox cannot give up its right to mount: %w", err)
	}
	// A port that cannot be had, such as one below 1024, can only be reached through the proxy.
	hasAllPorts := !slices.ContainsFunc(order.Addresses, func(address string) bool {
		return !strings.HasPrefix(address, "[") && !slices.Contains(addresses, address)
	})
	pid, err := executor.StartAsInit(args[0], args[1:], withProxy(revealed(os.Environ()), proxy, hasAllPorts))
	if err != nil {
		return 1, outside.send(message{Error: err.Error()})
	}
	if err := outside.send(message{Addresses: addresses}, handedOut...); err != nil {
		return 0, err
	}
	go func() {
		serveDials(outside)
		// The process outside has died, so there is no network, and nobody would take back what is written from now on.
		os.Exit(128 + int(syscall.SIGKILL))
	}()
	return reapUntil(pid)
}

// listen returns the proxy's listener first.
func listen(wanted []string) (proxy string, addresses []string, listeners []*os.File, err error) {
	for _, address := range wanted {
		if _, file, err := listenOn(address); err == nil {
			addresses, listeners = append(addresses, address), append(listeners, file)
		}
	}
	proxy, file, err := listenOn("127.0.0.1:0")
	if err != nil {
		return "", nil, nil, fmt.Errorf("the sandbox's proxy has no port: %w", err)
	}
	return proxy, addresses, append([]*os.File{file}, listeners...), nil
}

func listenOn(address string) (bound string, file *os.File, err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", nil, err
	}
	defer listener.Close()
	file, err = listener.(*net.TCPListener).File()
	return listener.Addr().String(), file, err
}

// serveDials connects to the sandbox's own loopback, for a proxy that is outside it.
func serveDials(outside control) {
	for {
		request, _, err := outside.receive()
		if err != nil {
			return
		}
		socket, err := dial(request.Dial)
		if err != nil {
			err = outside.send(message{Error: err.Error()})
		} else {
			err = outside.send(message{}, socket)
		}
		if err != nil {
			return
		}
	}
}

func dial(address string) (*os.File, error) {
	conn, err := net.DialTimeout("tcp", address, 5*time.Second)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*net.TCPConn).File()
}

// reapUntil also collects every orphan, as a first process must.
func reapUntil(pid int) (status int, err error) {
	for {
		var how syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &how, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, err
		case ended == pid && how.Signaled():
			return 128 + int(how.Signal()), nil
		case ended == pid:
			return how.ExitStatus(), nil
		}
	}
}
