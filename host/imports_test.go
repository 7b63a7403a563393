package host

import (
	"go/scanner"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/apx-runtimes/apx/"

// layers are the host's packages from the bottom up. A package imports only those of lower layers.
var layers = [][]string{
	{"fault", "plain", "process", "frontmatter", "poll", "schema", "metrics", "shell", "price", "batch/mergequeue"}, {"files"}, {"executor", "secret"}, {"install"}, {"sandbox", "git", "spool"}, {"home", "worktree/swap"},
	{"health", "worktree/checkout", "worktree/untracked", "worktree/clone", "worktree/ground", "worktree/redirect"}, {"worktree/snapshot", "worktree/guard"},
	{"apc", "pin", "session", "worktree", "engine", "scaffold", "web"}, {"plugin", "delivery", "conversation", "question", "index", "worktree/apply", "worktree/transfer"},
	{"run"}, {"describe", "forge", "run/enclosing", "run/eventlog", "run/adapter", "run/quota", "run/slot", "run/claim", "run/protect"}, {"run/confine", "run/sandboxcopy", "pool", "forge/transport", "forge/timeline"},
	{"forge/remote", "forge/github", "forge/gitea", "transcript", "run/conclude", "run/hook", "run/check"}, {"run/plan", "run/recovery", "pool/link"}, {"run/backend", "run/watch", "request"}, {"pool/submit", "pool/follower", "pool/server"},
	{"run/supervisor", "service", "batch/taskfile"}, {"batch"}, {"scope", "forge/pulls"}, {"prune", "forge/publish"}, {"forge/follow", "superagent", "doctor", "pool/worker"}, {"api", "mcp", "telegram"}, {"daemon", "cli/term"}, {"cli", "pool/program", "forge/program"},
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, strings.TrimPrefix(path, "host/internal/")) })
}

func TestImportsPointOneWay(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	under := func(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		from := strings.TrimPrefix(fields[0], module)
		if under(from, "host/internal") && layerOf(from) < 0 {
			t.Errorf("%s is in no layer", from)
		}
		for _, imported := range fields[1:] {
			if imported == "os/exec" && under(from, "host") && from != "host/internal/executor" {
				t.Errorf("%s starts programs itself, and not through the executor", from)
			}
			to, ours := strings.CutPrefix(imported, module)
			if ours && (under(to, "host") && !under(from, "host") && !under(from, "cmd") ||
				under(to, "plugins") && !under(from, "plugins") ||
				to == "internal/wire" && under(from, "plugins") ||
				under(from, "host/internal") && under(to, "host") && layerOf(to) >= layerOf(from)) {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
}

func TestHeavyLibrariesStayInTheirOwnPrograms(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", module+"cmd/apx", module+"plugins/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, library := range []string{"nats-io", "go-github", "gitea"} {
		if strings.Contains(string(output), library) {
			t.Errorf("apx or a plugin links %s, which slows each of its starts", library)
		}
	}
}

func TestTheHostNamesNoCLI(t *testing.T) {
	names := []string{"claude", "claude-code", "codex", "opencode", "aider", "cursor-agent", "gemini-cli", "qwen", "qwen-code", "acp", "copilot", "cline", "kilo"}
	sources, _ := filepath.Glob("internal/*/*.go")
	deeper, _ := filepath.Glob("internal/*/*/*.go")
	sources = append(sources, deeper...)
	if len(sources) == 0 {
		t.Fatal("no sources")
	}
	for _, path := range slices.DeleteFunc(sources, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			text, _ := strconv.Unquote(literal)
			isExample := strings.Contains(text, "apx ") && strings.HasPrefix(path, "internal/cli/")
			words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" /.,", r) })
			if kind == token.STRING && !isExample && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) }) {
				t.Errorf("%s has %s", path, literal)
			}
		}
	}
}
