package sandbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/secret"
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
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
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

// Named returns the variables that any of some patterns names.
func Named(env map[string]string, patterns []string) map[string]string {
	named := map[string]string{}
	for name, value := range env {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return NamesVariable(pattern, name) }) {
			named[name] = value
		}
	}
	return named
}

// Variables returns those that enter the sandbox: the base, and any that a pattern names.
func (b Box) Variables(env map[string]string, patterns []string) map[string]string {
	inside := Named(env, slices.Concat(baseVariables, patterns))
	for _, name := range toolchainVariables {
		if value := env[name]; value != "" && len(secret.InURLs(name, value)) == 0 {
			inside[name] = value
		}
	}
	for _, name := range buildCaches {
		if inside[name] == "" && b.Cache != "" {
			inside[name] = filepath.Join(b.Cache, strings.ToLower(name))
		}
	}
	if store := pnpmStore(b.Home, env); files.IsThere(store) {
		inside[pnpmStoreVariable] = store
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

// withProxy has all but the sandbox's own loopback go to the proxy, so that it sees each refusal. Node.js takes a proxy only when it is told to.
func withProxy(env []string, address string, hasAllPorts bool) []string {
	host, port, _ := net.SplitHostPort(address)
	java := javaOptions(host, port, os.Getenv("HOME"))
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if name == "JAVA_TOOL_OPTIONS" {
			java = value + " " + java
		}
		return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY", "JAVA_TOOL_OPTIONS"}, strings.ToUpper(name))
	})
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	if hasAllPorts {
		const loopback = "localhost,127.0.0.1,::1,0.0.0.0"
		env = append(env, "NO_PROXY="+loopback, "no_proxy="+loopback)
	}
	return append(env, "NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS="+java)
}
