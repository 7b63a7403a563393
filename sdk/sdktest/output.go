package sdktest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

// Output is what a CLI printed, and how it ended.
type Output struct {
	Stdout, Stderr string
	Exit           int
	// End is sdk.EndExit if empty.
	End sdk.End
}

// ReadCapture reads NAME.stdout, NAME.stderr and NAME.exit from the testdata folder.
func ReadCapture(t *testing.T, name string) Output {
	t.Helper()
	exit, err := strconv.Atoi(strings.TrimSpace(ReadTestdata(name + ".exit")))
	Must(t, err)
	return Output{Stdout: ReadTestdata(name + ".stdout"), Stderr: ReadTestdata(name + ".stderr"), Exit: exit}
}

// Until is the output of a run that was stopped just before the first line that holds the marker.
func (o Output) Until(marker string, end sdk.End) Output {
	before, _, _ := strings.Cut(o.Stdout, marker)
	return Output{Stdout: before[:strings.LastIndexByte(before, '\n')+1], Exit: -1, End: end}
}

func (o Output) outcome(t *testing.T) sdk.Outcome {
	folder := t.TempDir()
	return sdk.Outcome{
		ExitCode: o.Exit, End: cmp.Or(o.End, sdk.EndExit),
		StdoutFile: WriteFile(t, folder, "stdout", o.Stdout), StderrFile: WriteFile(t, folder, "stderr", o.Stderr),
	}
}

// Parse calls ParseResult on some output, and returns the result.
func Parse(t *testing.T, p sdk.Runtime, c sdk.Context, o Output) sdk.Result {
	t.Helper()
	result, err := p.ParseResult(t.Context(), c, o.outcome(t))
	Must(t, err)
	return result
}

// Events returns the types of a run's events, as in "session tool retry:auth done".
func Events(t *testing.T, p sdk.Watcher, c sdk.Context, o Output) string {
	t.Helper()
	var names []string
	watch := p.Watch(t.Context(), c)
	Must(t, o.outcome(t).Lines(func(line sdk.Line) {
		for _, e := range watch(line) {
			names = append(names, strings.TrimSuffix(string(e.Type)+":"+string(e.Kind), ":"))
		}
	}))
	return strings.Join(names, " ")
}

// Usage spells a result's numbers as "input/output/cost", with "?" for an unknown one.
func Usage(r sdk.Result) string {
	return spell("%d", r.InputTokens) + "/" + spell("%d", r.OutputTokens) + "/" + spell("%.4g", r.CostUSD)
}

func spell[T any](format string, value *T) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprintf(format, *value)
}

// Want is the meaning of a capture. A Kind is a failure whose message holds Message; Usage is checked if given.
type Want struct {
	Reply, Usage, Denied, Events, Message string
	Kind                                  sdk.FailureKind
}

// CheckOutput compares a plugin's reading of some output with what it means.
func CheckOutput(t *testing.T, p sdk.Runtime, c sdk.Context, o Output, want Want) {
	t.Helper()
	result := Parse(t, p, c, o)
	got := Want{Reply: result.Reply, Denied: strings.Join(result.Denied, "; ")}
	if watcher, ok := p.(sdk.Watcher); ok {
		got.Events = Events(t, watcher, c, o)
	}
	if want.Usage != "" {
		got.Usage = Usage(result)
	}
	if f := result.Failure; f != nil {
		got.Kind, got.Message = f.Kind, f.Message
		if strings.Contains(f.Message, want.Message) {
			got.Message = want.Message
		}
		if f.Kind == sdk.KindAuth && f.Hint == "" {
			t.Error("an auth failure does not say how to log in")
		}
	} else if result.SessionID == "" && p.Describe().FollowUp {
		t.Error("a finished run has no session id")
	}
	if got != want {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

// CheckCaptures calls [CheckOutput] for each capture that [ReadCapture] finds by these names. It also checks that the output alone tells
// whether a run finished, so it is for a CLI that prints JSON lines and ends with a verdict.
func CheckCaptures(t *testing.T, p sdk.Runtime, wants map[string]Want) {
	t.Helper()
	for name, want := range wants {
		t.Run(name, func(t *testing.T) {
			c, o := Context(t), ReadCapture(t, name)
			CheckOutput(t, p, c, o, want)

			o.Exit, o.End = -1, sdk.EndLost
			o.Stdout = "\xff\xfe not JSON\n{\"type\":\"from a later release\",\"message\":7}\n" + o.Stdout
			if failure := Parse(t, p, c, o).Failure; (failure != nil) != (want.Kind != "") {
				t.Errorf("when nobody saw it end, the failure is %+v", failure)
			}
			o.Stdout = o.Stdout[:len(o.Stdout)-10]
			if Parse(t, p, c, o).Failure == nil {
				t.Error("output that was cut short is no failure")
			}
		})
	}
	if Parse(t, p, Context(t), Output{}).Failure == nil {
		t.Error("no output at all is no failure")
	}
}

// CheckUnstoredSession checks that a run which is killed after a capture's first line reports no session.
// It is for a CLI that names a session there before it has stored it.
func CheckUnstoredSession(t *testing.T, p sdk.Runtime, capture string) {
	t.Helper()
	o := ReadCapture(t, capture)
	firstLine, _, _ := strings.Cut(o.Stdout, "\n")
	killed := Output{Stdout: firstLine + "\n", Exit: -1, End: sdk.EndLost}
	c := Context(t)
	watcher, watches := p.(sdk.Watcher)
	if id := Parse(t, p, c, killed).SessionID; id != "" || watches && strings.Contains(Events(t, watcher, c, killed), "session") {
		t.Errorf("it reports a session that cannot be resumed: %q", id)
	}
}
