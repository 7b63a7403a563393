package claudecode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/apx-runtimes/apx/sdk"
)

// input is the one line of Claude Code's standard input.
func input(r sdk.Request) ([]byte, error) {
	content, err := messageContent(r)
	if err != nil {
		return nil, err
	}
	// client_composed keeps a leading "/" from being a command, and an @path from attaching a file.
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(map[string]any{
		"type": "user", "client_composed": !r.Options.RawPrompt, "message": map[string]any{"role": "user", "content": content},
	})
	return line.Bytes(), err
}

func messageContent(r sdk.Request) (any, error) {
	if len(r.Options.Images) == 0 {
		return r.Prompt, nil
	}
	var blocks []any
	for _, image := range r.Options.Images {
		data, err := os.ReadFile(image.Path)
		if err != nil {
			return nil, fmt.Errorf("read the image: %w", err)
		}
		source := map[string]any{"type": "base64", "media_type": image.MediaType, "data": data}
		blocks = append(blocks, map[string]any{"type": "image", "source": source})
	}
	// A command counts only in the last block.
	return append(blocks, map[string]any{"type": "text", "text": r.Prompt}), nil
}
