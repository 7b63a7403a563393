// Package run launches runs, supervises them, and recovers those whose supervisor has died.
package run

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	foregroundTimeout = 300 * time.Second
	backgroundTimeout = 3600 * time.Second
	maxDepth          = 8
)

// Request is a run as every surface asks for it. Empty fields take their defaults.
type Request struct {
	Project apc.Project
	Agent   string
	// Runtime is one runtime, or several with commas between, each the fallback of the one before.
	Runtime string
	Prompt  string
	// Dir is the working directory, an absolute path.
	Dir        string
	Permission sdk.Permission
	// Inherited is the level of the run that this one goes on from, which counts when Permission is empty.
	Inherited sdk.Permission
	// Ceiling is a level that the run must stay within.
	Ceiling    Ceiling
	Timeout    time.Duration
	Args       []string
	Background bool
	Worktree   bool
	// Parent is the path of the record to go on from; see Launcher.Continuing.
	Parent string
	// UUID gives the run its id, for a caller that must know that beforehand.
	UUID string
}

// order is a request with what its supervisor cannot find out for itself.
type order struct {
	Request
	Launcher Launcher
	Depth    int
	// Interactive asks for the CLI's own interface in place of a run.
	Interactive bool
}

// order checks what can be checked without a plugin.
func (l Launcher) order(request Request, interactive bool) (order, error) {
	o := order{Request: request, Launcher: l, Interactive: interactive}
	o.Prompt = wire.Text(o.Prompt)
	if runtimes := SplitRuntimes(o.Runtime); len(runtimes) == 0 {
		return o, fault.Usage.Errorf("no runtime is named; say which one to use")
	} else if len(runtimes) > 1 && len(o.Args) > 0 {
		return o, fault.Usage.Errorf("--runtime-arg would go to every runtime of the list; set args for each in %s", home.Abbreviate(l.Home.SettingsPath()))
	}
	if strings.TrimSpace(o.Prompt) == "" && !interactive {
		return o, fault.Usage.Errorf("the prompt is empty; say what the runtime should do")
	}
	if info, err := os.Stat(o.Dir); err != nil || !info.IsDir() {
		return o, fault.Usage.Errorf("%s is not a folder, so nothing can run there", o.Dir)
	}
	for _, text := range append([]string{o.Dir, string(l.Home)}, o.Args...) {
		if !utf8.ValidString(text) {
			return o, fault.Usage.Errorf("%q is not valid UTF-8, which plugins need; rename it", text)
		}
	}
	if o.Worktree {
		if err := worktree.Check(o.Dir); err != nil {
			return o, err
		}
	}
	outerDepth, _ := strconv.Atoi(os.Getenv(depthVariable))
	if o.Depth = outerDepth + 1; o.Depth > maxDepth {
		return o, fault.Usage.Errorf("this run would be inside %d others, and the limit is %d deep; an agent may be calling itself", outerDepth, maxDepth)
	}
	var outer home.Permission
	if outer.UnmarshalText([]byte(os.Getenv(permissionVariable))) == nil {
		o.Ceiling = o.Ceiling.Lowest(Ceiling{Level: outer.Level, Source: "the run that this one is inside"})
	}
	return o, nil
}

// Validate tells why a request could not start on each of its runtimes, as far as that shows without starting one.
func (l Launcher) Validate(ctx context.Context, request Request) error {
	o, err := l.order(request, false)
	if err != nil {
		return err
	}
	return o.checkRuntimes(ctx, SplitRuntimes(o.Runtime))
}

// checkRuntimes finds a mistyped name now, and not on the day that the runtimes before it fail.
func (o order) checkRuntimes(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	catalog, err := o.Launcher.Catalog(o.Project.Root)
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = catalog.Resolve(ctx, names[i])
	}
	return err
}

// split divides the order into its first attempt and the rest.
func (o order) split(ctx context.Context) (order, *chain, error) {
	names := SplitRuntimes(o.Runtime)
	o.Runtime = names[0]
	return o, &chain{spares: names[1:]}, o.checkRuntimes(ctx, names[1:])
}
