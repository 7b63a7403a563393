package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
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

// CheckText refuses text for the file at path if [ReadText] would then refuse that file. The message ends with next.
func CheckText(path, text, next string) error {
	// Decoding can make text longer, so its length does not tell.
	if _, err := ReadText(strings.NewReader(text), path); err != nil {
		return wouldBeTooLong(path, next)
	}
	return nil
}

func wouldBeTooLong(path, next string) error {
	return fault.Usage.Errorf("%s would be over the limit of 8 MiB, so it was not written; %s", path, next)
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

// The limits of a TOML file. The decoder compares each key with those before it, so its time grows with their square.
const (
	maxTOMLSize = 1 << 20
	// maxTOMLKeys counts each part of a dotted key, and each item of a list.
	maxTOMLKeys = 10_000
)

// DecodeTOML decodes the text of the file at path, and names the line of an error.
// An unknown key is an error too, and its message ends with known.
func DecodeTOML(path, text string, v any, known string) error {
	keys, err := surveyTOML(path, text, reflect.TypeOf(v).Elem())
	if err != nil {
		return err
	}
	err = toml.Unmarshal([]byte(text), v)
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
	if keys.unknown != nil {
		line := 1 + strings.Count(text[:keys.unknownOffset], "\n")
		return fault.Usage.Errorf("%s:%d: unknown key %q; %s", path, line, strings.Join(keys.unknown, "."), known)
	}
	return nil
}

// tomlKeys is what one pass over a TOML file finds. It stands in for the decoder's strict mode,
// which copies the whole file once for each unknown key.
type tomlKeys struct {
	count int
	// unknown is the first key that nothing would take, in its parts.
	unknown       []string
	unknownOffset uint32
}

// tomlPlace is a key, and the type that its value would be decoded into. That is nil where there is nothing more to check.
type tomlPlace struct {
	key  []string
	into reflect.Type
}

// CheckTOML refuses text that is over the limits of [DecodeTOML].
func CheckTOML(path, text string) error {
	_, err := surveyTOML(path, text, nil)
	return err
}

// surveyTOML fails only for text that is over a limit. It stops at a syntax error, and leaves that to the decoder.
func surveyTOML(path, text string, into reflect.Type) (tomlKeys, error) {
	if len(text) > maxTOMLSize {
		return tomlKeys{}, fault.Usage.Errorf("%s is over the limit of 1 MiB; take out what is no longer used", path)
	}
	var keys tomlKeys
	var parser unstable.Parser
	parser.Reset([]byte(text))
	top := tomlPlace{into: into}
	table := top
	for keys.count <= maxTOMLKeys && parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			keys.visit(node, table)
		} else {
			table = keys.follow(node, top)
		}
	}
	if keys.count > maxTOMLKeys {
		return tomlKeys{}, fault.Usage.Errorf("%s has more than %d keys and list items, which is the limit; take out what is no longer used", path, maxTOMLKeys)
	}
	return keys, nil
}

func (k *tomlKeys) visit(node *unstable.Node, place tomlPlace) {
	if node.Kind == unstable.KeyValue {
		k.visit(node.Value(), k.follow(node, place))
		return
	}
	for children := node.Children(); children.Next(); {
		if node.Kind == unstable.Array {
			k.count++
		}
		k.visit(children.Node(), place)
	}
}

// follow returns the place that the key of a table or an assignment leads to.
func (k *tomlKeys) follow(node *unstable.Node, place tomlPlace) tomlPlace {
	unknown := false
	var offset uint32
	for parts := node.Key(); parts.Next(); {
		k.count++
		name := string(parts.Node().Data)
		offset = parts.Node().Raw.Offset
		if place.into != nil || unknown {
			place.key = append(place.key, name)
		}
		into, known := typeUnder(place.into, name)
		place.into = into
		unknown = unknown || !known
	}
	if unknown && k.unknown == nil {
		k.unknown = slices.Clone(place.key)
		k.unknownOffset = offset
	}
	return place
}

// typeUnder returns the type that a key of table is decoded into. Only a struct can refuse a key.
func typeUnder(table reflect.Type, name string) (into reflect.Type, known bool) {
	if table == nil {
		return nil, true
	}
	switch table.Kind() {
	case reflect.Slice:
		return typeUnder(table.Elem(), name)
	case reflect.Map:
		return table.Elem(), true
	case reflect.Struct:
		for field := range table.Fields() {
			key := cmp.Or(field.Tag.Get("toml"), field.Name)
			if field.IsExported() && key != "-" && strings.ToLower(key) == strings.ToLower(name) { //nolint:staticcheck // the decoder folds case this way
				return field.Type, true
			}
		}
		return nil, false
	}
	return nil, true // the decoder reports a value of the wrong type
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
