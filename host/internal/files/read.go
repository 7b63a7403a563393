package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// MaxText is the most that apx reads from one typed file, and the most that prompt and system prompt hold together.
const MaxText = 8 << 20

// ReadText reads r as UTF-8, or as what its byte order mark says. name is for messages.
func ReadText(r io.Reader, name string) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxText+1))
	if len(text) > MaxText {
		return "", fault.Usage.Errorf("%s is over the limit of 8 MiB; shorten it, or name a file for the runtime to read", name)
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), err
}

// ReadTextFile is ReadText for a file. One that does not exist is empty.
func ReadTextFile(path string) (string, error) {
	file, err := Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case Exhausted(err):
		return "", err
	case err != nil:
		return "", fault.Usage.Errorf("%w", err)
	}
	defer file.Close()
	return ReadText(file, path)
}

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
			subject = `"` + wrong.Field + `"`
		}
		return fault.Usage.Errorf("%s:%d: %s must hold %s, but has a JSON %s", path, line(wrong.Offset), subject, jsonName(wrong.Type), wrong.Value)
	}
	if err != nil {
		return fault.Usage.Errorf("%s: %w", path, err)
	}
	return nil
}

func jsonName(t reflect.Type) string {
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

// DecodeTOML decodes the text of the file at path, and names the line of an error.
// An unknown key is an error too, and its message ends with known.
func DecodeTOML(path, text string, v any, known string) error {
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fault.Usage.Errorf("%s:%d: unknown key %q; %s", path, line, strings.Join(unknown.Errors[0].Key(), "."), known)
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		cause := strings.TrimPrefix(bad.Error(), "toml: ")
		if strings.HasPrefix(cause, "cannot decode") || strings.HasPrefix(cause, "cannot store") { // the rest names Go types
			cause = "this value has the wrong type; " + known
		}
		return fault.Usage.Errorf("%s:%d: %s", path, line, cause)
	}
	if err != nil {
		return fault.Usage.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return nil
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
