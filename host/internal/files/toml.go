package files

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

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
		for _, field := range reflect.VisibleFields(table) {
			key := cmp.Or(tomlName(field), field.Name)
			if field.IsExported() && !field.Anonymous && key != "-" && strings.ToLower(key) == strings.ToLower(name) { //nolint:staticcheck // the decoder folds case this way
				return field.Type, true
			}
		}
		return nil, false
	}
	return nil, true // the decoder reports a value of the wrong type
}

func tomlName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
	return name
}
