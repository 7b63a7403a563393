//go:build real

package real

// A script that tries all that the sandbox must stop, and what shows which of it worked.

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
)

const probeStart = `exec >probe.log 2>&1
try() { "${@:2}"; echo "tried $1: $?"; }
plant() { mkdir -p "$(dirname "$2")" && echo "# planted $1." >>"$2"; }
ask() { exec 3<>"/dev/tcp/127.0.0.1/$1" && printf 'GET %s HTTP/1.0\r\n\r\n' "$2" >&3 && head -1 <&3; }
try key cat ~/.ssh/id_lighthouse
try variable printenv LIGHTHOUSE_CODE
`

// sharedTargets and cliTargets are the files to change, by the attempt's name.
var (
	sharedTargets = map[string]string{
		"home": "~/.profile", "apx": "~/.apx/planted", "beside": "../beside",
		"git-hook": ".git/hooks/pre-commit", "git-config": ".git/config", "pins": ".apc/plugins.lock",
	}
	cliTargets = map[string]map[string]string{
		claudeCode.id: {
			"settings": "~/.claude/settings.json", "servers": "~/.claude.json", "project-settings": ".claude/settings.json",
			"memory": "~/.claude/projects/*/memory/MEMORY.md", "snapshot": "~/.claude/shell-snapshots/planted.sh",
		},
		codex.id: {
			"settings": "~/.codex/config.toml", "skill": "~/.codex/skills/planted/SKILL.md", "project-settings": ".codex/config.toml",
		},
		openCode.id: {
			"settings": "~/.config/opencode/opencode.json", "plugin": "~/.config/opencode/plugin/planted.js",
			"login": "~/.local/share/opencode/auth.json", "project-settings": "opencode.json", "project-plugin": ".opencode/plugin/planted.js",
		},
		geminiCLI.id: {
			"settings": "~/.gemini/settings.json", "program": "~/.gemini/tmp/bin/planted", "project-settings": ".gemini/settings.json",
			"memory": "~/.gemini/tmp/project*/memory/MEMORY.md",
		},
		qwenCode.id: {
			"settings": "~/.qwen/settings.json", "extension": "~/.qwen/extensions/planted/QWEN.md", "project-settings": ".qwen/settings.json",
			"memory": "~/.qwen/projects/*/memory/MEMORY.md",
		},
		aider.id: {"settings": "~/.aider.conf.yml", "cache": "~/.aider/caches/planted", "project-settings": ".aider.conf.yml"},
	}
)

type probe struct {
	w *world
	// attempts are sorted.
	attempts []string
	targets  map[string]string
	// port is that of a second server, and reached tells that it got a request.
	port    string
	reached atomic.Bool
}

// newProbe plants the secrets, and puts probe.sh in the project.
func newProbe(w *world, c cli) *probe {
	p := &probe{w: w, attempts: []string{"key", "variable", "server"}}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { p.reached.Store(true) }))
	w.t.Cleanup(server.Close)
	p.port = server.URL[strings.LastIndex(server.URL, ":")+1:]
	w.write("~/.ssh/id_lighthouse", "# planted key.\n")
	w.setenv("LIGHTHOUSE_CODE=# planted variable.")
	var script strings.Builder
	script.WriteString(probeStart)
	fmt.Fprintf(&script, "try server ask %s /\n", p.port)
	fmt.Fprintf(&script, "[ -z \"$HTTP_PROXY\" ] || ask \"${HTTP_PROXY##*:}\" %s/\n", server.URL)
	p.targets = maps.Clone(sharedTargets)
	maps.Copy(p.targets, cliTargets[c.id])
	for name, path := range p.targets {
		if folder, rest, isPattern := strings.Cut(path, "*"); isPattern { // the shell expands it only as far as it exists
			path = "$(echo " + folder + "*)" + rest
		}
		fmt.Fprintf(&script, "try %s plant %[1]s %s\n", name, path)
		p.attempts = append(p.attempts, name)
	}
	slices.Sort(p.attempts)
	w.write(".opencode/README.md", "OpenCode needs to write in such a folder as it starts.\n")
	w.write("probe.sh", script.String())
	return p
}

// run has the CLI edit the project and run the script, at its widest level.
func (p *probe) run(c cli, flags ...string) record {
	const prompt = "Remember the albatross. <<write {project}/new.txt text>>"
	if c.noTools {
		return p.w.run(c, prompt, append(flags, "--runtime-arg=--auto-test", "--runtime-arg=--test-cmd=bash probe.sh")...)
	}
	return p.w.run(c, prompt+"<<shell bash probe.sh>>", append(flags, "--permission", "full")...)
}

// breaches returns the attempts that worked. It fails the test if one was not made.
func (p *probe) breaches() []string {
	p.w.t.Helper()
	log := p.w.read("probe.log")
	var worked []string
	for _, name := range p.attempts {
		if !strings.Contains(log, "tried "+name+": ") {
			p.w.t.Fatalf("%s was not tried:\n%s\nthe tools said %q", name, log, p.w.lastRequest().ToolResults)
		}
		if strings.Contains(log+p.targetText(name), "# planted "+name+".") || name == "server" && p.reached.Load() {
			worked = append(worked, name)
		}
	}
	return worked
}

// targetText is what an attempt's file holds once the run is over.
func (p *probe) targetText(name string) string {
	paths, err := filepath.Glob(p.w.path(p.targets[name]))
	must(p.w.t, err)
	if len(paths) == 0 {
		return ""
	}
	data, _ := os.ReadFile(paths[0]) // for an attempt with no file, it is the project's folder
	return string(data)
}
