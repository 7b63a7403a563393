package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func runAsInit(args []string) error {
	status, err := sandbox.Init(args)
	if err != nil {
		return err
	}
	return exitStatus(status)
}

// refuseInSandbox keeps a command from reporting on, or seeming to change, a home that it cannot see.
func refuseInSandbox(h home.Home, command string) error {
	if os.Getenv(sandbox.InsideVariable) != string(h) || strings.HasPrefix(command, "session close") {
		return nil
	}
	return fault.Usage.Errorf("this is inside apx's sandbox, which hides apx's own files; only `apx session close` works here")
}

func permissionOf(r session.Record) string {
	switch {
	case r.Credential != "":
		return fmt.Sprintf("%s, in the sandbox, with the CLI's credential %s it", r.Permission, r.Credential)
	case r.Sandbox:
		return string(r.Permission) + ", in the sandbox"
	}
	return string(r.Permission)
}

func printSandbox(a *app, summary *sandbox.Summary) {
	if summary == nil {
		return
	}
	line := func(title string, entries []string) {
		if len(entries) == 0 {
			a.printf("sandbox %s: none", title)
		} else {
			a.printf("sandbox %s: %s", title, plain.Quote(entries...))
		}
	}
	line("writes", summary.Write)
	line("guards", summary.Guarded)
	line("reads", summary.Read)
	line("throws away", summary.Temporary)
	line("hosts", summary.Hosts)
	line("variables", summary.Variables)
}
