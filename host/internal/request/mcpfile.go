package request

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
)

const maxMCPFile = 256 << 10

// mcpKeys are those that apx acts on, and those of other clients that change nothing about what a server is.
var mcpKeys = []string{
	"type", "command", "args", "env", "url", "httpurl", "headers", "disabled",
	"description", "timeout", "trust", "autoapprove", "alwaysallow",
}

type mcpEntry struct {
	Type, Command, URL, HTTPURL string
	Args                        []Text
	Env, Headers                map[string]Text
	Disabled                    bool
}

// parseMCP reads servers in the mcpServers shape. name is for messages.
func parseMCP(name, text string) (map[string]run.MCPServer, error) {
	if len(text) > maxMCPFile {
		return nil, fault.Usage.Errorf("%s is over the limit of 256 KiB; keep only mcpServers in it", name)
	}
	if standard, err := hujson.Standardize([]byte(text)); err == nil { // else DecodeJSON says what is wrong
		text = string(standard)
	}
	var file struct{ MCPServers map[string]mcpEntry }
	if err := files.DecodeJSON(name, text, &file); err != nil {
		return nil, err
	}
	var keys struct{ MCPServers map[string]files.Object }
	if err := files.DecodeJSON(name, text, &keys); err != nil {
		return nil, err
	}
	if file.MCPServers == nil {
		return nil, fault.Usage.Errorf(`%s has no "mcpServers"; write {"mcpServers": {"NAME": {"command": "…", "args": […]}}}`, name)
	}
	servers := map[string]run.MCPServer{}
	for _, id := range slices.Sorted(maps.Keys(file.MCPServers)) {
		entry := file.MCPServers[id]
		if entry.Disabled {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(keys.MCPServers[id])) {
			if !slices.Contains(mcpKeys, strings.ToLower(key)) {
				return nil, fault.Usage.Errorf("%s: the server %q has %q, which apx cannot give every runtime; take it out", name, id, key)
			}
		}
		usable := freeName(id, file.MCPServers, servers)
		servers[usable] = entry.server()
		if err := servers[usable].Check(usable); err != nil {
			return nil, fault.Usage.Errorf("%s: the server %q cannot be used: %w", name, id, err)
		}
	}
	return servers, nil
}

// freeName returns the name that the CLIs get for a server. One that has to change gets a number if it would be another's.
func freeName(id string, typed map[string]mcpEntry, given map[string]run.MCPServer) string {
	name := run.ServerName(id)
	for number := 2; name != id; number++ {
		_, isTyped := typed[name]
		if _, isGiven := given[name]; !isTyped && !isGiven {
			break
		}
		name = fmt.Sprintf("%.56s_%d", run.ServerName(id), number)
	}
	return name
}

func (e mcpEntry) server() run.MCPServer {
	server := run.MCPServer{Type: strings.ToLower(e.Type), Command: home.Expand(e.Command), URL: cmp.Or(e.HTTPURL, e.URL), Env: texts(e.Env), Headers: texts(e.Headers)}
	for _, arg := range e.Args {
		server.Args = append(server.Args, string(arg))
	}
	return server
}

func texts(values map[string]Text) map[string]string {
	converted := map[string]string{}
	for name, value := range values {
		converted[name] = string(value)
	}
	return converted
}
