package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// DecodeJSON decodes the text of the file at path, and names the line of an error. Blank text changes nothing.
func DecodeJSON(path, text string, v any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	line := func(offset int64) int {
		return 1 + strings.Count(strings.TrimRight(text[:min(int(offset), len(text))], "\r\n"), "\n")
	}
	err := json.Unmarshal([]byte(text), v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.Usage.Errorf("%s:%d: not valid JSON: %w; correct that line", path, line(syntax.Offset), syntax)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "the file"
		if wrong.Field != "" {
			subject = `"` + keyOf(wrong.Field, v) + `"`
		}
		return fault.Usage.Errorf("%s:%d: %s must hold %s, but has a JSON %s", path, line(wrong.Offset), subject, JSONName(wrong.Type), wrong.Value)
	}
	if err != nil {
		return fault.Usage.Errorf("%s: %w", path, err)
	}
	return nil
}

// keyOf takes the name of a struct that v embeds off a field's path, since the JSON has no such key.
func keyOf(field string, v any) string {
	first, rest, nested := strings.Cut(field, ".")
	outer := reflect.TypeOf(v).Elem()
	if !nested || outer.Kind() != reflect.Struct {
		return field
	}
	if inner, found := outer.FieldByName(first); found && inner.Anonymous {
		return rest
	}
	return field
}

// JSONName says in a user's words what a Go type takes.
func JSONName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	}
	return "a number"
}

// EncodeJSON gives v as a person would write it: indented, with <, > and & left alone.
func EncodeJSON(v any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	return buffer.Bytes(), err
}

// EncodeJSONFile is [EncodeJSON] for the file at path, and refuses what apx could not read back.
func EncodeJSONFile(path string, v any) ([]byte, error) {
	const next = "take out the keys that you do not need"
	compact, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", path, err)
	}
	if indentsPastLimit(compact) {
		return nil, wouldBeTooLong(path, next)
	}
	data, err := EncodeJSON(v)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", path, err)
	}
	if err := CheckText(path, string(data), next); err != nil {
		return nil, err
	}
	return data, nil
}

// indentsPastLimit tells whether valid JSON is sure to be too long once it is indented, without indenting it:
// the spaces grow with the square of its depth, and could fill the memory.
func indentsPastLimit(compact []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(compact))
	decoder.UseNumber()
	depth := 0
	spaces := 0
	for spaces <= MaxText {
		token, err := decoder.Token()
		if err != nil { // the end
			return false
		}
		// A line has at least two spaces for each level, and at most three tokens: a key and two brackets.
		spaces += 2 * depth / 3
		switch token {
		case json.Delim('['), json.Delim('{'):
			depth++
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
	}
	return true
}

// Object is a JSON object whose values are written back exactly as they were read.
type Object map[string]json.RawMessage

// With sets a key to a value that JSON can hold.
func (o Object) With(key string, value any) Object {
	if o == nil {
		o = Object{}
	}
	o[key], _ = EncodeJSON(value)
	return o
}

// WriteJSONLine writes v on one line, with <, > and & left alone.
func WriteJSONLine(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
