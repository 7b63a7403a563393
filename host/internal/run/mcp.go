package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/sdk"
)

// MCPServer is an entry of mcpServers as the user wrote it. Its variables are expanded only for a start, so their values are not kept.
type MCPServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// ServerName returns a server's name as every CLI and every model takes it in the name of a tool, with _ for any other character.
func ServerName(typed string) string {
	const characters, longest = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", 64
	name := strings.Join(strings.FieldsFunc(typed, func(r rune) bool { return !strings.ContainsRune(characters, r) }), "_")
	return cmp.Or(name[:min(len(name), longest)], "server")
}

// Check refuses a server that no CLI could start.
func (s MCPServer) Check(name string) error {
	fitsType := slices.Contains([]string{"", "stdio"}, s.Type)
	if s.URL != "" {
		fitsType = slices.Contains([]string{"", "http", "streamable-http", "sse"}, s.Type)
	}
	input := editorInput().FindString(strings.Join(s.texts(), " "))
	switch {
	case input != "":
		return fmt.Errorf("it has %s, which only an editor can fill in; write ${NAME} for a variable", input)
	case name != ServerName(name):
		return errors.New("its name must be up to 64 letters, digits, - or _")
	case (s.Command == "") == (s.URL == ""):
		return errors.New("it needs either a command or a url")
	case !fitsType:
		return fmt.Errorf("its type is %q; use stdio with a command, or http or sse with a url", s.Type)
	}
	return nil
}

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`) })

// editorInput is how an editor's file asks its user for a value.
var editorInput = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{input:[^}]*\}`) })

// texts returns all that can hold a variable.
func (s MCPServer) texts() []string {
	return slices.Concat([]string{s.Command, s.URL}, s.Args, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)))
}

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
		if server.Command == "" && !isWebAddress(server.URL) { // which is not quoted, since it can hold a secret
			return nil, fault.Usage.Errorf("the MCP server %s has neither a command nor a url with http:// or https://; check it and its variables", name)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

// RevealedBy tells whether a file has the value of one of the servers' variables, as it is or in a JSON string.
func (o Options) RevealedBy(content []byte, env map[string]string) bool {
	// A path or a short value could be in any file by chance, and is no secret.
	const shortest = 8
	for _, server := range o.MCP {
		for _, reference := range variable().FindAllStringSubmatch(strings.Join(server.texts(), " "), -1) {
			value := env[reference[1]]
			if len(value) < shortest || strings.HasPrefix(value, "/") && !secret.CanBe(value) {
				continue
			}
			quoted, _ := json.Marshal(value) // a string always can be
			if bytes.Contains(content, []byte(value)) || bytes.Contains(content, quoted[1:len(quoted)-1]) {
				return true
			}
		}
	}
	return false
}

// Secrets returns what may be a credential of an MCP server, by name. Whatever a server's variables and headers hold may be one,
// and so may any of the user's variables that its entry refers to.
func (o Options) Secrets(env map[string]string) map[string]string {
	servers, _ := o.Servers(env) // whoever starts them reports that
	secrets := map[string]string{}
	for _, server := range servers {
		for name, value := range valuesOf(server, o.MCP[server.Name], env) {
			if secret.CanBe(value) {
				secrets["mcp."+server.Name+"."+name+".secret"] = value
			}
		}
	}
	return secrets
}

// valuesOf takes a server, and the same before its variables were expanded.
func valuesOf(server sdk.MCPServer, typed MCPServer, env map[string]string) map[string]string {
	values := secret.InURLs("url", server.URL)
	add := func(name, value string) {
		parts := secret.InURLs(name, value)
		if maps.Copy(values, parts); len(parts) == 0 {
			values[name] = value
		}
	}
	for _, reference := range variable().FindAllStringSubmatch(strings.Join(typed.Args, " ")+" "+typed.URL, -1) {
		add(reference[1], env[reference[1]])
	}
	for name, value := range server.Env {
		add(name, value)
	}
	for name, value := range server.Headers {
		if !slices.Contains([]string{"accept", "content-type", "user-agent"}, strings.ToLower(name)) {
			values[name] = value[strings.LastIndex(value, " ")+1:] // after a word such as Bearer
		}
	}
	for i, arg := range server.Args {
		if flag, value, joined := strings.Cut(arg, "="); joined && secret.IsName(flag) {
			values[strings.TrimLeft(flag, "-")] = value
		} else if i > 0 && strings.HasPrefix(server.Args[i-1], "-") && secret.IsName(server.Args[i-1]) {
			values[strings.TrimLeft(server.Args[i-1], "-")] = arg
		}
		maps.Copy(values, secret.InURLs(fmt.Sprintf("arg%d", i+1), arg))
	}
	return values
}
