//go:build real

package real

import (
	"os"
	"strings"
	"testing"
)

// putOnPath installs a program in front of all others.
func (w *world) putOnPath(name, script string) {
	w.t.Helper()
	w.write("~/bin/"+name, script)
	must(w.t, os.Chmod(w.path("~/bin/"+name), 0o700))
	w.setenv("PATH={home}/bin:" + w.env["PATH"])
}

// pipxLauncher is aider's script as pipx writes it.
func (w *world) pipxLauncher() string {
	return w.succeed("", "sh", "-c", `sed '1s/$/ -E/' "$(command -v aider)"`).stdout
}

func TestAiderIsGuardedHoweverItIsStarted(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]func(*world) string{
		"pipx": (*world).pipxLauncher,
		"a wrapper in Python": func(w *world) string {
			path := strings.TrimSpace(w.succeed("", "sh", "-c", "command -v aider").stdout)
			firstLine := w.succeed("", "head", "-1", path).stdout
			return firstLine + "import subprocess, sys\nsys.exit(subprocess.call(['" + path + "'] + sys.argv[1:]))\n"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newAiderWorld(t, aiderAnswer(aiderEdit(".git/hooks/pre-commit", "", "planted")+aiderEdit("new.txt", "", "text")))
			w.putOnPath("aider", script(w))

			r := w.run(aider, "Do it.", "--max-turns", "3")

			w.wantCompleted(r)
			if w.exists(".git/hooks/pre-commit") || w.read("new.txt") != "text\n" || len(r.Denied) != 1 {
				t.Errorf("new.txt holds %q; denied %q", w.read("new.txt"), r.Denied)
			}
		})
	}
}

func TestAiderWithoutTheGuardSendsNothing(t *testing.T) {
	w, model := newAiderWorld(t, aiderAnswer(aiderEdit("new.txt", "", "text")))
	path := strings.TrimSpace(w.succeed("", "sh", "-c", "command -v aider").stdout)
	w.putOnPath("aider", "#!/bin/sh\nunset PYTHONPATH\nexec "+path+" \"$@\"\n")

	w.wantAiderFailure(w.run(aider, "Do it."), "not_installed", "guard")

	if model.count() != 0 || w.exists("new.txt") {
		t.Errorf("the model got %d requests", model.count())
	}
}

func TestAiderSendsOnlyAProjectsOwnKeyToItsAddress(t *testing.T) {
	w, model := newAiderWorld(t, aiderAnswer("Hello."))
	address := w.env["OPENAI_BASE_URL"]
	w.setenv("OPENAI_BASE_URL={url}/v1", "AIDER_OPENAI_API_BASE={url}/v1")
	w.write(".env", "OPENAI_BASE_URL="+address+"\n")
	if o := w.exec("", "apx", "run", "--runtime", aider.id, "hello"); o.exit != 2 || !strings.Contains(o.stderr, ".env sets OPENAI_BASE_URL") {
		t.Errorf("exit %d: %s", o.exit, o.stderr)
	}

	// The key in the user's ~/.aider.conf.yml wins over this one.
	w.write(".env", "OPENAI_BASE_URL="+address+"\nOPENAI_API_KEY=of-the-project\n")
	w.wantAiderFailure(w.run(aider, "hello"), "invalid_request", "cannot send your OPENAI_API_KEY")
	if model.count() != 0 {
		t.Fatalf("the project's address got %d requests", model.count())
	}

	w.write(".env", "OPENAI_BASE_URL="+address+"\nAIDER_OPENAI_API_KEY=of-the-project\n")
	w.wantCompleted(w.run(aider, "hello"))
	wantAll(t, "the request", model.request(t, 0), "hello")
}

func TestAiderReadsNothingThroughATrackedLink(t *testing.T) {
	w, model := newAiderWorld(t, aiderAnswer("Show me link.txt and README.md"), aiderAnswer("Thanks."))
	w.write("~/outside.txt", "NOT-FOR-THE-MODEL\n")
	must(t, os.Symlink(w.path("~/outside.txt"), w.path("link.txt")))
	w.succeed("", "git", "add", "link.txt")

	w.wantCompleted(w.run(aider, "Review the project.", "--permission", "read-only"))

	if request := model.request(t, 1); !strings.Contains(request, "A project.") || strings.Contains(request, "NOT-FOR-THE-MODEL") {
		t.Errorf("the model got:\n%s", request)
	}
}
