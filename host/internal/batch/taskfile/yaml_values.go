package taskfile

// From YAML's nodes to JSON. The library's own decoder would turn 1.10 into 1.1, and compares each key with every other.

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxExpansion bounds the bytes of all tasks with their aliases written out. Each value counts nodeCost more than its text.
	maxExpansion = 64 << 20
	nodeCost     = 12
	maxYAMLDepth = 100
)

var errExpansion = errors.New("with its aliases written out, the file is over 64 MiB or 100 levels deep; use fewer, and none inside its own anchor")

// scalars says what a value without quotes becomes.
type scalars int

const (
	// asText keeps what was typed.
	asText scalars = iota
	// asTextOrNull also lets null stand for no value.
	asTextOrNull
	// asBool takes yes, no, on and off too.
	asBool
	// asJSON keeps what is a number, true, false or null in JSON.
	asJSON
)

func (k Keys) scalarsOf(key string) scalars {
	key = normalKey(key)
	keyType := k[key]
	if keyType != nil && keyType.Kind() == reflect.Pointer {
		keyType = keyType.Elem()
	}
	switch {
	case key == "prompt" || key == "name":
		return asText
	case keyType == nil || keyType.Kind() == reflect.String || keyType.Kind() == reflect.Slice:
		return asTextOrNull
	case keyType.Kind() == reflect.Bool:
		return asBool
	}
	return asJSON
}

type position struct{ line, column int }

// yamlValues reads the values of one file.
type yamlValues struct {
	expanded int
	// bangs has the place of each ! that stands alone. YAML drops one that starts a value, and leaves no trace in the node.
	bangs map[position]bool
}

func newYAMLValues(text string) *yamlValues {
	v := &yamlValues{bangs: map[position]bool{}}
	at := position{1, 1}
	for i, r := range text {
		if strings.HasPrefix(text[i:], "! ") {
			v.bangs[at] = true
		}
		at.column++
		if strings.ContainsRune("\n\u0085\u2028\u2029", r) {
			at = position{at.line + 1, 1}
		}
	}
	return v
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// visit follows an alias, counts the node against the limits, and refuses text of which YAML would silently drop a part.
func (v *yamlValues) visit(node *yaml.Node, depth int) (*yaml.Node, error) {
	node = followAlias(node)
	v.expanded += nodeCost + len(node.Value)
	comment := strings.TrimLeft(node.LineComment, "#")
	switch {
	case v.expanded > maxExpansion || depth > maxYAMLDepth:
		return nil, errExpansion
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") || v.bangs[position{node.Line, node.Column}]:
		return nil, errorAt(node, "YAML takes the ! for a tag, and would drop it; put quotes around the text")
	case node.Kind == yaml.ScalarNode && node.Style == 0 && comment != "" && comment[0] != ' ':
		return nil, errorAt(node, "YAML takes %.20q for a comment; put quotes around the text, or a space after the #", node.LineComment)
	}
	return node, nil
}

type yamlPair struct {
	key   string
	value *yaml.Node
}

// pairs returns a mapping's own keys, and then those that it merges with << and lacks.
func (v *yamlValues) pairs(mapping *yaml.Node, depth int) ([]yamlPair, error) {
	var pairs []yamlPair
	var sources []*yaml.Node
	has := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, err := v.visit(mapping.Content[i], depth)
		switch value := mapping.Content[i+1]; {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, errorAt(key, "a key must be text; put quotes around text that starts with {")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case key.Tag == "!!merge":
			sources = append(sources, value)
		case has[key.Value]:
			return nil, errorAt(key, "%.40q is there twice; keep one, or start the next task with a dash", key.Value)
		default:
			has[key.Value] = true
			pairs = append(pairs, yamlPair{key.Value, value})
		}
	}
	for _, source := range sources {
		merged, err := v.mergedPairs(source, depth+1)
		if err != nil {
			return nil, err
		}
		for _, pair := range merged {
			if !has[pair.key] {
				has[pair.key] = true
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs, nil
}

func (v *yamlValues) mergedPairs(source *yaml.Node, depth int) ([]yamlPair, error) {
	mapping, err := v.visit(source, depth)
	if err != nil {
		return nil, err
	}
	if mapping.Kind != yaml.MappingNode {
		return nil, errorAt(source, "<< takes a mapping, or a list of them")
	}
	return v.pairs(mapping, depth)
}

func (v *yamlValues) appendJSON(out []byte, node *yaml.Node, as scalars, depth int) ([]byte, error) {
	node, err := v.visit(node, depth)
	if err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.MappingNode:
		return v.appendObject(out, node, depth+1)
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = v.appendJSON(out, item, as, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
	var flag bool
	switch tag := node.ShortTag(); {
	case isEmpty(node) || tag == "!!null" && as != asText:
		return append(out, "null"...), nil
	case as == asBool && node.Decode(&flag) == nil:
		return strconv.AppendBool(out, flag), nil
	case as == asJSON && tag != "!!str" && json.Valid([]byte(node.Value)):
		return append(out, node.Value...), nil
	}
	return appendString(out, node.Value), nil
}

// appendObject writes a value such as a schema, whose keys keep their order.
func (v *yamlValues) appendObject(out []byte, mapping *yaml.Node, depth int) ([]byte, error) {
	pairs, err := v.pairs(mapping, depth)
	if err != nil {
		return nil, err
	}
	out = append(out, '{')
	for i, pair := range pairs {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendString(out, pair.key), ':')
		if out, err = v.appendJSON(out, pair.value, asJSON, depth); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string always can be.
	return append(out, quoted...)
}
