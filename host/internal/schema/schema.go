// Package schema holds a reply against the JSON Schema that the user has asked for.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// MaxSize keeps a schema fit for one argument of a command.
const MaxSize = 100 << 10

// Schema is one that can be validated against.
type Schema struct {
	resolved *jsonschema.Resolved
	// wanted has the kinds that an answer can be of, and wantedItems those that its items can, if it is a list.
	wanted, wantedItems kinds
}

// Compile refuses what is no schema, or would never let a reply through. It fetches nothing.
func Compile(text []byte) (Schema, error) {
	if len(text) > MaxSize {
		return Schema{}, errors.New("it is over the limit of 100 KiB")
	}
	var document map[string]any
	if err := json.Unmarshal(text, &document); err != nil || document == nil {
		return Schema{}, errors.New(`it is no JSON object, such as {"type": "object"}`)
	}
	in, err := inspect(document)
	if err != nil {
		return Schema{}, err
	}
	wanted, wantedItems := in.wantedKinds()
	in.guardBranches()
	guarded, err := json.Marshal(document)
	if err != nil {
		return Schema{}, err
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal(guarded, &parsed); err != nil {
		return Schema{}, inPlainWords(err)
	}
	version, err := knownVersion(parsed.Schema)
	if err != nil {
		return Schema{}, err
	}
	parsed.Schema = version
	resolved, err := parsed.Resolve(nil)
	return Schema{resolved: resolved, wanted: wanted, wantedItems: wantedItems}, err
}

// inPlainWords keeps the names of the library's Go types from the user.
func inPlainWords(err error) error {
	mismatch, is := errors.AsType[*json.UnmarshalTypeError](err)
	if !is || mismatch.Field == "" {
		return err
	}
	keyword := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
	return fmt.Errorf("its %q cannot be a JSON %s; mend that keyword", keyword, mismatch.Value)
}

// knownVersion spells $schema in the one way that the library takes.
func knownVersion(typed string) (string, error) {
	switch {
	case typed == "":
		return "", nil
	case strings.Contains(typed, "/draft-07/"), strings.Contains(typed, "/draft-06/"):
		return "http://json-schema.org/draft-07/schema#", nil
	case strings.Contains(typed, "/2020-12/"):
		return "https://json-schema.org/draft/2020-12/schema", nil
	}
	return "", fmt.Errorf("its $schema is %s, and apx knows only draft-07 and 2020-12", typed)
}

// Instruction is what a prompt gets at its end. It is there also if the CLI is given the schema, since some only hint at it.
func Instruction(text []byte) string {
	return "\n\nYour final answer must be one JSON value that fits the JSON Schema below, with nothing before or after it: " +
		"no other text, no code fence and no APC_RESULT line.\n\n" + string(text)
}

// WithoutInstruction undoes Instruction, for a prompt in a transcript.
func WithoutInstruction(prompt string) string {
	if at := strings.LastIndex(prompt, Instruction(nil)); at >= 0 {
		return prompt[:at]
	}
	return prompt
}
