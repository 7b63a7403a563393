package apc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/home"
)

// world is a throwaway apx home and a project.
type world struct {
	testing.TB
	home    home.Home
	project Project
}

func newWorld(t testing.TB) *world {
	w := &world{TB: t, home: home.Home(t.TempDir())}
	project, _, err := Init(t.TempDir(), "shop")
	w.check(err)
	w.project = project
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(path, text string) {
	w.Helper()
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	w.check(os.WriteFile(path, []byte(text), 0o600))
}

func (w *world) inProject(name string) string { return filepath.Join(w.project.Root, ".apc", name) }

func (w *world) wantAgents(count int) {
	agents, warnings := w.project.Agents(w.home)
	if len(agents) != count || len(warnings) > 0 {
		w.Fatalf("%d agents, want %d; %q", len(agents), count, warnings)
	}
}

// wantPrompt builds the system prompt of the agent "a", and counts a phrase in it and in its warnings.
func (w *world) wantPrompt(phrase string, count int) {
	system, err := w.project.SystemPrompt(w.home, "a", OnRuntime("r"))
	w.check(err)
	if got := strings.Count(system.Text+strings.Join(system.Warnings, "\n"), phrase); got != count {
		w.Fatalf("%q is there %d times, want %d", phrase, got, count)
	}
}

func names(format string, count int) []string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

// crowds each fill a world with count things of one kind, and return the work that reads them all.
var crowds = map[string]func(w *world, count int) (work func()){
	"agents": func(w *world, count int) func() {
		for _, name := range names("agents/a%d.md", count) {
			w.write(w.inProject(name), "x")
		}
		return func() { w.wantAgents(count) }
	},
	"agents in upper case": func(w *world, count int) func() {
		for _, name := range names("agents/A%d.MD", count) {
			w.write(w.inProject(name), "x")
		}
		return func() { w.wantAgents(count) }
	},
	"imported agents": func(w *world, count int) func() {
		for i := range count {
			w.write(w.inProject(fmt.Sprintf("agents/own%d.md", i)), "x")
			w.write(w.home.Path("agents", fmt.Sprintf("vault%d.md", i)), "x")
		}
		w.project.Imported = append(names("vault%d", count), names("absent%d", count)...)
		return func() { w.wantAgents(2 * count) }
	},
	"skills": func(w *world, count int) func() {
		for _, name := range names("skills/s%d.md", count) {
			w.write(w.inProject(name), "x")
		}
		w.write(w.inProject("agents/a.md"), "---\nskills: "+strings.Join(names("s%d, absent%[1]d", count), ", ")+"\n---\n")
		return func() { w.wantPrompt("was not found", count) }
	},
	"skills that link to one folder": func(w *world, count int) func() {
		w.write(w.inProject("common/skill.md"), "x")
		for _, name := range names("s%d", count) {
			w.write(w.inProject("common/"+name), "x")
			w.check(os.Symlink("../common", w.inProject("skills/"+name)))
		}
		w.write(w.inProject("agents/a.md"), "---\nskills: "+strings.Join(names("s%d", count), ", ")+"\n---\n")
		return func() { w.wantPrompt("Files that this skill names", count) }
	},
	"rules": func(w *world, count int) func() {
		for _, name := range names("rules/r%d.md", count) {
			w.write(w.inProject(name), "---\nalwaysApply: true\n---\nx")
		}
		w.write(w.inProject("agents/a.md"), "x")
		return func() { w.wantPrompt("# Rule:", count) }
	},
	"registered projects": func(w *world, count int) func() {
		var registrations []string
		for _, name := range names("p%d", count) {
			w.write(w.home.Path("agents", name+".md"), "x")
			w.write(w.home.Path(name, manifestPath), `{"agents": {"imported": ["absent"]}}`)
			registrations = append(registrations, fmt.Sprintf(`{"path": %q}`, w.home.Path(name)))
		}
		w.write(w.home.ConfigPath(), `{"projects": [`+strings.Join(registrations, ",")+`]}`)
		return func() {
			_, err := Lookup(w.home, "p1")
			w.check(err)
		}
	},
}

// Listing a folder allocates for each name in it, so allocations show a folder that is listed once for each of its files.
func TestCostGrowsInStepWithAProject(t *testing.T) {
	for name, crowd := range crowds {
		t.Run(name, func(t *testing.T) {
			few := testing.AllocsPerRun(1, crowd(newWorld(t), 50))
			many := testing.AllocsPerRun(1, crowd(newWorld(t), 400))
			if many > 10*few {
				t.Errorf("eight times as many took %.0f allocations in place of %.0f", many, few)
			}
		})
	}
}

func BenchmarkCrowds(b *testing.B) {
	for name, crowd := range crowds {
		for _, count := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, count), func(b *testing.B) {
				work := crowd(newWorld(b), count)
				for b.Loop() {
					work()
				}
			})
		}
	}
}
