// Package program is apx-forge. apx has parsed the user's words, and passes a pulls.Call.
package program

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge/follow"
	"github.com/apx-runtimes/apx/host/internal/forge/publish"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/internal/version"
)

// Main returns the exit status, which is 0 whenever it has replied.
func Main(args []string) int {
	if len(args) == 1 && args[0] == "--version" {
		fmt.Println(version.Version)
		return 0
	}
	var call pulls.Call
	if len(args) != 1 || args[0] != pulls.Argument || json.NewDecoder(os.Stdin).Decode(&call) != nil {
		fmt.Fprintln(os.Stderr, "apx: apx starts this program when it needs it; see `apx pr --help`")
		return fault.ExitUsage
	}
	install.ActFor(call.APX)
	if call.IsUnheard {
		pulls.AwaitGate()
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed stderr must not stop a push halfway.
	say := func(text string) {
		if call.IsUnheard {
			text = time.Now().Format(time.DateTime) + " " + text
		}
		fmt.Fprintln(os.Stderr, plain.Text(text))
	}
	s := service.New(call.Home, call.Caller, hclog.Off, func(warning string) { say("apx: warning: " + warning) })
	reply, err := serve(ctx, call, &publish.Publisher{Service: s, Say: func(format string, args ...any) { say("• " + fmt.Sprintf(format, args...)) }})
	if err != nil {
		reply.Error = &fault.Error{Kind: fault.KindOf(err), Message: s.Redactor()(err.Error())}
	}
	if !call.IsUnheard {
		return fault.ExitStatus(json.NewEncoder(os.Stdout).Encode(reply))
	}
	for _, pull := range reply.Pulls {
		say(pull.URL + " " + pull.Describe())
	}
	if reply.Error != nil {
		say("apx: " + reply.Error.Message)
	}
	return fault.ExitStatus(err)
}

func serve(ctx context.Context, call pulls.Call, p *publish.Publisher) (reply pulls.Reply, err error) {
	switch {
	case call.Release != version.Version:
		err = fault.Usage.Errorf("apx is %s, but apx-forge is %s; install both from one release, and restart a daemon", call.Release, version.Version)
	case call.Prepare != nil:
		reply.Prepared, err = p.Prepare(ctx, *call.Prepare)
	case call.Open != nil:
		p.Choice = call.Open.CheckChoice
		reply.Pulls, err = p.Open(ctx, *call.Open)
	case call.Follow != nil:
		p.Choice = call.Follow.CheckChoice
		var r *pulls.Record
		if r, err = follow.Follow(ctx, p, *call.Follow); err == nil {
			reply.Pulls = []pulls.Summary{r.Summary}
		}
	default:
		err = p.Refresh(ctx, call.Refresh)
	}
	return reply, err
}
