package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// InsideVariable is set in a sandbox, to the apx home that it hides.
const InsideVariable = "APX_SANDBOX"

// pathVariables name files or folders that any program may need, and that hold no secret. They can be read inside.
var pathVariables = []string{
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GOROOT", "JAVA_HOME", "RUSTUP_HOME",
}

var baseVariables = slices.Concat(pathVariables, []string{
	"PATH", "HOME", "APX_HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TERM", "TZ", "NO_COLOR", "CI",
	"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION",
})

// CheckVariable refuses what is neither a variable's name nor the start of one with a * after it. It does not repeat a value.
func CheckVariable(pattern string) error {
	name, _, hasValue := strings.Cut(pattern, "=")
	if hasValue {
		return fmt.Errorf("%s has a value; give only the name, and set the variable in your shell", plain.Line(name, 100))
	}
	name = strings.TrimSuffix(name, "*")
	if name == "" || strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return fmt.Errorf("%q is not a variable's name; write it as NPM_TOKEN or AWS_*", plain.Line(pattern, 100))
	}
	return nil
}

// NamesVariable tells whether a pattern that CheckVariable takes stands for a name.
func NamesVariable(pattern, name string) bool {
	start, isStart := strings.CutSuffix(pattern, "*")
	return name == pattern || isStart && start != "" && strings.HasPrefix(name, start)
}

// Variables returns those that enter the sandbox: the base, and any that a pattern names.
func (b Box) Variables(env map[string]string, patterns []string) map[string]string {
	patterns = slices.Concat(baseVariables, patterns)
	inside := map[string]string{}
	for name, value := range env {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return NamesVariable(pattern, name) }) {
			inside[name] = value
		}
	}
	inside["TMPDIR"] = "/tmp"
	inside[InsideVariable] = b.Secret
	return inside
}

// insidePrefix hides a variable from bubblewrap, which runs outside and would obey one such as LD_PRELOAD.
const insidePrefix = "APX_INSIDE_"

// OnlyInside returns an environment entry in a form that takes effect only for the program in the sandbox.
func OnlyInside(entry string) string { return insidePrefix + entry }

// revealed undoes OnlyInside.
func revealed(env []string) []string {
	for i, entry := range env {
		env[i] = strings.TrimPrefix(entry, insidePrefix)
	}
	return env
}

// withProxy leaves nothing to bypass the proxy for, so that it sees each refusal. Node.js takes a proxy only when it is told to.
func withProxy(env []string, address string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"}, name)
	})
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}
