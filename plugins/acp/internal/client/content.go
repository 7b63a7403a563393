package client

// What a request sends to the agent.

import (
	"fmt"
	"io"
	"maps"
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

func serverEntries(servers []sdk.MCPServer) []Object {
	entries := []Object{}
	for _, server := range servers {
		entry := Object{"name": server.Name, "command": server.Command, "args": append([]string{}, server.Args...), "env": pairs(server.Env)}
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
