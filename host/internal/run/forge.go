package run

import "strconv"

// ForgeTokenVariable carries a forge's token from one of apx's programs to the next. No run ever gets it.
const ForgeTokenVariable = "APX_FORGE_TOKEN"

// Forge marks a session whose work comes from a forge, or is for one. Its runs and checks get no token.
type Forge struct {
	// Repository is the address of its page.
	Repository string `json:"repository"`
	// Issue is the one that the work is for, if any, and Base the branch that it is to go into.
	Issue int    `json:"issue,omitempty"`
	Base  string `json:"base,omitempty"`
	// IsUnconfined tells that the user has started it with --no-sandbox, which then holds for a pull request's rounds too.
	IsUnconfined bool `json:"is_unconfined,omitempty"`
	// TokenVariables are all those that may hold a forge's token.
	TokenVariables []string `json:"token_variables"`
}

// IssueURL is empty if there is no issue. It may be called on nil.
func (f *Forge) IssueURL() string {
	if f == nil || f.Issue == 0 {
		return ""
	}
	return f.Repository + "/issues/" + strconv.Itoa(f.Issue)
}

// Withhold takes the tokens out of an environment. It may be called on nil.
func (f *Forge) Withhold(env map[string]string) {
	delete(env, ForgeTokenVariable)
	if f == nil {
		return
	}
	for _, name := range f.TokenVariables {
		delete(env, name)
	}
}
