// Command apx-runtime-script is the plugin of the host's tests. Its CLI is sh and its prompt is the script,
// so a test can make the runtime do anything. With extra arguments, sh gets those, and the prompt on stdin.
//
// Lines of stdout are the reply, but for these:
//
//	@session ID      @tool NAME DETAIL     @retry KIND TEXT     @done     @end (finished, with no event)
//	@denied TEXT     @fail KIND TEXT       @totals IN OUT COST (running totals)     @skip ANYTHING
//	@resets SECONDS (since 1970; after @fail)          @model NAME
//	@result EXIT OUTPUT (of the last tool)     @turn     @cost USD (so far)     @usage MODEL IN CACHED OUT (of one request)
//
// $SCRIPT_OPTIONS has the run options as JSON. With MCP servers, so has servers.json in the folder of $SCRIPT_NOTE.
//
// SCRIPT_NEEDS is what it needs in the sandbox, as JSON, and $SCRIPT_SANDBOXED tells whether the plugin was told of one.
//
// SCRIPT_FAULT=crash:CALL or hang:CALL breaks the plugin, and only once if SCRIPT_FAULT_ONCE names a file to mark that in.
// In the plugin's own environment, which a wrapper script can set, SCRIPT_ID replaces the id in its file's name,
// SCRIPT_VERSION sets its version, SCRIPT_LEVELS its levels, SCRIPT_COST=tokens has it know no prices,
// and SCRIPT_FLAW (flag, slash, permission, options, needs, keys, random or panic) breaks the contract.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func main() { sdk.Serve(script{}) }

type script struct{}

func (script) Describe() sdk.Description {
	id := cmp.Or(os.Getenv("SCRIPT_ID"), strings.TrimPrefix(filepath.Base(os.Args[0]), "apx-runtime-"))
	var levels []sdk.Permission
	for level := range strings.FieldsSeq(cmp.Or(os.Getenv("SCRIPT_LEVELS"), "read-only edit full")) {
		levels = append(levels, sdk.Permission(level))
	}
	cost := sdk.OptionMaxCost
	if os.Getenv("SCRIPT_COST") == "tokens" {
		cost = sdk.OptionUsage
	}
	return sdk.Description{
		ID: id, Aliases: []string{id + "-alias"}, Version: cmp.Or(os.Getenv("SCRIPT_VERSION"), "1.0.0"), Binary: "sh", FollowUp: true, Interactive: true,
		ReadDirs: true, Keys: true, LiteralPrompt: os.Getenv("SCRIPT_FLAW") != "slash",
		Options: []sdk.Option{
			sdk.OptionModel, sdk.OptionSchema, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionMaxTurns, cost, sdk.OptionRawPrompt,
			sdk.OptionAsk,
		},
		Permissions: levels, DefaultPermission: sdk.Edit,
	}
}

func misbehave(c sdk.Context, call string) {
	how, when, _ := strings.Cut(c.Env["SCRIPT_FAULT"], ":")
	if when != call || c.Env["SCRIPT_FAULT_ONCE"] != "" && os.Mkdir(c.Env["SCRIPT_FAULT_ONCE"], 0o700) != nil {
		return
	}
	if how == "crash" {
		os.Exit(3)
	}
	select {}
}

func (script) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	misbehave(c, "Detect")
	return sdk.DetectVersion(ctx, c, "get a shell"), nil
}

func (script) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	misbehave(c, "BuildArgs")
	if r.Prompt == "refuse" {
		return sdk.Command{}, errors.New("this prompt is refused; send another")
	}
	command := sdk.Command{Args: []string{r.PromptFile}, UnsetEnv: []string{"SCRIPT_UNSET"}, Files: map[string][]byte{"note": []byte("from the plugin\n")}}
	command.Model = c.Env["SCRIPT_DEFAULT_MODEL"]
	command.TwoWay = r.Options.Ask || c.Env["SCRIPT_TWO_WAY"] != ""
	command.SetEnv = map[string]string{
		"SCRIPT_MODE": string(r.Mode), "SCRIPT_PERMISSION": string(r.Permission), "SCRIPT_SYSTEM": r.SystemPromptFile,
		"SCRIPT_SESSION": cmp.Or(r.SessionID, r.UUID), "SCRIPT_TRANSCRIPT": transcriptPath(c), "SCRIPT_NOTE": filepath.Join(c.RunDir, "note"),
		"SCRIPT_READ_DIRS": strings.Join(r.ReadDirs, " "), "SCRIPT_CHECKOUT": c.CheckoutDir, "SCRIPT_SANDBOXED": strconv.FormatBool(c.Sandboxed),
	}
	options, err := json.Marshal(struct {
		sdk.Options
		Schema string
		Usage  bool `json:",omitempty"`
	}{r.Options, string(r.Options.Schema), r.Options.Usage})
	if err != nil {
		return sdk.Command{}, err
	}
	command.SetEnv["SCRIPT_OPTIONS"] = string(options)
	if len(r.Options.MCPServers) > 0 {
		command.Files["servers.json"] = options
	}
	switch os.Getenv("SCRIPT_FLAW") {
	case "options":
		delete(command.SetEnv, "SCRIPT_OPTIONS")
	case "slash":
		command.SetEnv["SCRIPT_OPTIONS"] = strings.ReplaceAll(string(options), `"RawPrompt":true`, `"RawPrompt":false`)
	case "flag":
		command.Args = []string{r.Prompt}
	case "permission":
		delete(command.SetEnv, "SCRIPT_PERMISSION")
	}
	if r.Mode == sdk.ModeInteractive {
		command.Args = []string{"-c", c.Env["SCRIPT_INTERACTIVE"]}
	} else if len(r.ExtraArgs) > 0 {
		command.Args, command.Stdin = r.ExtraArgs, []byte(r.InlinePrompt())
	}
	return command, nil
}

// Redirect is for a binary other than sh: one that reads the prompt's file as text, and asks the model at $SCRIPT_MODEL.
func (script) Redirect(_ context.Context, _ sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) { //nolint:unparam // the interface has it
	return sdk.Redirection{Env: map[string]string{"SCRIPT_MODEL": m.URL, "SCRIPT_KEY": scripted.Key}, Writes: []sdk.Answer{{Text: "write " + m.File + " " + m.Text}}}, nil
}

func (script) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	needs := sdk.Needs{Variables: []string{"SCRIPT_*"}}
	if model := c.Env["SCRIPT_MODEL"]; model != "" {
		needs.Hosts = []string{model}
		if os.Getenv("SCRIPT_FLAW") != "keys" {
			needs.Keys = []sdk.Key{{Value: c.Env["SCRIPT_KEY"], URL: model}}
		}
	}
	if os.Getenv("SCRIPT_FLAW") == "needs" {
		needs.Read = []string{c.Env["HOME"]}
	}
	err := json.Unmarshal([]byte(cmp.Or(c.Env["SCRIPT_NEEDS"], os.Getenv("SCRIPT_NEEDS"), "{}")), &needs)
	return needs, err
}

func directive(line sdk.Line) (verb, first, rest string) {
	if line.Stderr || !bytes.HasPrefix(line.Text, []byte("@")) {
		return "", "", ""
	}
	verb, rest, _ = strings.Cut(string(line.Text[:min(len(line.Text), 1000)]), " ")
	first, rest, _ = strings.Cut(rest, " ")
	return verb, first, rest
}

func (script) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	var lastCall sdk.ToolCall
	var usage report.Tally
	return func(line sdk.Line) []sdk.Event {
		switch verb, first, rest := directive(line); verb {
		case "@session":
			return []sdk.Event{{Type: sdk.EventSession, SessionID: first}}
		case "@tool":
			lastCall = toolCall(first, rest)
			return []sdk.Event{{Type: sdk.EventTool, Tool: lastCall}}
		case "@result":
			exit, _ := strconv.Atoi(first)
			return []sdk.Event{{Type: sdk.EventToolResult, Tool: lastCall, Text: rest, Outcome: sdk.ToolOutcome{Failed: exit != 0, ExitCode: exit}}}
		case "@turn":
			return []sdk.Event{{Type: sdk.EventTurn}}
		case "@cost":
			cost, _ := strconv.ParseFloat(first, 64)
			return []sdk.Event{{Type: sdk.EventCost, CostUSD: cost}}
		case "@usage":
			usage.Add(parseUsage(first, rest))
			return usage.Event()
		case "@retry":
			return []sdk.Event{{Type: sdk.EventRetry, Kind: sdk.FailureKind(first), Text: rest}}
		case "@done":
			misbehave(c, "Events")
			return []sdk.Event{{Type: sdk.EventDone}}
		case "":
			return []sdk.Event{{Type: sdk.EventText, Text: string(line.Text[:min(len(line.Text), 1000)])}}
		}
		return nil
	}
}

func toolCall(name, detail string) sdk.ToolCall {
	if name == "edit" {
		return sdk.ToolCall{Name: name, Detail: detail, File: detail}
	}
	return sdk.ToolCall{Name: name, Detail: detail}
}

func (script) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	misbehave(c, "ParseResult")
	var result sdk.Result
	var reply strings.Builder
	var usage report.Tally
	finished := o.End == sdk.EndExit
	err := sdk.ReadLines(o.StdoutFile, func(line sdk.Line) {
		switch verb, first, rest := directive(line); verb {
		case "@session":
			result.SessionID = first
		case "@model":
			result.Model = first
		case "@denied":
			result.Denied = append(result.Denied, first+" "+rest)
		case "@fail":
			result.Failure = &sdk.Failure{Kind: sdk.FailureKind(first), Message: rest}
		case "@resets":
			seconds, _ := strconv.ParseInt(first, 10, 64)
			result.Failure.ResetsAt = time.Unix(seconds, 0)
		case "@totals":
			now, before := parseTotals(first+" "+rest), parseTotals(string(c.State))
			result.InputTokens, result.OutputTokens, result.CostUSD = new(now.in-before.in), new(now.out-before.out), new(now.cost-before.cost)
			result.State = []byte(first + " " + rest)
		case "@usage":
			usage.Add(parseUsage(first, rest))
			report.SetUsage(&result, usage)
		case "@ask":
			if !slices.Contains(o.Allowed, first) {
				result.Denied = append(result.Denied, "question "+first)
			}
		case "@done", "@end":
			finished = true
		case "":
			if reply.Len() <= sdk.MaxReply {
				reply.Write(line.Text)
				reply.WriteByte('\n')
			}
		}
	})
	if reply.Len() == 0 && os.Getenv("SCRIPT_FLAW") == "panic" {
		panic("no first line")
	}
	result.Reply = strings.TrimSuffix(reply.String(), "\n")
	if _, err := os.Stat(transcriptPath(c)); err == nil && c.Env["SCRIPT_EXPORT"] == "" {
		result.TranscriptPath = transcriptPath(c)
	}
	if !finished && result.Failure == nil {
		result.Failure = &sdk.Failure{Kind: sdk.KindRuntime}
	}
	return result, err
}

func parseUsage(model, counts string) sdk.Usage {
	usage := sdk.Usage{Model: model}
	_, _ = fmt.Sscan(counts, &usage.InputTokens, &usage.CachedTokens, &usage.OutputTokens)
	return usage
}

type totals struct {
	in, out int64
	cost    float64
}

func parseTotals(text string) (t totals) {
	_, _ = fmt.Sscan(text, &t.in, &t.out, &t.cost)
	return t
}

// transcriptPath is a file that a script may write, with lines of "@user TEXT", "@tool NAME DETAIL" or the model's words.
func transcriptPath(c sdk.Context) string { return filepath.Join(c.SessionDir, "transcript") }

func (script) LocateTranscript(_ context.Context, c sdk.Context, _ string) (sdk.Location, error) { //nolint:unparam // the interface has it
	if export := c.Env["SCRIPT_EXPORT"]; export != "" {
		return sdk.Location{Args: []string{"-c", export}}, nil
	}
	if _, err := os.Stat(transcriptPath(c)); err == nil {
		return sdk.Location{Path: transcriptPath(c)}, nil
	}
	return sdk.Location{}, nil
}

func (script) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	return sdk.ReadLines(path, func(line sdk.Line) {
		switch verb, first, rest := directive(line); verb {
		case "@user":
			emit(sdk.Message{Role: sdk.RoleUser, Text: strings.TrimSpace(first + " " + rest)})
		case "@tool":
			emit(sdk.Message{Role: sdk.RoleTool, Tool: toolCall(first, rest)})
		default:
			emit(sdk.Message{Role: sdk.RoleAssistant, Text: string(line.Text)})
		}
	})
}
