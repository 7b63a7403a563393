package sdktest

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Fuzz gives a plugin any bytes as output and as a transcript, starting from its testdata.
func Fuzz(f *testing.F, p sdk.Runtime) {
	for _, path := range sdk.FindFiles("testdata", "*.*") {
		if seed, err := os.ReadFile(path); err == nil {
			for chunk := range slices.Chunk(seed, 4096) { // the fuzzer is slow on long inputs
				f.Add(chunk)
			}
		}
	}
	scratch := f.TempDir()
	path := filepath.Join(scratch, "output")
	c := sdk.Context{Env: map[string]string{"HOME": scratch}, Dir: scratch, RunDir: scratch, SessionDir: scratch}
	f.Fuzz(func(t *testing.T, output []byte) {
		Must(t, os.WriteFile(path, output, 0o600))
		if watcher, ok := p.(sdk.Watcher); ok {
			watch := watcher.Watch(t.Context(), c)
			for line := range bytes.SplitSeq(output, []byte("\n")) {
				watch(sdk.Line{Text: line})
				watch(sdk.Line{Text: line, Stderr: true})
			}
		}
		result, err := p.ParseResult(t.Context(), c, sdk.Outcome{End: sdk.EndExit, StdoutFile: path, StderrFile: path})
		Must(t, err)
		CheckFailureKind(t, result)
		if result.TranscriptPath != "" && !paths.Inside(scratch, result.TranscriptPath) {
			t.Errorf("the output chose the transcript %s", result.TranscriptPath)
		}
		transcriber, ok := p.(sdk.Transcriber)
		if !ok {
			return
		}
		Must(t, transcriber.ReadTranscript(t.Context(), c, path, func(m sdk.Message) {
			if m.Role != sdk.RoleUser && m.Role != sdk.RoleAssistant && m.Role != sdk.RoleTool && m.Role != sdk.RoleToolResult {
				t.Errorf("a message has the role %q", m.Role)
			}
		}))
	})
}

// CheckFailureKind checks that a result's failure, if it has one, is of a kind that apx knows.
func CheckFailureKind(t *testing.T, result sdk.Result) {
	t.Helper()
	if result.Failure != nil && !slices.Contains(pluginclient.FailureKinds, result.Failure.Kind) {
		t.Errorf("the failure has the kind %q", result.Failure.Kind)
	}
}
