// Package scripted helps a plugin's Redirect to describe what a scripted model should say to its CLI.
package scripted

import (
	"encoding/json"

	"github.com/apx-runtimes/apx/sdk"
)

// Key stands in for an API key.
const Key = "scripted-model-key"

// BriefWaits goes after the model's URL, for a CLI that retries in silence. A 429 then asks it for so short a wait that it soon
// gives up, and shows how it reports a rate limit.
const BriefWaits = "/brief-waits"

// Call returns an answer that calls a tool. Its arguments are given as name, value, name, value.
func Call(tool string, pairs ...string) sdk.Answer {
	arguments := map[string]string{}
	for i := 0; i+1 < len(pairs); i += 2 {
		arguments[pairs[i]] = pairs[i+1]
	}
	encoded, _ := json.Marshal(arguments) // strings always can be
	return sdk.Answer{Tool: tool, Arguments: string(encoded)}
}

// WriteCommand returns the shell command that creates the model's file.
func WriteCommand(m sdk.ScriptedModel) string { return "echo " + m.Text + " > " + m.File }
