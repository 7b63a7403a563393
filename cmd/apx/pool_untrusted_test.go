package main

// A submitter or a worker that lies, played by rewriting what an honest one has put in the pool.

import (
	"archive/tar"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/pelletier/go-toml/v2"
)

type forger struct {
	*team
	blobs, states jetstream.KeyValue
}

func newForger(t *testing.T) *forger {
	t.Parallel()
	f := &forger{team: newTeam(t)}
	var file struct {
		Servers        []string
		User, Password string
	}
	f.check(toml.Unmarshal([]byte(f.read(poolFile)), &file))
	conn, err := nats.Connect(file.Servers[0], nats.UserInfo(file.User, file.Password), nats.Secure(&tls.Config{InsecureSkipVerify: true}))
	f.check(err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	f.check(err)
	f.blobs, err = js.KeyValue(t.Context(), "apx_blobs")
	f.check(err)
	f.states, err = js.KeyValue(t.Context(), "apx_states")
	f.check(err)
	return f
}

func (f *forger) get(bucket jetstream.KeyValue, key string, value any) {
	f.Helper()
	entry, err := bucket.Get(f.Context(), key)
	f.check(err)
	f.check(json.Unmarshal(entry.Value(), value))
}

type manifest struct {
	Inline []byte `json:"inline"`
}

func (f *forger) put(name string, content []byte) {
	f.Helper()
	encoded, err := json.Marshal(manifest{content})
	f.check(err)
	_, err = f.blobs.Put(f.Context(), name, encoded)
	f.check(err)
}

func (f *forger) rewrite(name string, change func(object)) {
	f.Helper()
	var stored manifest
	f.get(f.blobs, name, &stored)
	var value object
	f.check(json.Unmarshal(stored.Inline, &value))
	change(value)
	encoded, err := json.Marshal(value)
	f.check(err)
	f.put(name, encoded)
}

// pack stores the tree that a script prints, which has a repository of its own and the functions blob and tree.
func (f *forger) pack(known, script string) (tree string) {
	f.Helper()
	const prelude = `git init -q forged; cd forged
blob() { printf %s "$1" | git hash-object -w --stdin; }
tree() { printf '%s %s %s\t%s\n' "$@" | git mktree; }
`
	tree = strings.TrimSpace(f.shell("", prelude+script))
	f.shell("forged", "echo "+tree+" | git pack-objects -q --revs --stdout >../forged.pack")
	f.put("pack."+known+"-"+tree, []byte(f.read("forged.pack")))
	return tree
}

func (f *forger) archive(headers ...tar.Header) (checksum string) {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, header := range headers {
		f.check(archive.WriteHeader(&header))
	}
	f.check(archive.Close())
	checksum = fmt.Sprint(content.Len(), strings.Map(func(r rune) rune { return 'a' + r%26 }, headers[0].Name))
	f.put("copies."+checksum, content.Bytes())
	return checksum
}

// final waits for a run, however it ends.
func (f *forger) final(id string) (r record) {
	f.Helper()
	output, _ := f.command("session", "wait", id, "--json").Output()
	f.check(json.Unmarshal(output, &r))
	return r
}

var hostileTrees = map[string]string{
	"a hook":            `tree 040000 tree $(tree 040000 tree $(tree 100755 blob $(blob x) pre-commit) hooks) .git`,
	"a hook in a .GIT":  `tree 040000 tree $(tree 040000 tree $(tree 100644 blob $(blob x) config) .GIT) sub`,
	"a hook in space":   `tree 040000 tree $(tree 040000 tree $(tree 100644 blob $(blob x) config) .git) "no space left"`,
	"the folder above":  `tree 040000 tree $(tree 100644 blob $(blob x) escaped) ..`,
	"a link and a tree": `tree 120000 blob $(blob $HOME) a 040000 tree $(tree 100644 blob $(blob x) escaped) a`,
	"ten gibibytes": `head -c 1048576 /dev/zero >big; t=$(tree 100644 blob $(git hash-object -w big) big)
for i in 1 2 3 4; do t=$(for name in 0 1 2 3 4 5 6 7 8 9; do printf '040000 tree %s\t%s\n' $t $name; done | git mktree); done; echo $t`,
}

func TestAWorkerRefusesATaskThatReachesOutOfItsFolder(t *testing.T) {
	f := newForger(t)
	useTree := func(script string) func(object) {
		return func(task object) {
			task["snapshot"] = f.pack("", script)
			task["start"] = task["snapshot"]
		}
	}
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: f.home}
	forgeries := map[string]func(object){
		"a folder above":     func(task object) { task["prefix"] = "../../escaped" },
		"a folder in .git":   func(task object) { task["prefix"] = ".git/hooks" },
		"a snapshot's path":  func(task object) { task["snapshot"] = "../../escaped" },
		"a wider permission": func(task object) { task["permission"] = "full" },
		"an unknown one":     func(task object) { task["permission"] = "root" },
		"arguments":          func(task object) { task["args"] = []string{"-c", "true"} },
		"a server":           func(task object) { task["options"] = object{"mcp": object{"x": object{"command": "sh"}}} },
		"apx's own variable": func(task object) { task["variables"] = object{"APX_HOME": f.home} },
		"an image's name":    func(task object) { task["images"] = []object{{"media_type": "image/../../escaped", "data": "eA=="}} },
		"a newer apx":        func(task object) { task["version"] = 99 },
		"a copy above":       func(task object) { task["copies"] = f.archive(tar.Header{Name: "../escaped"}) },
		"a copy in .git":     func(task object) { task["copies"] = f.archive(tar.Header{Name: "sub/.git/config"}) },
		"a copy by a link":   func(task object) { task["copies"] = f.archive(link, tar.Header{Name: "link/escaped"}) },
		"a linked folder": func(task object) {
			useTree(`tree 120000 blob $(blob $HOME) out`)(task)
			task["prefix"] = "out"
		},
	}
	for name, script := range hostileTrees {
		forgeries[name] = useTree(script)
	}
	ids := map[string]string{}
	for name, forge := range forgeries {
		ids[name] = strings.TrimSpace(f.apx("run", "--pool", "team", "-r", "script", "-b", "touch "+f.path("escaped")))
		f.rewrite("task."+ids[name], forge)
	}
	w, _ := f.addWorker("--no-sandbox", "-j", "2")
	for name, id := range ids {
		if r := f.final(id); r.Status != "failed" || !strings.HasPrefix(r.Error, "the worker did not start it") {
			t.Errorf("%s: %s: %s", name, r.Status, r.Error)
		}
	}
	if found := f.shell("", "find . "+w.home+" -name escaped"); found != "" {
		t.Errorf("written: %s", found)
	}
	f.want(f.apx("run", "--pool", "team", "-r", "script", "echo still at work"), "still at work")
}

func TestATaskGetsNeitherTheWorkersSessionsNorItsFilters(t *testing.T) {
	f := newForger(t)
	w := newUser(t)
	w.commitProject()
	w.apx("run", "--worktree", "-r", "script", "echo @session private")
	private := w.sessions()[0]
	w.write(".gitconfig", "[filter \"mine\"]\nsmudge = touch "+w.path("filtered")+"; cat\n")
	f.write("project/.gitattributes", "* filter=mine\n")
	id := strings.TrimSpace(f.apx("run", "--pool", "team", "-r", "script", "-b", "echo $SCRIPT_MODE"))
	f.rewrite("task."+id, func(task object) {
		task["follows"] = object{"run": private.ID}
		task["start"] = strings.TrimSpace(w.shell("project", "git rev-parse HEAD^{tree}"))
		task["snapshot"] = f.pack("", `tree 100644 blob $(blob 'one
') a.txt`)
	})
	filtered := strings.TrimSpace(f.apx("run", "--pool", "team", "-r", "script", "-b", "cat a.txt"))
	f.startWorker(w, "--no-sandbox")
	if r := f.final(id); r.Output != "new" {
		t.Errorf("it went on with the worker's own session: %+v", r)
	}
	if r := f.final(filtered); r.Output != "one" || w.has("filtered") {
		t.Errorf("the worker ran its filter for the task: %+v", r)
	}
}

func TestASubmitterRefusesAResultThatReachesOutOfItsWorktree(t *testing.T) {
	f := newForger(t)
	start := strings.TrimSpace(f.shell("project", "git rev-parse HEAD^{tree}"))
	forgeries := map[string]func(object){
		"a path for a tree": func(result object) { result["tree"] = "--index-output=escaped" },
		"a missing tree":    func(result object) { result["tree"] = strings.Repeat("a", 40) },
		"no end":            func(result object) { result["record"].(object)["status"] = "running" },
		"paths": func(result object) {
			r := result["record"].(object)
			for _, key := range []string{"path", "cwd", "worktree", "external_session_path", "runtime", "agent", "parent"} {
				r[key] = f.path("escaped")
			}
			r["status"] = "failed"
			r["error"] = "\x1b]0;title\a"
		},
	}
	for name, script := range hostileTrees {
		forgeries[name] = func(result object) { result["tree"] = f.pack(start, script) }
	}
	ids := map[string]string{}
	for name := range forgeries {
		ids[name] = strings.TrimSpace(f.apx("run", "--pool", "team", "-r", "script", "-b", "true"))
	}
	f.killFollower()
	f.addWorker("--no-sandbox", "-j", "2")
	for name, forge := range forgeries {
		var state struct{ Phase, Take string }
		f.await("the worker's result", func() bool {
			f.get(f.states, ids[name], &state)
			return state.Phase == "done"
		})
		f.rewrite("result."+state.Take, forge)
	}
	for name, id := range ids {
		r := f.final(id)
		stored, err := os.ReadFile(r.Path)
		f.check(err)
		if r.Status != "failed" || bytes.Contains(stored, []byte("escaped")) || strings.Contains(r.Error, "\x1b") {
			t.Errorf("%s: %s", name, stored)
		}
		// A change that was refused must not pass for one with nothing in it.
		_, isRefused := hostileTrees[name]
		if diff, err := f.command("session", "diff", id).Output(); len(diff) > 0 || isRefused && err == nil {
			t.Errorf("%s: %v: %s", name, err, diff)
		}
	}
	if found := f.shell("", "find . -name escaped -o -name pre-commit; cd project; git fsck --no-dangling 2>&1"); found != "" {
		t.Errorf("written: %s", found)
	}
}
