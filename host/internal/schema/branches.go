package schema

// The library tries every branch of an anyOf, and may go deep into a value before it sees that the branch is for another kind.
// With a recursive schema, each level then multiplies the work.

// guardBranches has each branch look first at what tells it from the others: its constants, and the properties that it requires.
// That changes no verdict, since a branch asks the same again.
func (in *inspection) guardBranches() {
	if !in.hasReferences {
		return
	}
	guarded := map[string]bool{}
	for _, branch := range in.branches {
		branch = in.withoutReferences(branch)
		keywords, isObject := branch.value.(map[string]any)
		if !isObject || guarded[branch.pointer] {
			continue
		}
		guarded[branch.pointer] = true
		guard := map[string]any{"properties": in.constantsOf(keywords)}
		if required, has := keywords["required"]; has {
			guard["required"] = required
		}
		// The library takes allOf before properties. The guard goes last, where it moves nothing that a $ref could point to.
		if all, isList := keywords["allOf"].([]any); isList || keywords["allOf"] == nil {
			keywords["allOf"] = append(all, guard)
		}
	}
}

// constantsOf returns what a schema says of the properties that can have only certain values.
func (in *inspection) constantsOf(keywords map[string]any) map[string]any {
	constants := map[string]any{}
	properties, _ := keywords["properties"].(map[string]any)
	for name, property := range properties {
		rules, _ := in.withoutReferences(node{value: property}).value.(map[string]any)
		for _, keyword := range []string{"const", "enum"} {
			if values, has := rules[keyword]; has {
				constants[name] = map[string]any{keyword: values}
			}
		}
	}
	return constants
}

// withoutReferences follows a schema's $ref to its end. The inspection has found each to be good, and none to be a loop.
func (in *inspection) withoutReferences(n node) node {
	for {
		keywords, _ := n.value.(map[string]any)
		reference, has := keywords["$ref"].(string)
		if !has {
			return n
		}
		n, _ = in.follow(reference)
	}
}
