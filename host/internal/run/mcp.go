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
	"github.com/apx-runtimes/apx/host/internal/plain"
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

// Check refuses a server that no CLI could start.
func (s MCPServer) Check(name string) error {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	fitsType := slices.Contains([]string{"", "stdio"}, s.Type)
	if s.URL != "" {
		fitsType = slices.Contains([]string{"", "http", "streamable-http", "sse"}, s.Type)
	}
	input := editorInput().FindString(strings.Join(s.texts(), " "))
	switch {
	case input != "":
		return fmt.Errorf("it has %s, which only an editor can fill in; write ${NAME} for a variable", input)
	case name == "" || len(name) > 64 || strings.Trim(name, nameCharacters) != "":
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
			if len(value) < shortest || strings.HasPrefix(value, "/") {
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

// WithSecrets returns env and the credentials of the MCP servers, each under a name that marks it as secret.
func (o Options) WithSecrets(env map[string]string) map[string]string {
	servers, _ := o.Servers(env) // whoever starts them reports that
	if len(servers) == 0 {
		return env
	}
	all := maps.Clone(env)
	for _, server := range servers {
		for name, value := range secretsOf(server, o.MCP[server.Name]) {
			all["mcp."+server.Name+"."+name+".secret"] = value
		}
	}
	return all
}

// secretsOf names the credentials of a server. typed is the same server before its variables were expanded.
func secretsOf(server sdk.MCPServer, typed MCPServer) map[string]string {
	secrets := map[string]string{}
	addURLSecrets(secrets, "url", server.URL)
	for name, value := range server.Env {
		if plain.IsSecret(name) {
			secrets[name] = value
		}
		addURLSecrets(secrets, name, value)
	}
	for name, value := range server.Headers {
		namedSo := plain.IsSecret(name) || slices.Contains([]string{"authorization", "cookie"}, strings.ToLower(name))
		if namedSo || value != typed.Headers[name] {
			secrets[name] = value[strings.LastIndex(value, " ")+1:] // after a word such as Bearer
		}
	}
	for i, arg := range server.Args {
		if flag, value, joined := strings.Cut(arg, "="); joined && plain.IsSecret(flag) {
			secrets[strings.TrimLeft(flag, "-")] = value
		} else if i > 0 && strings.HasPrefix(server.Args[i-1], "-") && plain.IsSecret(server.Args[i-1]) {
			secrets[strings.TrimLeft(server.Args[i-1], "-")] = arg
		}
		addURLSecrets(secrets, fmt.Sprintf("arg%d", i+1), arg)
	}
	return secrets
}

var (
	urlPassword  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^:/@\s]*:([^/\s]+)@`) })
	urlParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[?&]([\w.-]+)=([^&#\s]+)`) })
)

// addURLSecrets takes them as they are written, which url.Parse would decode.
func addURLSecrets(secrets map[string]string, name, text string) {
	if match := urlPassword().FindStringSubmatch(text); match != nil {
		secrets[name+".password"] = match[1]
	}
	for _, match := range urlParameter().FindAllStringSubmatch(text, -1) {
		if plain.IsSecret(match[1]) {
			secrets[name+"."+match[1]] = match[2]
		}
	}
}
