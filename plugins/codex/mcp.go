package codex

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

// Codex takes settings for one run only as arguments, which other users can see. So a server's secrets go another way.

func addServers(command *sdk.Command, c sdk.Context, servers []sdk.MCPServer) error {
	if len(servers) == 0 {
		return nil
	}
	configured, err := configuredServers(c)
	if err != nil {
		return err
	}
	for i, server := range servers {
		if other, taken := configured[server.Name]; taken {
			return fmt.Errorf("codex would mix the MCP server %q with the one of that name in %s; rename it", server.Name, other.file)
		}
		var transport string
		if server.URL == "" {
			transport, err = localServer(command, c, i, server)
		} else {
			transport, err = remoteServer(command, i, server)
		}
		if err != nil {
			return fmt.Errorf("the MCP server %q: %w", server.Name, err)
		}
		// Codex does not wait long for a server that is not required, and goes on without its tools.
		entry := fmt.Sprintf(`mcp_servers.%s={%s,required=true,default_tools_approval_mode="approve"}`, server.Name, transport)
		command.Args = append(command.Args, "-c", entry)
	}
	return nil
}

var variableName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*$`) })

// localServer starts the server through a private script, which has its arguments and variables.
func localServer(command *sdk.Command, c sdk.Context, number int, server sdk.MCPServer) (transport string, err error) {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		if !variableName().MatchString(name) {
			return "", fmt.Errorf("codex cannot give it the variable %q; use only letters, digits and _ in the name", name)
		}
		script.WriteString("export " + name + "=" + shellWord(server.Env[name]) + "\n")
	}
	script.WriteString("exec " + shellWord(server.Command))
	for _, arg := range server.Args {
		script.WriteString(" " + shellWord(arg))
	}
	file := fmt.Sprintf("codex-mcp-%d.sh", number)
	runoption.AddFile(command, file, []byte(script.String()+"\n"))
	return `command="/bin/sh",args=[` + tomlString(filepath.Join(c.RunDir, file)) + `]`, nil
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// remoteServer passes the headers in variables, which the model's commands do not get. The URL has no such way.
func remoteServer(command *sdk.Command, number int, server sdk.MCPServer) (transport string, err error) {
	if server.SSE {
		return "", errors.New("codex does not speak SSE; use the server's streamable HTTP address, or another --runtime")
	}
	address, err := url.Parse(server.URL)
	if err != nil {
		return "", errors.New("its URL is not valid") // the parser's error would quote it
	}
	if address.User != nil || address.RawQuery != "" || holdsToken(address.Path) {
		return "", errors.New("codex takes a URL only as an argument, where other users could read its password or query, or a token in its path; " +
			"put that in a header, or use another --runtime")
	}
	var headers []string
	for i, name := range slices.Sorted(maps.Keys(server.Headers)) {
		variable := fmt.Sprintf("APX_MCP_%d_HEADER_%d", number, i)
		setEnv(command, variable, server.Headers[name])
		setForCommands(command, variable, "")
		headers = append(headers, tomlString(name)+"="+tomlString(variable))
	}
	return "url=" + tomlString(server.URL) + ",env_http_headers={" + strings.Join(headers, ",") + "}", nil
}

// looksRandom finds what a key or a UUID has and a name such as "tools-for-the-team-v2" lacks: digits in several places, or capitals.
var looksRandom = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d.*\d.*\d|[A-Z].*[A-Z].*[A-Z]`) })

// holdsToken tells whether a part of a URL's path may be a secret.
func holdsToken(path string) bool {
	const shortestToken = 16
	return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		return len(part) >= shortestToken && looksRandom().MatchString(part)
	})
}
