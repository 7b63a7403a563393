package run

import (
	"cmp"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Ceiling is the widest level that a run may have. The zero value allows any.
type Ceiling struct {
	Level sdk.Permission
	// Source says whose level it is, for messages.
	Source string
}

func (c Ceiling) allows(level sdk.Permission) bool {
	return c.Level == "" || slices.Index(pluginclient.Levels, level) <= slices.Index(pluginclient.Levels, c.Level)
}

// Lowest returns the narrower of the two.
func (c Ceiling) Lowest(other Ceiling) Ceiling {
	if other.Level != "" && c.allows(other.Level) {
		return other
	}
	return c
}

// permissionFor refuses a level that was asked for and cannot be given, and narrows a default to fit the ceiling.
func permissionFor(r *plugin.Runtime, asked sdk.Permission, ceiling Ceiling) (sdk.Permission, error) {
	level := cmp.Or(asked, r.Settings.Permission.Level, r.Info.DefaultPermission)
	switch {
	case !slices.Contains(r.Info.Permissions, level):
		return "", fault.Usage.Errorf("%s cannot enforce the permission %s; its levels are %s", r.Name, level, fault.Choices(r.Info.Permissions))
	case ceiling.allows(level):
		return level, nil
	case asked != "":
		return "", fault.Usage.Errorf("the permission %s is wider than %s, the level of %s; ask for that or less", asked, ceiling.Level, ceiling.Source)
	}
	for _, level := range slices.Backward(r.Info.Permissions) {
		if ceiling.allows(level) {
			return level, nil
		}
	}
	return "", fault.Usage.Errorf("%s has no permission as narrow as %s, the level of %s; use another runtime", r.Name, ceiling.Level, ceiling.Source)
}
