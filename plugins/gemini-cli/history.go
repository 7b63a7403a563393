package geminicli

import (
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
)

type pastPrompt struct{ id, text string }

// history is what a session's transcript tells of its prompts. gemini takes a turn back when it is stopped or fails.
type history struct {
	kept []pastPrompt
	// forgotten is the last prompt, if that was taken back.
	forgotten string
}

func readHistory(path string) (h history) {
	// What cannot be read cannot be resumed either.
	_ = sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			ID, Type string
			Content  json.RawMessage
			RewindTo string `json:"$rewindTo"`
		}
		if !line.JSON(&entry) {
			return
		}
		if text := textOf(entry.Content); entry.Type == "user" && isSpoken(text) {
			h.kept = append(h.kept, pastPrompt{id: entry.ID, text: text})
			h.forgotten = ""
		}
		for i, past := range h.kept {
			if entry.RewindTo != "" && past.id == entry.RewindTo {
				h.kept, h.forgotten = h.kept[:i], h.kept[len(h.kept)-1].text
				break
			}
		}
	})
	return h
}

// has tells whether a prompt that gemini remembers holds the text.
func (h history) has(text string) bool {
	for _, past := range h.kept {
		if strings.Contains(past.text, text) {
			return true
		}
	}
	return false
}

// reminder is what goes before a follow-up, so that the model knows of the turn before it as on any other CLI.
func (h history) reminder(r sdk.Request) string {
	if h.forgotten == "" || strings.Contains(r.Prompt, h.forgotten) || prompt.SlashCommand(r) != "" {
		return ""
	}
	return "My last message was interrupted, and you may have done a part of what it asks. It was:\n\n" +
		withoutMentions(h.forgotten) + "\n\n---\n\nMy new message:\n\n"
}

// withoutMentions keeps gemini from attaching the file that an @path names.
func withoutMentions(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, `\@`, "@"), "@", `\@`)
}
