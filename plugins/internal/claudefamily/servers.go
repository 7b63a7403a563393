package claudefamily

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const serverNamesFile = "mcp-server-names"

// Servers follows the MCP servers that a run was given. The CLIs go on without one that does not connect.
type Servers struct{ required, missing []string }

// NoteServers records the servers' names for [NotedServers].
func NoteServers(command *sdk.Command, servers []sdk.MCPServer) {
	var names []string
	for _, server := range servers {
		names = append(names, server.Name)
	}
	runoption.AddFile(command, serverNamesFile, []byte(strings.Join(names, "\n")))
}

// NotedServers returns the servers of a run.
func NotedServers(c sdk.Context) Servers {
	names, _ := settings.Read(filepath.Join(c.RunDir, serverNamesFile)) // Most runs have none.
	if len(names) == 0 {
		return Servers{}
	}
	return Servers{required: strings.Split(string(names), "\n")}
}

// Check reads the first event, and has apx stop the CLI if a server has failed.
func (s *Servers) Check(e Event) []sdk.Event {
	for _, server := range e.Servers {
		failed := slices.Contains([]string{"failed", "needs-auth", "disconnected"}, server.Status)
		if failed && slices.Contains(s.required, server.Name) && !slices.Contains(s.missing, server.Name) {
			s.missing = append(s.missing, server.Name)
		}
	}
	if len(s.missing) == 0 {
		return nil
	}
	return report.Done()
}

// Judge fails a run that has lacked a server, whatever the CLI has said since.
func (s *Servers) Judge(result *sdk.Result) {
	if len(s.missing) > 0 {
		result.Failure = runoption.ServerFailure(s.missing)
	}
}
