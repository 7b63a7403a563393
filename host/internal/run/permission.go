package run

import (
	"cmp"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Ceiling is the widest level that a run may have. The zero value allows any.
type Ceiling struct {
	Level sdk.Permission `json:"level"`
	// Source says whose level it is, for messages.
	Source string `json:"source"`
}

// Allows tells whether a level is within the ceiling.
func (c Ceiling) Allows(level sdk.Permission) bool {
	return c.Level == "" || slices.Index(pluginclient.Levels, level) <= slices.Index(pluginclient.Levels, c.Level)
}

// Lowest returns the narrower of the two.
func (c Ceiling) Lowest(other Ceiling) Ceiling {
	if other.Level != "" && c.Allows(other.Level) {
		return other
	}
	return c
}

// TakingOver returns the spec for another runtime to go on from a record.
// Its level is no wider than that record's, unless the user named one.
func (s Spec) TakingOver(r session.Record) Spec {
	s.Inherited = ""
	if s.Permission == "" {
		s.Ceiling = s.Ceiling.Lowest(Ceiling{Level: r.Permission, Source: "the run on " + r.Runtime})
	}
	return s
}

// Levels is what a runtime can enforce.
type Levels struct {
	Runtime string
	// Offered runs from the narrowest to the widest.
	Offered []sdk.Permission
	Default sdk.Permission
}

// PermissionOn refuses a level that was asked for and cannot be given, and narrows a default to fit the ceiling.
func (s Spec) PermissionOn(levels Levels) (sdk.Permission, error) {
	asked := cmp.Or(s.Permission, s.Inherited)
	level := cmp.Or(asked, levels.Default)
	switch {
	case !slices.Contains(levels.Offered, level) && level != sdk.Full:
		return "", fault.Usage.Errorf("%s cannot enforce the permission %s; its levels are %s, and --sandbox adds that one", levels.Runtime, level, fault.Choices(levels.Offered))
	case !slices.Contains(levels.Offered, level):
		return "", fault.Usage.Errorf("%s cannot enforce the permission %s; its levels are %s", levels.Runtime, level, fault.Choices(levels.Offered))
	case s.Ceiling.Allows(level):
		return level, nil
	case asked != "":
		return "", fault.Usage.Errorf("the permission %s is wider than %s, the level of %s; ask for that or less", asked, s.Ceiling.Level, s.Ceiling.Source)
	}
	for _, narrower := range slices.Backward(levels.Offered) {
		if s.Ceiling.Allows(narrower) {
			return narrower, nil
		}
	}
	return "", fault.Usage.Errorf("%s has no permission as narrow as %s, the level of %s; use another runtime", levels.Runtime, s.Ceiling.Level, s.Ceiling.Source)
}
