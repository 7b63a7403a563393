package client

// What a request sends to the agent.

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func promptBlocks(r sdk.Request) ([]Object, error) {
	blocks := []Object{{"type": "text", "text": promptText(r)}}
	for _, image := range r.Options.Images {
		data, err := readImage(image.Path)
		if err != nil {
			return nil, fmt.Errorf("read an attached image: %w", err)
		}
		blocks = append(blocks, Object{"type": "image", "mimeType": image.MediaType, "data": data})
	}
	return blocks, nil
}

// promptText has the system prompt too, for which the protocol has no place. A repository can write that, and start it with "/".
func promptText(r sdk.Request) string {
	text := prompt.Inline(r)
	if prompt.SlashCommand(r) == "" && strings.HasPrefix(strings.TrimSpace(text), "/") {
		return "Message:\n\n" + text
	}
	return text
}

func readImage(path string) ([]byte, error) {
	file, err := settings.OpenPlain(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// findPrograms returns the absolute path, which the protocol asks for, of each server whose command is not one.
func findPrograms(c sdk.Context, servers []sdk.MCPServer) (map[string]string, error) {
	programs := map[string]string{}
	for _, server := range servers {
		if server.URL != "" || filepath.IsAbs(server.Command) {
			continue
		}
		if strings.Contains(server.Command, "/") {
			programs[server.Name] = filepath.Join(c.Dir, server.Command)
			continue
		}
		path, err := sdk.FindBinary(sdk.Context{Binary: server.Command, Env: map[string]string{"PATH": cmp.Or(server.Env["PATH"], c.Env["PATH"])}})
		if err != nil {
			return nil, fmt.Errorf("the command of the MCP server %s is not on PATH; install it, or give its whole path", server.Name)
		}
		programs[server.Name] = path
	}
	return programs, nil
}

func serverEntries(servers []sdk.MCPServer, programs map[string]string) []Object {
	entries := []Object{}
	for _, server := range servers {
		command := cmp.Or(programs[server.Name], server.Command)
		entry := Object{"name": server.Name, "command": command, "args": append([]string{}, server.Args...), "env": pairs(server.Env)}
		if server.URL != "" {
			entry = Object{"name": server.Name, "type": Transport(server), "url": server.URL, "headers": pairs(server.Headers)}
		}
		entries = append(entries, entry)
	}
	return entries
}

func Transport(server sdk.MCPServer) string {
	switch {
	case server.URL == "":
		return "stdio"
	case server.SSE:
		return "sse"
	}
	return "http"
}

// pairs is never nil, since agents refuse null for a list.
func pairs(values map[string]string) []Object {
	list := []Object{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, Object{"name": name, "value": values[name]})
	}
	return list
}
