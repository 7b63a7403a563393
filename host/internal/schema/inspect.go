package schema

// The library takes a schema on trust. A misspelt type would cost three runs to find, and a loop of references would crash it.

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var types = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// The keywords whose values are schemas, or lists of them, and those whose values map names to schemas.
// The first of each pair apply to the same value as their parent, and the second to a part of it, or to none.
var (
	inPlace      = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
	deeper       = []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties", "propertyNames"}
	namedInPlace = []string{"dependentSchemas", "dependencies"}
	namedDeeper  = []string{"properties", "patternProperties", "$defs", "definitions"}
)

// node is a schema and the JSON Pointer to it.
type node struct {
	pointer string
	value   any
}

type inspection struct {
	root map[string]any
	// open has the schemas that are being applied to one value, and seen all that have been looked at.
	open, seen map[string]bool
	// later has those that apply to another value.
	later []node
	// branches are the members of each anyOf and oneOf.
	branches      []node
	hasReferences bool
}

func inspect(root map[string]any) (*inspection, error) {
	in := &inspection{root: root, open: map[string]bool{}, seen: map[string]bool{}, later: []node{{value: root}}}
	for i := 0; i < len(in.later); i++ {
		if err := in.visit(in.later[i]); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (in *inspection) visit(n node) error {
	if in.open[n.pointer] {
		return fmt.Errorf("#%s refers to itself with no end", n.pointer)
	}
	keywords, isObject := n.value.(map[string]any)
	if in.seen[n.pointer] || !isObject {
		return nil
	}
	in.seen[n.pointer] = true
	in.open[n.pointer] = true
	defer delete(in.open, n.pointer)
	if err := checkKeywords(n.pointer, keywords); err != nil {
		return err
	}
	in.later = append(in.later, children(n.pointer, keywords, deeper, namedDeeper)...)
	in.branches = append(in.branches, children(n.pointer, keywords, []string{"anyOf", "oneOf"}, nil)...)
	same := children(n.pointer, keywords, inPlace, namedInPlace)
	if reference, has := keywords["$ref"].(string); has {
		target, err := in.follow(reference)
		if err != nil {
			return err
		}
		in.hasReferences = true
		same = append(same, target)
	}
	for _, child := range same {
		if err := in.visit(child); err != nil {
			return err
		}
	}
	return nil
}

func checkKeywords(pointer string, keywords map[string]any) error {
	if keywords["$dynamicRef"] != nil || pointer != "" && keywords["$id"] != nil {
		return errors.New("apx follows neither $dynamicRef nor an inner $id; take those out, and refer to #/$defs/NAME")
	}
	named, isList := keywords["type"].([]any)
	if !isList && keywords["type"] != nil {
		named = []any{keywords["type"]}
	}
	for _, name := range named {
		if text, _ := name.(string); !slices.Contains(types, text) {
			return fmt.Errorf("#%s has the type %v, which is none of %s", pointer, name, strings.Join(types, ", "))
		}
	}
	return nil
}

func children(pointer string, keywords map[string]any, plain, named []string) []node {
	var found []node
	for _, keyword := range plain {
		list, isList := keywords[keyword].([]any)
		if !isList {
			found = append(found, node{pointer + "/" + keyword, keywords[keyword]})
		}
		for i, item := range list {
			found = append(found, node{pointer + "/" + keyword + "/" + strconv.Itoa(i), item})
		}
	}
	escape := strings.NewReplacer("~", "~0", "/", "~1").Replace
	for _, keyword := range named {
		byName, _ := keywords[keyword].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			found = append(found, node{pointer + "/" + keyword + "/" + escape(name), byName[name]})
		}
	}
	return found
}

func (in *inspection) follow(reference string) (node, error) {
	fragment, local := strings.CutPrefix(reference, "#")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return node{}, fmt.Errorf("apx follows only a $ref within the schema, such as #/$defs/NAME, and not %s", reference)
	}
	var value any = in.root
	unescape := strings.NewReplacer("~1", "/", "~0", "~").Replace
	for _, step := range strings.Split(pointer, "/")[1:] {
		value = partOf(value, unescape(step))
	}
	if value == nil {
		return node{}, fmt.Errorf("its $ref %s leads nowhere", reference)
	}
	return node{pointer, value}, nil
}

func partOf(value any, step string) any {
	switch value := value.(type) {
	case map[string]any:
		return value[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(value) {
			return value[i]
		}
	}
	return nil
}
