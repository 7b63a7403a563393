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
type Schema struct{ resolved *jsonschema.Resolved }

// Compile refuses what is no schema, or would never let a reply through. It fetches nothing.
func Compile(text []byte) (Schema, error) {
	if len(text) > MaxSize {
		return Schema{}, errors.New("it is over the limit of 100 KiB")
	}
	var document map[string]any
	if err := json.Unmarshal(text, &document); err != nil || document == nil {
		return Schema{}, errors.New(`it is no JSON object, such as {"type": "object"}`)
	}
	if err := inspect(document); err != nil {
		return Schema{}, err
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal(text, &parsed); err != nil {
		return Schema{}, inPlainWords(err)
	}
	version, err := knownVersion(parsed.Schema)
	if err != nil {
		return Schema{}, err
	}
	parsed.Schema = version
	resolved, err := parsed.Resolve(nil)
	return Schema{resolved: resolved}, err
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

// Answer returns the JSON of a reply, or says what is wrong with it.
func (s Schema) Answer(reply string) (string, error) {
	text := jsonIn(reply)
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return "", fmt.Errorf("it is not one JSON value (%w)", err)
	}
	return text, s.resolved.Validate(value)
}

// jsonIn takes off what models put around JSON out of habit. It never picks one of several values.
func jsonIn(reply string) string {
	var kept strings.Builder
	for line := range strings.Lines(reply) {
		if !strings.HasPrefix(strings.TrimSpace(line), "APC_RESULT:") {
			kept.WriteString(line)
		}
	}
	text := strings.TrimSpace(kept.String())
	if json.Valid([]byte(text)) {
		return text
	}
	if parts := strings.Split("\n"+text, "\n```"); len(parts) == 3 {
		_, fenced, _ := strings.Cut(parts[1], "\n") // after the name of the language
		return strings.TrimSpace(fenced)
	}
	// Only a value that starts a line and ends the reply: one in the middle of a sentence may be an example.
	if first := strings.IndexAny(text, "{["); first > 0 && text[first-1] == '\n' {
		return text[first:]
	}
	return text
}
