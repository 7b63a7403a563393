// Package prompt prepares the text that the bundled plugins send.
package prompt

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// CloseCommand is the one apx command that a confined run may be allowed.
const CloseCommand = "apx session close"

// Check refuses a headless request with nothing to say, which some CLIs answer by exiting 0.
func Check(r sdk.Request) error {
	if r.Mode != sdk.ModeInteractive && strings.TrimSpace(r.Prompt) == "" {
		return errors.New("the prompt is empty; say what to do")
	}
	return nil
}

// ForGeminiFamily is the standard input of Gemini CLI and its fork Qwen Code. Both attach the file
// that an @path names, so each @ is escaped in the system prompt, which a repository can write.
func ForGeminiFamily(r sdk.Request) ([]byte, error) {
	const maxStdin = 8 << 20 // they drop the rest in silence
	r.SystemPrompt = strings.ReplaceAll(r.SystemPrompt, "@", `\@`)
	text := r.InlinePrompt()
	if len(text) > maxStdin {
		return nil, fmt.Errorf("the prompt is %d bytes and this CLI reads only %d; put the long part in a file and name it", len(text), maxStdin)
	}
	return []byte(text), nil
}
