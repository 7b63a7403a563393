// Package geminifamily has what Gemini CLI and its fork Qwen Code have in common.
package geminifamily

import (
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
)

// Stdin is the standard input of Gemini CLI and its fork Qwen Code. Both attach the file
// that an @path names, so each @ is escaped in the system prompt, which a repository can write.
func Stdin(r sdk.Request) ([]byte, error) {
	const maxStdin = 8 << 20 // they drop the rest in silence
	r.SystemPrompt = strings.ReplaceAll(r.SystemPrompt, "@", `\@`)
	text := prompt.Inline(r)
	if len(text) > maxStdin {
		return nil, fmt.Errorf("the prompt is %d bytes and this CLI reads only %d; put the long part in a file and name it", len(text), maxStdin)
	}
	return []byte(text), nil
}
