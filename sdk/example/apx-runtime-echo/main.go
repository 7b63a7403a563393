// Command apx-runtime-echo is a complete plugin around cat, which answers with what it was sent.
package main

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/sdk"
)

// version can be set when building: -ldflags "-X main.version=1.2.0".
var version = "1.0.0"

func main() { sdk.Serve(echo{}) }

type echo struct{}

func (echo) Describe() sdk.Description {
	return sdk.Description{
		ID:      "echo",
		Version: version,
		Binary:  "cat",
		// cat changes nothing, so that is the one level that it can promise.
		Permissions:       []sdk.Permission{sdk.ReadOnly},
		DefaultPermission: sdk.ReadOnly,
	}
}

func (echo) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	found := sdk.DetectVersion(ctx, c, "install coreutils")
	if found.Path != "" && !found.Found { // BSD cat has no --version
		return sdk.Detection{Found: true, Path: found.Path}, nil
	}
	return found, nil
}

func (echo) BuildArgs(ctx context.Context, _ sdk.Context, r sdk.Request) (sdk.Command, error) {
	hclog.FromContext(ctx).Debug("building the command", "prompt_bytes", len(r.Prompt))
	// On stdin a prompt can be any size, and cannot be mistaken for a flag.
	return sdk.Command{Args: slices.Concat([]string{"-u"}, r.ExtraArgs), Stdin: []byte(r.InlinePrompt())}, nil
}

func (echo) ParseResult(_ context.Context, _ sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	var reply strings.Builder
	err := sdk.ReadLines(o.StdoutFile, func(line sdk.Line) {
		if reply.Len() <= sdk.MaxReply {
			reply.Write(line.Text)
			reply.WriteByte('\n')
		}
	})
	result := sdk.Result{Reply: strings.TrimSuffix(reply.String(), "\n")}
	if o.ExitCode != 0 || result.Reply == "" {
		result.Failure = &sdk.Failure{Kind: sdk.KindRuntime}
	}
	return result, err
}

// Watch is optional. With it, apx shows each line as cat prints it.
func (echo) Watch(context.Context, sdk.Context) func(sdk.Line) []sdk.Event {
	return func(line sdk.Line) []sdk.Event {
		if line.Stderr {
			return []sdk.Event{{Type: sdk.EventNotice, Text: string(line.Text)}}
		}
		return []sdk.Event{{Type: sdk.EventText, Text: string(line.Text)}}
	}
}
