package sandbox

// What the toolchains of the main languages keep in the user's home.

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// toolchainVariables enter unless they hold a credential.
var toolchainVariables = []string{
	"GOPATH", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN", "GOPROXY", "GOPRIVATE", "GONOSUMDB", "GONOPROXY", "GOSUMDB", "GOENV", "CGO_ENABLED",
	"CARGO_HOME", "RUSTUP_TOOLCHAIN", "GRADLE_USER_HOME", "MAVEN_HOME", "UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "COREPACK_HOME", "PNPM_HOME",
}

// buildCaches are the variables that name a cache which goes by content, so that tasks can share it.
var buildCaches = []string{"GOCACHE", "GOLANGCI_LINT_CACHE", "CCACHE_DIR", "SCCACHE_DIR", "PIP_CACHE_DIR"}

// toolchainHome is one toolchain's part of the home. It never has a file that is only for credentials.
type toolchainHome struct {
	// programs are those of which one must be on PATH.
	programs []string
	// downloads get a layer, installed can be read, and of settings there is a copy without its secrets.
	downloads, installed, settings []string
}

func toolchainHomes(home string, env map[string]string) []toolchainHome {
	under := func(variable, folder, name string) string { return cmp.Or(env[variable], filepath.Join(folder, name)) }
	in := func(folder string, names ...string) (all []string) {
		for _, name := range names {
			all = append(all, filepath.Join(folder, name))
		}
		return all
	}
	cache, data := under("XDG_CACHE_HOME", home, ".cache"), under("XDG_DATA_HOME", home, ".local/share")
	goSettings := under("GOENV", under("XDG_CONFIG_HOME", home, ".config"), "go/env")
	cargo := under("CARGO_HOME", home, ".cargo")
	return []toolchainHome{
		{programs: []string{"go"}, downloads: []string{goModules(home, goSettings, env)}, settings: []string{goSettings}},
		{programs: []string{"cargo"}, downloads: in(cargo, "registry", "git"), settings: in(cargo, "config.toml", "config")},
		{
			programs: []string{"java"}, installed: in(home, ".m2/toolchains.xml"),
			downloads: append(in(home, ".m2/repository", ".m2/wrapper"), in(under("GRADLE_USER_HOME", home, ".gradle"), "caches", "wrapper", "jdks")...),
		},
		{programs: []string{"uv"}, downloads: []string{under("UV_CACHE_DIR", cache, "uv")}, installed: []string{under("UV_PYTHON_INSTALL_DIR", data, "uv/python")}},
		{programs: []string{"poetry"}, downloads: in(cache, "pypoetry/virtualenvs")},
		{programs: []string{"npm"}, downloads: in(home, ".npm/_cacache"), installed: in(cache, "ms-playwright")},
		{programs: []string{"pnpm", "yarn"}, downloads: []string{under("COREPACK_HOME", cache, "node/corepack"), filepath.Join(home, ".yarn/berry/cache")}},
		{programs: []string{"pnpm"}, downloads: []string{pnpmStore(home, env), filepath.Join(cache, "pnpm")}},
	}
}

// pnpmStoreVariable must be set inside, or pnpm gives up a store that is on another mount than the project.
const pnpmStoreVariable = "PNPM_CONFIG_STORE_DIR"

func pnpmStore(home string, env map[string]string) string {
	data := cmp.Or(env["XDG_DATA_HOME"], filepath.Join(home, ".local/share"))
	return cmp.Or(env[pnpmStoreVariable], filepath.Join(cmp.Or(env["PNPM_HOME"], filepath.Join(data, "pnpm")), "store"))
}

// goModules returns Go's module cache, without the time that asking Go would take.
func goModules(home, settingsFile string, env map[string]string) string {
	text, _ := files.Read(settingsFile) // Most users have none.
	setting := func(name string) string {
		_, rest, _ := strings.Cut("\n"+string(text), "\n"+name+"=")
		value, _, _ := strings.Cut(rest, "\n")
		return cmp.Or(env[name], value)
	}
	first, _, _ := strings.Cut(cmp.Or(setting("GOPATH"), filepath.Join(home, "go")), ":")
	return cmp.Or(setting("GOMODCACHE"), filepath.Join(first, "pkg/mod"))
}

func (v *view) addToolchainHomes(b Box) {
	for _, t := range toolchainHomes(b.Home, b.Outside) {
		isOnPath := false
		for _, program := range t.programs {
			_, err := probe.Find(program, b.SearchPath)
			isOnPath = isOnPath || err == nil
		}
		if !isOnPath {
			continue
		}
		v.addAll(t.installed, readable)
		for _, path := range t.downloads {
			v.addDownloads(path)
		}
		for _, path := range t.settings {
			v.addWithoutSecrets(path)
		}
	}
}

// addWithoutSecrets leaves a file alone that the user has allowed.
func (v *view) addWithoutSecrets(path string) {
	text, err := files.Read(path)
	if err != nil || v.accessTo(paths.Real(path)).showsHost() {
		return
	}
	if file := v.add(path, copied); file != "" {
		v.contents[file] = []byte(new(secret.Set).Add(secret.InFile(file)).Redact(string(text)))
	}
}

// addPythonBehind shows the Python that a virtual environment links to. A run may have made that link, so it counts only if it leads to a Python.
func (v *view) addPythonBehind(environment string) {
	if !filepath.IsAbs(environment) || files.Size(filepath.Join(environment, "pyvenv.cfg")) == 0 {
		return
	}
	found, err := resolve(filepath.Join(environment, "bin", "python"), nil)
	prefix := filepath.Dir(filepath.Dir(found.path))
	isPython := strings.HasPrefix(filepath.Base(found.path), "py") && len(sdk.FindFiles(prefix, "lib/py*/os.py")) > 0
	if err != nil || !isPython || paths.Inside(prefix, v.home) || insideAny(prefix, v.untrusted) {
		return
	}
	v.addLinks(found)
	for _, name := range append([]string{"bin"}, libraries...) {
		v.add(filepath.Join(prefix, name), readable)
	}
}

// addEnvironments does that for each environment that the project or the user's shell may use.
func (v *view) addEnvironments(b Box) {
	environments := append(sdk.FindFiles(b.Dir, "*env*"), b.Outside["VIRTUAL_ENV"])
	if s := b.StandIn; s != nil {
		environments = append(environments, sdk.FindFiles(s.Source, "*env*")...)
		for _, borrowed := range s.Borrowed {
			environments = append(environments, borrowed.Source)
		}
	}
	if active := b.Outside["VIRTUAL_ENV"]; files.IsThere(filepath.Join(active, "pyvenv.cfg")) {
		v.addDownloads(active)
	}
	for _, environment := range environments {
		v.addPythonBehind(environment)
	}
}

// javaOptions tells the JVM what it does not take from any other variable: the proxy and the home.
// The last has Maven use a download from any mirror, since the settings that name the mirror are hidden.
func javaOptions(proxyHost, proxyPort, home string) string {
	return fmt.Sprintf(`-Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s "-Duser.home=%s" `+
		"-Daether.connector.http.useSystemProperties=true -Daether.enhancedLocalRepository.trackingFilename=_apx.repositories", proxyHost, proxyPort, home)
}
