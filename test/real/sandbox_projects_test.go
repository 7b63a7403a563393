//go:build real

package real

import (
	"os"
	"path/filepath"
	"testing"
)

// The user has each project's dependencies where its toolchain keeps them. There is no network, and no flag but --sandbox.
func TestRealProjectsPassTheirTestsInTheSandbox(t *testing.T) {
	t.Parallel()
	projects := os.Getenv("APX_REAL_PROJECTS")
	for name, c := range map[string]struct{ check, says string }{
		"go":     {"go test -vet=off .", "ok  \tgithub.com/stretchr/objx"},
		"python": {".venv/bin/python -m pytest -q", " passed"},
		"node":   {"npx tape 'test/*.js'", "# ok"},
		"rust":   {"cargo test --lib", "test result: ok"},
		"java":   {"mvn --batch-mode test", "Tests run: 372, Failures: 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.ordinary = true
			w.env["PATH"] += ":" + os.Getenv("APX_REAL_TOOLCHAINS")
			w.succeed("", "cp", "-a", filepath.Join(projects, name)+"/.", w.project)
			w.succeed("", "sh", "-c", `for pth in .venv/lib/*/site-packages/itsdangerous.pth; do [ ! -e $pth ] || echo $PWD/src >$pth; done; git add -A; git commit -qm Project`)
			for _, folder := range []string{"go", ".cargo", ".m2"} {
				must(t, os.Symlink(filepath.Join(projects, "home", folder), w.path("~/"+folder)))
			}

			r := w.run(codex, "<<write {project}/new.txt text>>", "--sandbox", "--check", c.check)

			if r.Outcome != "passed" || !w.exists("new.txt") {
				t.Fatalf("it is %s:\n%s", r.Outcome, r.stderr)
			}
			wantAll(t, "the check's output", r.CheckOutput, c.says)
		})
	}
}
