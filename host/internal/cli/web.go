package cli

import (
	"context"
	"os"
	"runtime"

	"github.com/apx-runtimes/apx/host/internal/daemon"
	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/internal/probe"
)

type webCmd struct {
	NoOpen bool `help:"Only print the link."`
}

func (webCmd) Help() string {
	return "It starts the daemon if need be. The link works once, for five minutes." + example("apx web")
}

func (cmd *webCmd) Run(a *app) error {
	state, _, err := daemon.Start(context.Background(), a.home, a.daemonLogLevel())
	if err != nil {
		return err
	}
	link, err := daemon.SignInLink(context.Background(), a.home, state)
	if err != nil {
		return err
	}
	a.printf("%s", link)
	if !cmd.NoOpen && a.onTerminal && openInBrowser(link) {
		a.say("Opened in your browser.")
	} else {
		a.say("Open this link in a browser on this machine. It works once.")
	}
	return nil
}

func openInBrowser(link string) bool {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
		if os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" { // a browser in the terminal would spend the link
			return false
		}
	}
	path, err := probe.Find(opener, os.Getenv("PATH"))
	if err != nil {
		return false
	}
	_, err = executor.Start(executor.Command{Path: path, Args: []string{link}})
	return err == nil
}
