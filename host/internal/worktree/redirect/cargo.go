package redirect

// Cargo's folder of builds, which a user may share among all their projects.

import (
	"cmp"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// CargoTarget is the folder that stands in for a shared one.
func (c Copy) CargoTarget() string { return filepath.Join(c.Data, "cargo-target") }

// redirectCargo is needed because Cargo tells copies of a project apart only by their files' times, and so takes one's build for another's.
func (c Copy) redirectCargo(env map[string]string) {
	var settings struct {
		Build struct {
			Target string `toml:"target-dir"`
		}
	}
	text, _ := files.Read(filepath.Join(cmp.Or(env["CARGO_HOME"], filepath.Join(env["HOME"], ".cargo")), "config.toml")) // Most users have none.
	_ = toml.Unmarshal(text, &settings)                                                                                  // Cargo reports what is wrong with it.
	if named := cmp.Or(env["CARGO_TARGET_DIR"], env["CARGO_BUILD_TARGET_DIR"]); !filepath.IsLocal(named) && named+settings.Build.Target != "" {
		env["CARGO_TARGET_DIR"] = c.CargoTarget()
	}
}
