package sdktest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

// UUID is the fresh id in a Request.
const UUID = "11111111-2222-4333-8444-555555555555"

// Context returns a context with an empty home, and a project in it.
func Context(t *testing.T) sdk.Context {
	t.Helper()
	home := t.TempDir()
	c := sdk.Context{Env: map[string]string{"HOME": home}, Dir: filepath.Join(home, "project"), RunDir: t.TempDir(), SessionDir: t.TempDir()}
	Must(t, os.Mkdir(c.Dir, 0o700))
	return c
}

// Request returns a request for a new session.
func Request(level sdk.Permission) sdk.Request {
	return sdk.Request{
		Mode: sdk.ModeNew, Permission: level, UUID: UUID, Inbox: "/inbox",
		SystemPrompt: "Be brief.", SystemPromptFile: "/system.md", Prompt: "--help me",
	}
}

// Resume returns a request to go on with the session [UUID].
func Resume(mode sdk.Mode) sdk.Request {
	r := Request(sdk.Edit)
	r.Mode, r.SessionID, r.UUID = mode, UUID, "99999999-2222-4333-8444-555555555555"
	return r
}

// Build calls BuildArgs, and checks that the arguments hold each of the phrases.
func Build(t *testing.T, p sdk.Runtime, c sdk.Context, r sdk.Request, phrases ...string) sdk.Command {
	t.Helper()
	command, err := p.BuildArgs(t.Context(), c, r)
	Must(t, err)
	line := strings.Join(command.Args, " ")
	for _, phrase := range phrases {
		if !strings.Contains(" "+line+" ", " "+phrase+" ") {
			t.Errorf("%q is not in: %s", phrase, line)
		}
	}
	return command
}

// CheckRefused checks that BuildArgs fails with an error that holds the phrase.
func CheckRefused(t *testing.T, p sdk.Runtime, c sdk.Context, r sdk.Request, phrase string) {
	t.Helper()
	if _, err := p.BuildArgs(t.Context(), c, r); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got error %v, want one with %q", err, phrase)
	}
}

// Transcript locates a session's file, and returns it as lines such as "user: hello".
func Transcript(t *testing.T, p sdk.Transcriber, c sdk.Context, sessionID string) string {
	t.Helper()
	location, err := p.LocateTranscript(t.Context(), c, sessionID)
	Must(t, err)
	return TranscriptFile(t, p, location.Path)
}

// TranscriptFile is Transcript for a file.
func TranscriptFile(t *testing.T, p sdk.Transcriber, path string) string {
	t.Helper()
	var lines []string
	Must(t, p.ReadTranscript(t.Context(), sdk.Context{}, path, func(m sdk.Message) {
		lines = append(lines, fmt.Sprintf("%s: %s%s", m.Role, m.Text, m.Tool))
	}))
	return strings.Join(lines, "\n")
}

// WriteFile makes a file and its folders, and returns its path.
func WriteFile(t *testing.T, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// ReadTestdata returns a file of the testdata folder, or "" if there is none.
func ReadTestdata(name string) string {
	data, _ := os.ReadFile(filepath.Join("testdata", name))
	return string(data)
}

// Equal checks that a value is the wanted one.
func Equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
