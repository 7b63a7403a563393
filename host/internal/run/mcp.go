package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/sdk"
)

// MCPServer is an entry of mcpServers as the user wrote it. Its variables are expanded only for a start, so their values are not stored.
type MCPServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Check refuses a server that no CLI could start.
func (s MCPServer) Check(name string) error {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	fitsType := slices.Contains([]string{"", "stdio"}, s.Type)
	if s.URL != "" {
		fitsType = slices.Contains([]string{"", "http", "streamable-http", "sse"}, s.Type)
	}
	switch {
	case name == "" || len(name) > 64 || strings.Trim(name, nameCharacters) != "":
		return errors.New("its name must be up to 64 letters, digits, - or _")
	case (s.Command == "") == (s.URL == ""):
		return errors.New("it needs either a command or a url")
	case !fitsType:
		return fmt.Errorf("its type is %q; use stdio with a command, or http or sse with a url", s.Type)
	}
	return nil
}

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(\w+)(:-[^}]*)?\}`) })

// Servers returns the MCP servers by name, with ${NAME} and ${NAME:-default} taken from env.
func (o Options) Servers(env map[string]string) ([]sdk.MCPServer, error) {
	var unset string
	expand := func(text string) string {
		return variable().ReplaceAllStringFunc(text, func(reference string) string {
			match := variable().FindStringSubmatch(reference)
			value, set := env[match[1]]
			if !set && match[2] == "" {
				unset = match[1]
			}
			return cmp.Or(value, strings.TrimPrefix(match[2], ":-"))
		})
	}
	expandAll := func(values map[string]string) map[string]string {
		expanded := map[string]string{}
		for name, value := range values {
			expanded[name] = expand(value)
		}
		return expanded
	}
	var servers []sdk.MCPServer
	for _, name := range slices.Sorted(maps.Keys(o.MCP)) {
		typed := o.MCP[name]
		server := sdk.MCPServer{
			Name: name, Command: expand(typed.Command), Env: expandAll(typed.Env),
			URL: expand(typed.URL), Headers: expandAll(typed.Headers), SSE: typed.Type == "sse",
		}
		for _, arg := range typed.Args {
			server.Args = append(server.Args, expand(arg))
		}
		if unset != "" {
			return nil, fault.Usage.Errorf("the MCP server %s needs the variable %s, which is not set; set it, or write ${%[2]s:-default}", name, unset)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// WithSecrets returns env and the credentials of the MCP servers, each under a name that marks it as secret.
func (o Options) WithSecrets(env map[string]string) map[string]string {
	servers, _ := o.Servers(env) // whoever starts them reports that
	if len(servers) == 0 {
		return env
	}
	all := maps.Clone(env)
	for _, server := range servers {
		add := func(name, value string) { all["mcp."+server.Name+"."+name+".secret"] = value }
		for name, value := range server.Env {
			if plain.IsSecret(name) {
				add(name, value)
			}
		}
		for name, value := range server.Headers {
			if plain.IsSecret(name) || slices.Contains([]string{"authorization", "cookie"}, strings.ToLower(name)) {
				add(name, value[strings.LastIndex(value, " ")+1:]) // after a word such as Bearer
			}
		}
		for i, arg := range server.Args {
			if flag, value, joined := strings.Cut(arg, "="); joined && plain.IsSecret(flag) {
				add(strings.TrimLeft(flag, "-"), value)
			} else if i > 0 && strings.HasPrefix(server.Args[i-1], "-") && plain.IsSecret(server.Args[i-1]) {
				add(strings.TrimLeft(server.Args[i-1], "-"), arg)
			}
		}
	}
	return all
}
