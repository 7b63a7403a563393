package sdk

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
)

// Transcriber is a Runtime that can read the CLI's own log of a session.
type Transcriber interface {
	// LocateTranscript returns the zero Location when the CLI no longer has the session.
	LocateTranscript(ctx context.Context, c Context, sessionID string) (Location, error)
	// ReadTranscript calls emit for each message and tool call in the file, oldest first.
	// It passes over what it does not understand.
	ReadTranscript(ctx context.Context, c Context, path string, emit func(Message)) error
}

// Location is where a transcript is: in a file, or printed by the CLI.
type Location struct {
	Path string
	// Args make Context.Binary print the transcript. apx runs it in Context.Dir, with stdout to a file.
	Args []string
	// SetEnv has the variables to set for that.
	SetEnv map[string]string
}

// Message is one entry of a transcript.
type Message struct {
	Role Role
	// Text is for RoleUser and RoleAssistant. For RoleToolResult it is the tool's output, of which apx keeps the first 2 KiB.
	Text string
	// Tool is for RoleTool and RoleToolResult, and Outcome for the second.
	Tool    ToolCall
	Outcome ToolOutcome
}

// Role is the source of a Message.
type Role string

const (
	// RoleUser marks a prompt.
	RoleUser Role = "user"
	// RoleAssistant marks the model's words.
	RoleAssistant Role = "assistant"
	// RoleTool marks the model's call of a tool.
	RoleTool Role = "tool"
	// RoleToolResult marks the end of such a call.
	RoleToolResult Role = "tool_result"
)

// FindFiles returns the paths under root that match a pattern of [path.Match], sorted by name.
// Unlike in [filepath.Glob], the root is never taken as a pattern.
func FindFiles(root, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(root), pattern) // a malformed pattern matches nothing
	for i, match := range matches {
		matches[i] = filepath.Join(root, match)
	}
	return matches
}
