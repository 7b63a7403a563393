package home

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/price"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Settings is runtimes.toml.
type Settings struct {
	// PluginMirror is a folder that stands in for every download of a plugin.
	PluginMirror string `toml:"plugin_mirror"`
	// DefaultRuntime is for a run that names none, and whose agent does not. It may be a list.
	DefaultRuntime string `toml:"default_runtime"`
	// MaxParallel is how many runs may be at work at once. 0 is no limit, here and for a runtime.
	MaxParallel int `toml:"max_parallel"`
	// OnEnd is a shell command for the end of each chain.
	OnEnd    string                     `toml:"on_end"`
	Projects map[string]ProjectSettings `toml:"project"`
	Runtimes map[string]RuntimeSettings `toml:"runtime"`
	Prices   price.Table                `toml:"price"`
	Forges   map[string]ForgeSettings   `toml:"forge"`
	SandboxSettings
}

// RuntimeSettings is the user's table for one runtime.
type RuntimeSettings struct {
	// Plugin makes the table a variant of that plugin's runtime.
	Plugin string `toml:"plugin"`
	// DevPlugin is an author's own build of the plugin, used whatever the pins say.
	DevPlugin   string              `toml:"dev_plugin"`
	Binary      string              `toml:"binary"`
	Model       string              `toml:"model"`
	Args        []string            `toml:"args"`
	Env         map[string]Variable `toml:"env"`
	Permission  Permission          `toml:"permission"`
	Timeout     Duration            `toml:"timeout"`
	MaxParallel int                 `toml:"max_parallel"`
	SandboxSettings
}

// SettingsPath is where runtimes.toml is.
func (h Home) SettingsPath() string { return h.Path("runtimes.toml") }

// Settings reads runtimes.toml, which need not exist. Runtime names come back in lower case.
func (h Home) Settings() (Settings, error) {
	path := h.SettingsPath()
	text, err := files.ReadTextFile(path)
	if err != nil || text == "" {
		return Settings{}, err
	}
	var settings Settings
	known := `the file takes default_runtime, max_parallel, on_end and plugin_mirror; after them [runtime.ID] tables with plugin, dev_plugin, binary, model, ` +
		`args (a list), env (a table), permission, timeout and max_parallel; [price."MODEL"] tables, with the name in quotes, and input, cached_input and output; ` +
		`[forge."HOST"] tables, with the name in quotes, and kind, url, token_variable and poll; ` +
		`and [project."FOLDER"] tables with check, retries, setup, copy (a list) and base; ` +
		`sandbox (true or false) and the lists allow_host, allow_read, allow_write and allow_env go at the top or in a [runtime.ID] table`
	if err := files.DecodeTOML(path, text, &settings, known); err != nil {
		return Settings{}, err
	}
	runtimes := map[string]RuntimeSettings{}
	for name, r := range settings.Runtimes {
		name, r.Plugin, r.Binary = strings.ToLower(name), strings.ToLower(r.Plugin), Expand(r.Binary)
		if _, twice := runtimes[name]; twice {
			return Settings{}, fault.Usage.Errorf("%s: [runtime.%s] is there twice, in different letter case; keep one", path, name)
		}
		if !IsName(name) {
			return Settings{}, fault.Usage.Errorf("%s: the runtime name %q must be %s", path, name, NameRule)
		}
		if strings.Contains(r.Binary, "/") && !filepath.IsAbs(r.Binary) {
			return Settings{}, fault.Usage.Errorf("%s: the binary of [runtime.%s] must be a name on PATH or an absolute path, not %q", path, name, r.Binary)
		}
		if err := CheckModel(r.Model); err != nil {
			return Settings{}, fault.Usage.Errorf("%s: [runtime.%s]: %w", path, name, err)
		}
		if r.MaxParallel < 0 {
			return Settings{}, badLimit(path)
		}
		if err := r.checkSandbox(); err != nil {
			return Settings{}, fault.Usage.Errorf("%s: [runtime.%s]: %w", path, name, err)
		}
		r.DevPlugin = Expand(r.DevPlugin)
		if r.DevPlugin != "" && !filepath.IsAbs(r.DevPlugin) {
			return Settings{}, fault.Usage.Errorf("%s: the dev_plugin of [runtime.%s] must be an absolute path", path, name)
		}
		runtimes[name] = r
	}
	settings.PluginMirror = Expand(settings.PluginMirror)
	if settings.PluginMirror != "" && !filepath.IsAbs(settings.PluginMirror) {
		return Settings{}, fault.Usage.Errorf("%s: plugin_mirror must be the absolute path of a folder", path)
	}
	if settings.MaxParallel < 0 {
		return Settings{}, badLimit(path)
	}
	if err := settings.checkSandbox(); err != nil {
		return Settings{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	if settings.Prices, err = settings.Prices.Checked(); err != nil {
		return Settings{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	if settings.Forges, err = forgesByHost(settings.Forges); err != nil {
		return Settings{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	settings.Runtimes = runtimes
	settings.Projects, err = projectsByRealPath(path, settings.Projects)
	return settings, err
}

func badLimit(path string) error {
	return fault.Usage.Errorf("%s: max_parallel must be a number of runs, or 0 for no limit", path)
}

// CheckModel refuses a model's name that a CLI could take for something else. The empty one is no choice, and passes.
func CheckModel(name string) error {
	if len(name) > 300 || strings.HasPrefix(name, "-") || name != plain.Line(name, 300) {
		return fmt.Errorf("%q cannot be a model's name; write it as the CLI itself takes it", plain.Line(name, 100))
	}
	return nil
}

// NameRule says in words what IsName checks.
const NameRule = "a lower-case letter followed by up to 63 lower-case letters, digits, - or _"

// IsName tells whether s can name a runtime or a plugin, and so be part of a file name.
func IsName(s string) bool {
	return s != "" && len(s) <= 64 && s[0] >= 'a' && s[0] <= 'z' && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// SlugRule says in words what IsSlug checks.
const SlugRule = "a lower-case letter followed by up to 63 lower-case letters, digits, - or _, with single dots between them if you like"

// IsSlug tells whether s can name an agent, and so a file and a folder.
func IsSlug(s string) bool {
	return IsName(strings.ReplaceAll(s, ".", "-")) && !strings.Contains(s, "..") && !strings.HasSuffix(s, ".")
}

// Variable is the value of an environment variable, which may be typed as a number or a boolean.
type Variable struct{ Value string }

// UnmarshalText expands a leading ~, as a shell would in an assignment.
func (v *Variable) UnmarshalText(text []byte) error {
	v.Value = Expand(string(text))
	return nil
}

// Permission is a permission level as a user types it. The zero value leaves the choice to apx.
type Permission struct{ Level sdk.Permission }

// UnmarshalText refuses a level that does not exist.
func (p *Permission) UnmarshalText(text []byte) error {
	p.Level = sdk.Permission(strings.NewReplacer("_", "-", "readonly", "read-only").Replace(strings.ToLower(string(text))))
	if !slices.Contains(pluginclient.Levels, p.Level) {
		return fmt.Errorf("%q is not a permission level; use one of %s", text, fault.Choices(pluginclient.Levels))
	}
	return nil
}

// Duration is a length of time as a user types it: seconds, or a number with units such as 10m, 1h30m or 7d.
type Duration struct{ time.Duration }

// UnmarshalText refuses a length that is not positive.
func (d *Duration) UnmarshalText(text []byte) error {
	typed, unit := strings.ToLower(strings.TrimSpace(string(text))), time.Second
	number, days := strings.CutSuffix(typed, "d")
	if days {
		unit = 24 * time.Hour
	}
	d.Duration, _ = time.ParseDuration(typed) // 0 unless it has Go's units
	if count, err := strconv.ParseFloat(number, 64); err == nil && math.Abs(count) < float64(math.MaxInt64/unit) {
		d.Duration = time.Duration(count * float64(unit))
	}
	if d.Duration <= 0 {
		return fmt.Errorf("%q is not a length of time; give seconds (600) or a number with a unit (10m, 2h, 7d)", text)
	}
	return nil
}

// Age is a Duration that must have a unit, because a bare 30 is more likely meant as days than as seconds.
type Age struct{ time.Duration }

// UnmarshalText refuses a bare number.
func (a *Age) UnmarshalText(text []byte) error {
	if _, err := strconv.ParseFloat(string(text), 64); err == nil {
		return fmt.Errorf("%s needs a unit, such as %[1]sd or %[1]sh", text)
	}
	return (*Duration)(a).UnmarshalText(text)
}
