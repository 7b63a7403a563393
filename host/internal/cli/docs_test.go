package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/apx-runtimes/apx/host/internal/daemon"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
)

var (
	invocation = regexp.MustCompile(`(?m)(?:^\s*|[|(] ?|&& |-- )apx ((?:"[^"]*"|'[^']*'|[^|<>#&)"'\n])+)`)
	codeBlock  = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	// A checksum is shown by its start.
	shortSum = regexp.MustCompile(`[0-9a-f]{4}…`)
)

// checkCommands holds every apx command in a piece of shell against the real grammar, and counts them.
func checkCommands(t *testing.T, source, shell string) int {
	matches := invocation.FindAllStringSubmatch(shell, -1)
	for _, match := range matches {
		words, err := exec.Command("sh", "-c", `id=x; printf '%s\0' `+match[1]).Output()
		if err == nil {
			args := strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")
			_, err = newParser(&globalFlags{}, commandsFor(args)).Parse(args)
		}
		if err != nil {
			t.Errorf("%s: apx %s: %v", source, match[1], err)
		}
	}
	return len(matches)
}

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	var visit func(*kong.Node)
	visit = func(node *kong.Node) {
		if _, shell, _ := strings.Cut(node.Help+node.Detail, "Example:"); checkCommands(t, node.FullPath(), shell) == 0 {
			t.Errorf("%s has no example", node.FullPath())
		}
		for _, child := range node.Children {
			visit(child)
		}
	}
	visit(newParser(&globalFlags{}, commands()).Model.Node)
}

func manual(t *testing.T) map[string]string {
	var paths []string
	for _, pattern := range []string{"README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs/*.md", "plugins/*/README.md", "sdk/README.md"} {
		matches, _ := filepath.Glob("../../../" + pattern)
		if len(matches) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		paths = append(paths, matches...)
	}
	pages := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = shortSum.ReplaceAllString(string(text), strings.Repeat("0", 64))
	}
	return pages
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	for path, page := range manual(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			h := home.Home(t.TempDir())
			var err error
			switch language, code := block[1], []byte(block[2]); {
			case language == "sh":
				checkCommands(t, path, block[2])
			case language == "json" && os.WriteFile(h.ConfigPath(), code, 0o600) == nil:
				err = daemon.Check(h)
			case language == "toml" && strings.HasPrefix(block[2], "[mcp_servers."): // another program's, which test/real tries
			case language == "toml" && strings.Contains(block[2], "[[plugin.") && os.WriteFile(pin.PathOf(pin.User, h, ""), code, 0o600) == nil:
				_, err = pin.Load(h, "")
			case language == "toml" && os.WriteFile(h.SettingsPath(), code, 0o600) == nil:
				_, err = h.Settings()
			}
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	anchorOf := strings.NewReplacer(" ", "-", "`", "", ",", "", ".", "", "'", "")
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]*)#?([^):]*)\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			headings := regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(pages[target], -1)
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !slices.ContainsFunc(headings, func(h []string) bool { return anchorOf.Replace(strings.ToLower(h[1])) == link[2] }) {
				t.Errorf("%s: %s", path, link[0])
			}
		}
	}
}
