// Package sandbox confines a program with bubblewrap, and knows nothing of runs.
//
// The program gets namespaces of its own, a view of the files that has only what a Box names, and no network but a
// proxy in the process that starts it. The first process inside is apx again: see Init.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Box says what a program may reach. Paths are absolute, and one that is missing is left out.
type Box struct {
	// Dir is the working folder. In a stand-in it can be written, unless ReadOnly is set.
	Dir      string
	ReadOnly bool
	// Project has the folders that Dir belongs to. A run may have written there, so no link that leads out of them is followed.
	Project []string
	// Home is replaced by an empty folder, whose contents are thrown away. Secret is apx's own, and cannot be written.
	Home, Secret string
	// SearchPath is the PATH whose toolchains can be read, and Programs are others that must work.
	SearchPath string
	Programs   []string

	// AllowRead and AllowWrite are the user's, and only add to the rest.
	AllowRead, AllowWrite []string
	// Read cannot be written, even in a folder that can.
	Read, Copy []string
	// Files are thrown away too, and have this text.
	Files  map[string]string
	Logins []Login
	// State is apx's own, and is written for the program's use. Its folders are made. Private has such folders in place of others.
	State   []string
	Private map[string]string
	// Scratch has folders that are replaced as Home is. Seeds are files that are made, with this text, if they are missing.
	Scratch []string
	Seeds   map[string]string
	// Cache is a folder for build caches, which is made. It may be empty.
	Cache string
	// StandIn, if set, takes all that is written in the project. Without one, the working folder cannot be written.
	StandIn *StandIn

	// Keys are taken out of Read, Copy, Files and Logins, and of the files in Masked that can be seen anyway.
	Keys   Keys
	Masked []string

	Hosts []Host
	// Outside is the user's environment, which may name a proxy to go through.
	Outside map[string]string
}

// isolation is the same for every sandbox. Root keeps one capability, without which no sandbox of a CLI's own could start inside.
func isolation() []string {
	args := []string{"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"}
	if os.Geteuid() == 0 {
		args = append(args, "--cap-add", "CAP_SETFCAP")
	}
	return args
}

// bubblewrap passes over a bwrap that a run could have put on PATH.
func (b Box) bubblewrap() (string, error) {
	if runtime.GOOS != "linux" {
		return "", fault.Usage.Errorf("the sandbox needs Linux and bubblewrap, so nothing was run; use a Linux machine or virtual machine")
	}
	untrusted := b.untrusted()
	for _, folder := range probe.Folders(os.Getenv("PATH")) {
		path, err := probe.Find("bwrap", folder)
		if err != nil {
			continue
		}
		found, err := resolve(path, untrusted)
		if err == nil && !insideAny(found.path, untrusted) {
			return path, nil
		}
	}
	return "", fault.Usage.Errorf("the sandbox needs bubblewrap, and bwrap is not on PATH, so nothing was run; install it, as with `apt install bubblewrap`")
}

// Try makes an empty sandbox, and returns why this machine has none, if it has none.
func (b Box) Try(ctx context.Context) error {
	path, err := b.bubblewrap()
	if err != nil {
		return err
	}
	// It is tried once for each boot and each bubblewrap. If it fails later after all, the run fails with its words.
	boot, _ := files.Read("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/user")
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	works, cache := fmt.Sprint(string(boot), namespace, os.Geteuid(), path, info.ModTime().UnixNano()), filepath.Join(b.Secret, "cache", "bubblewrap")
	if known, _ := files.Read(cache); b.Secret != "" && string(known) == works {
		return nil
	}
	var stderr strings.Builder
	args := slices.Concat(isolation(), []string{"--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"})
	err = executor.Run(ctx, executor.Command{Path: path, Args: args, Dir: "/", Env: []string{}, Stderr: &stderr})
	if _, failed := errors.AsType[executor.Exit](err); failed {
		return fault.Usage.Errorf("this machine does not let bubblewrap make a sandbox (%s), so nothing was run; allow it user namespaces: "+
			"on Ubuntu with the AppArmor profile for bwrap in docs/sandbox.md, elsewhere with the sysctl user.max_user_namespaces, and in a container by its security options",
			plain.Line(stderr.String(), 300))
	}
	if err != nil {
		return fmt.Errorf("bubblewrap cannot be tried: %w", err)
	}
	if b.Secret != "" && os.MkdirAll(filepath.Dir(cache), files.PrivateDir) == nil {
		_ = files.Swap(cache, []byte(works)) // It only saves time.
	}
	return nil
}
