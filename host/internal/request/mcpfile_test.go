package request

import "testing"

// FuzzMCPFile checks that a server that is accepted has either a command or an address.
func FuzzMCPFile(f *testing.F) {
	f.Add(`{"mcpServers": {"db": {"command": "db-mcp", "args": ["-p", 1], "env": {"A": "${A}"}}, /* off */ "old": {"disabled": true},}}`)
	f.Add(`{"mcpServers": {"docs": {"type": "sse", "url": "https://example.com/mcp", "headers": {"A": "b"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		servers, _ := parseMCP("mcp.json", text) // none, with an error
		for name, server := range servers {
			if name == "" || (server.Command == "") == (server.URL == "") {
				t.Errorf("%q is %+v", name, server)
			}
		}
	})
}
