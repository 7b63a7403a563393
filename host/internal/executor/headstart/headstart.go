// Package headstart starts the supervisor of an `apx run` while this process is still initializing its packages.
// Each of the two spends about 5 ms on that, most of it for gRPC, and so they do it side by side.
//
// Go initializes a package once its imports are, in the order of their paths. This one must import only os and what os imports,
// or it would come after gRPC.
package headstart

import (
	"os"
	"slices"
	"sync/atomic"
	"syscall"
)

// SupervisorCommand is the argument that makes apx a supervisor.
const SupervisorCommand = "__supervise"

// Supervisor is a process that waits for its order. It ends, having done nothing, if Orders is closed without one.
type Supervisor struct {
	Process *os.Process
	// Env is its environment, which is this process's own.
	Env []string
	// Orders is its stdin, and Reports its descriptor 3.
	Orders, Reports *os.File
}

var waiting atomic.Pointer[Supervisor]

// Take returns the supervisor to the first caller, who must close both pipes and wait for the process. Otherwise it returns nil.
func Take() *Supervisor { return waiting.Swap(nil) }

func init() {
	if !isWorthIt(os.Args) {
		return
	}
	supervisor, err := start()
	if err != nil { // the launcher tries again, and reports it
		return
	}
	waiting.Store(supervisor)
}

// isWorthIt only guesses, since the flags have not been parsed. A wrong guess costs a little time.
func isWorthIt(args []string) bool {
	return len(args) > 1 && args[1] == "run" && !slices.ContainsFunc(args, rulesItOut)
}

func rulesItOut(arg string) bool {
	if end := slices.Index([]byte(arg), '='); end >= 0 {
		arg = arg[:end]
	}
	switch arg {
	case "-h", "--help", "--dry-run":
		return true
	case "--pool": // the supervisor would sit idle until the worker is done
		return true
	case "-b", "--background": // which need another environment
		return true
	}
	return false
}

func start() (*Supervisor, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	name, err := ownName()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	stdin, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	reports, reporting, err := os.Pipe()
	if err != nil {
		orders.Close()
		return nil, err
	}
	defer reporting.Close()
	env := os.Environ()
	attributes := os.ProcAttr{Dir: "/", Env: env, Files: []*os.File{stdin, null, null, reporting}, Sys: &syscall.SysProcAttr{Setsid: true}}
	process, err := os.StartProcess(path, []string{name, SupervisorCommand}, &attributes)
	if err != nil {
		orders.Close()
		reports.Close()
		return nil, err
	}
	return &Supervisor{Process: process, Env: env, Orders: orders, Reports: reports}, nil
}

// ownName is the name that this process was started by, made to work from any folder. A supervisor follows it to apx after an upgrade.
func ownName() (string, error) {
	name := os.Args[0]
	if name == "" || name[0] == '/' || !slices.Contains([]byte(name), '/') {
		return name, nil
	}
	folder, err := os.Getwd()
	return folder + "/" + name, err
}
