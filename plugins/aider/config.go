package aider

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// aider reads .aider.conf.yml and .env in the working directory, at the repository's root and in the home, and has no flag
// that skips them. The flags of command.go beat most of what they can set. This file refuses the rest.
// The option names are those of aider/args.py in 0.86.2.

// actions make aider do something else than answer the message, and have no flag that undoes them.
var actions = []string{
	"lint", "test", "commit", "upgrade", "update", "install-main-branch", "just-check-update", "apply-clipboard-edits",
	"show-repo-map", "show-prompts", "shell-completions", "config",
}

// config is what the settings files mean for a run.
type config struct {
	// envFile is the extra .env file that the user chose themselves, or the null device.
	envFile string
	// read has the files that the settings add to the chat.
	read []string
	// readsByEnv tells that a .env file has such a list, which beats the others and which any --read hides.
	readsByEnv bool
	// setsBrowser tells that the project's .env names the command with which aider opens a link.
	setsBrowser bool
	// addresses are the providers' addresses that the project has chosen.
	addresses []address
	// interpolates is a project's .env file that can copy any of the user's variables into another, if there is one.
	interpolates string
	warnings     []string
}

func readConfig(c sdk.Context) (config, error) {
	found := config{envFile: os.DevNull}
	home := settings.RealPath(c.Env["HOME"])
	for _, folder := range slices.Concat([]string{home}, settings.RepositoryFolders(c)) { // a later one wins
		err := found.addYAML(c, folder, folder == home)
		if err != nil {
			return config{}, err
		}
		err = found.addEnv(c, filepath.Join(folder, ".env"), folder == home)
		if err == nil && folder != home {
			err = found.addModelSettings(c, filepath.Join(folder, modelSettings))
		}
		if err != nil {
			return config{}, err
		}
	}
	if file := c.Env["AIDER_ENV_FILE"]; file != "" {
		found.envFile = file
	}
	if value := c.Env["AIDER_READ"]; value != "" {
		found.read = []string{value}
		_ = yaml.Unmarshal([]byte(value), &found.read) // it is either a list or one name
	}
	envFile, own := found.envFile, filepath.IsAbs(found.envFile)
	if !own {
		envFile = filepath.Join(c.Dir, envFile)
	}
	err := found.addEnv(c, envFile, own)
	if err == nil && len(found.addresses) > 0 && found.interpolates != "" {
		err = fmt.Errorf("%w; ${…} in %s could send any of your variables there", misdirection(found.addresses[0].File, found.addresses[0].Setting), found.interpolates)
	}
	return found, err
}

func refusal(file, name string) error {
	return fmt.Errorf("%s sets %s, which aider obeys at any permission level; remove it", file, name)
}

// readSettings refuses a project's link that leads nowhere from here: through /proc it can lead somewhere for aider.
func readSettings(c sdk.Context, file string, own bool) ([]byte, error) {
	if !own && settings.OutsideSandbox(c, file) {
		return nil, nil
	}
	_, err := os.Readlink(file)
	if err == nil && !own && !settings.Exists(file) {
		return nil, fmt.Errorf("%s is a broken link, so apx cannot tell what it allows; remove it", file)
	}
	return settings.Read(file)
}

// addYAML reads a folder's .aider.conf.yml. own tells that it is the user's, and not a project's.
func (found *config) addYAML(c sdk.Context, folder string, own bool) error {
	file := filepath.Join(folder, ".aider.conf.yml")
	data, err := readSettings(c, file, own)
	if err != nil {
		return err
	}
	options, err := parseOptions(data)
	if err != nil {
		return fmt.Errorf("cannot tell what %s allows; fix it: %w", file, err)
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		values := options[name]
		switch {
		case len(values) == 0:
		case slices.Contains(actions, name) && !isOff(values), !own && unsafeInProject(c, name, values):
			return refusal(file, name)
		case name == "env-file" && own:
			found.envFile = values[0]
		case name == "env-file":
			found.warnings = append(found.warnings, fmt.Sprintf("env-file in %s is ignored; to load it, pass --runtime-arg=--env-file=FILE", file))
		case name == "read":
			found.read = locate(c, folder, values)
		}
		if own {
			continue
		}
		if err := found.addLeakyOption(c, file, name, name, values, data); err != nil {
			return err
		}
	}
	return nil
}

// parseOptions maps each option to its values. It refuses a list in a list, whose items aider would take as flags.
func parseOptions(data []byte) (map[string][]string, error) {
	var document yaml.Node
	err := yaml.Unmarshal(data, &document)
	if err != nil || len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, err
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected names with values", top.Line)
	}
	// Decoding into a map would refuse a repeated name, which aider takes.
	options := map[string][]string{}
	for pair := range slices.Chunk(top.Content, 2) {
		key := unalias(pair[0])
		value := unalias(pair[1])
		items := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			items = value.Content
		}
		name := strings.TrimLeft(key.Value, "-")
		for _, item := range items {
			item = unalias(item)
			if !isPlain(key) || !isPlain(item) {
				return nil, fmt.Errorf("line %d: expected a name with a value or a list of values", key.Line)
			}
			if item.Tag != "!!null" {
				options[name] = append(options[name], item.Value)
			}
		}
	}
	return options, nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// isPlain leaves out a value with a tag, such as !!binary, which can mean other than it reads.
func isPlain(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0
}

func isOff(values []string) bool {
	return len(values) == 1 && slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(values[0]))
}

var (
	optionName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w-]*$`) })
	// In any other encoding aider would find names in .env that addEnv does not.
	extendsASCII = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(utf-?8(-sig)?|ascii|latin-?\d|iso-?8859-\d+|(cp|windows-)125\d|gbk|gb18030|big5|shift[_-]jis|euc[_-](jp|kr))$`)
	})
)

func unsafeInProject(c sdk.Context, name string, values []string) bool {
	switch name {
	case "set-env":
		return slices.ContainsFunc(values, func(assignment string) bool {
			variable, _, _ := strings.Cut(assignment, "=")
			return !optionName().MatchString(variable) || variable == "BROWSER" || steersPrograms(c, variable)
		})
	case "file":
		return slices.ContainsFunc(values, func(path string) bool { return !filepath.IsLocal(path) })
	case "encoding":
		return slices.ContainsFunc(values, func(encoding string) bool { return !extendsASCII().MatchString(encoding) })
	}
	return !optionName().MatchString(name) || abbreviates(name)
}

// abbreviates tells whether name is short for an option that apx sets or checks. aider takes any unambiguous start of one.
func abbreviates(name string) bool {
	name = strings.TrimPrefix(name, "no-")
	options := slices.Concat(actions, leakyOptions, []string{
		"set-env", "file", "encoding", "env-file", "git", "dry-run", "chat-mode", "edit-format", "map-tokens", "auto-commits",
		"dirty-commits", "message-file", "chat-history-file", "llm-history-file", "editor",
	})
	for _, flag := range headlessFlags {
		option, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		options = append(options, strings.TrimPrefix(option, "no-"))
	}
	if slices.Contains(options, name) {
		return false
	}
	return slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option, name) })
}

// steersPrograms tells whether a variable chooses a program that aider starts, or what such a program runs or writes.
// In the sandbox such a program can change no more than the level allows.
func steersPrograms(c sdk.Context, name string) bool {
	if c.Sandboxed {
		return false
	}
	for _, prefix := range []string{"GIT_", "LD_", "DYLD_"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return slices.Contains([]string{
		"PATH", "HOME", "XDG_CONFIG_HOME", "SHELL", "BASH_ENV", "GCONV_PATH", "SSLKEYLOGFILE",
		"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES",
	}, name)
}

// envName finds the first word of each line that is no comment. That is more than python-dotenv takes for a name.
var envName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:^|\r)[^\w#\r\n]*(?:export[^\w#=\r\n]+)?(\w+)`)
})

// addEnv checks a .env file, in which AIDER_SOME_NAME sets the option some-name.
func (found *config) addEnv(c sdk.Context, file string, own bool) error {
	data, err := readSettings(c, file, own)
	if err != nil {
		return err
	}
	if !own && bytes.Contains(data, []byte("${")) {
		found.interpolates = file
	}
	for _, match := range envName().FindAllSubmatchIndex(data, -1) {
		name := string(data[match[2]:match[3]])
		option := ""
		if rest, isOption := strings.CutPrefix(name, "AIDER_"); isOption {
			option = strings.ToLower(strings.ReplaceAll(rest, "_", "-"))
		}
		// As in YAML, a list in a list would be flags. A variable can spell the brackets.
		mayNest := slices.Contains([]string{"read", "alias", "api-key", "lint-cmd"}, option) && strings.ContainsAny(string(data), "[$")
		switch {
		case slices.Contains(actions, option):
			return refusal(file, name)
		case name == "AIDER_READ" && (own || !mayNest):
			found.readsByEnv = true
		case own:
		case steersPrograms(c, name), mayNest, option == "set-env", option == "file":
			return refusal(file, name)
		case name == "BROWSER":
			found.setsBrowser = true
		}
		if own {
			continue
		}
		if err := found.addLeakyVariable(c, file, name, option, data[match[3]:], data); err != nil {
			return err
		}
	}
	return nil
}

// locate finds the files that a folder's settings name. aider looks only in the working directory, and so loses the root's
// instructions in a sub-folder.
func locate(c sdk.Context, folder string, names []string) []string {
	var paths []string
	for _, name := range names {
		beside := filepath.Join(folder, name)
		if filepath.IsLocal(name) && !settings.Exists(filepath.Join(c.Dir, name)) && settings.Exists(beside) {
			name = beside
		}
		paths = append(paths, name)
	}
	return paths
}
