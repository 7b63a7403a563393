// Package run launches runs, supervises them, and recovers those whose supervisor has died.
package run

import (
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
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
	Runtime string
	Prompt  string
	// Dir is the working directory, an absolute path.
	Dir        string
	Permission sdk.Permission
	// Ceiling is a level that the run must stay within.
	Ceiling    Ceiling
	Timeout    time.Duration
	Args       []string
	Background bool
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
	if o.Runtime == "" {
		return o, fault.Usage.Errorf("no runtime is named; say which one to use")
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
