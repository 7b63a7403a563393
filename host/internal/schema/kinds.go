package schema

// Which kinds of JSON value a schema wants, so that a try at the answer can be told from other JSON in a reply.

import (
	"encoding/json"
)

// kinds is a set of the kinds of JSON value.
type kinds uint8

const (
	objectKind kinds = 1 << iota
	listKind
	stringKind
	numberKind
	// wordKind is true, false and null.
	wordKind

	containerKinds = objectKind | listKind
	allKinds       = containerKinds | stringKind | numberKind | wordKind
)

var kindOfType = map[string]kinds{
	"object": objectKind, "array": listKind, "string": stringKind, "number": numberKind, "integer": numberKind, "boolean": wordKind, "null": wordKind,
}

// kindOf returns the kind of the value that starts with this byte.
func kindOf(first byte) kinds {
	switch first {
	case '{':
		return objectKind
	case '[':
		return listKind
	case '"':
		return stringKind
	case 't', 'f', 'n':
		return wordKind
	}
	return numberKind
}

// wantedKinds returns those that the whole schema wants, and those that it wants as the items of a list.
func (in *inspection) wantedKinds() (whole, items kinds) {
	root := node{value: in.root}
	known := map[string]kinds{}
	list := in.withoutReferences(root)
	if partOf(list.value, "prefixItems") != nil {
		return in.kindsOf(root, known), allKinds
	}
	return in.kindsOf(root, known), in.kindsOf(node{list.pointer + "/items", partOf(list.value, "items")}, known)
}

// kindsOf keeps what it has found in known, since many references can lead to one schema.
func (in *inspection) kindsOf(n node, known map[string]kinds) kinds {
	if found, has := known[n.pointer]; has {
		return found
	}
	keywords, _ := n.value.(map[string]any)
	wanted := ownKinds(keywords)
	if reference, has := keywords["$ref"].(string); has {
		target, _ := in.follow(reference) // The inspection has found it to be good.
		wanted &= in.kindsOf(target, known)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		if keywords[keyword] == nil {
			continue
		}
		inAll, inAny := allKinds, kinds(0)
		for _, branch := range children(n.pointer, keywords, []string{keyword}, nil) {
			found := in.kindsOf(branch, known)
			inAll, inAny = inAll&found, inAny|found
		}
		if keyword == "allOf" {
			wanted &= inAll
		} else {
			wanted &= inAny
		}
	}
	if wanted == 0 {
		wanted = allKinds
	}
	known[n.pointer] = wanted
	return wanted
}

// ownKinds reads one schema's keywords. One with properties and no type is meant for an object, though any other value fits it.
func ownKinds(keywords map[string]any) kinds {
	var wanted kinds
	for _, name := range listOf(keywords["type"]) {
		text, _ := name.(string)
		wanted |= kindOfType[text]
	}
	if wanted != 0 {
		return wanted
	}
	values, _ := keywords["enum"].([]any)
	if value, has := keywords["const"]; has {
		values = []any{value}
	}
	for _, value := range values {
		text, _ := json.Marshal(value) // It has come from JSON.
		wanted |= kindOf(text[0])
	}
	if keywords["properties"] != nil || keywords["required"] != nil {
		wanted |= objectKind
	}
	if keywords["items"] != nil {
		wanted |= listKind
	}
	if wanted == 0 {
		return allKinds
	}
	return wanted
}

func listOf(value any) []any {
	if list, is := value.([]any); is {
		return list
	}
	return []any{value}
}
