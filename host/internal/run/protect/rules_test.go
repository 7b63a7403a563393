package protect

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/session"
)

func TestWhatIsProtected(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"Makefile":         "test:\n\t@python3 app.py >out\n\t./scripts/verify-output out\n",
		"web/package.json": "\uFEFF" + `{"scripts": {"start": "node server.js", "test": "node check.js"}}`,
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700), os.WriteFile(filepath.Join(root, name), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ check, prefix, protect, covered, free string }{
		{check: "true", covered: "a/b_test.go test_a.py pkg/conftest.py a.test.tsx a.spec.js src/test/java/A.java ATest.java spec/a_spec.rb tests/data.json " +
			"a/testdata/in.txt Makefile web/package.json pyproject.toml Cargo.toml jest.config.ts",
			free: "a.go contest.py latest.js attest/a.go go.mod package-lock.json testing.go src/verify.js README.md"},
		{check: "sh -e gate.sh", covered: "gate.sh"},
		{check: "CI=1 timeout -s KILL 5m ./gate && bash 'my gate.sh'", covered: "gate"},
		{check: "(cd web && node run.js); python3.12 -u run.py app.py", covered: "web/run.js run.py", free: "run.js web/run.py app.py"},
		{check: `bash -c "uv run python gate.py" && sh <more`, covered: "gate.py more"},
		{check: `"$PWD/gate" && ` + root + "/other", covered: "gate other"},
		{check: "python -m pkg.selfcheck && python -m py_compile app.py", covered: "pkg/selfcheck.py", free: "app.py"},
		{check: "grep -q x a.sh && test -x ./b.sh && sh -n c.sh && node --check d.js && shellcheck e.sh", free: "a.sh b.sh c.sh d.js e.sh"},
		{check: "make test", covered: "scripts/verify-output", free: "app.py"},
		{check: "npm run test", prefix: "web/", covered: "web/check.js", free: "web/server.js"},
		{check: "true", prefix: "tests/demo/", covered: "tests/demo/a_test.go", free: "tests/demo/a.go"},
		{check: "true", prefix: "web/", protect: "*.sql,fixtures/,db/seed", covered: "a/b.sql a/fixtures/x/y db/seed web/db/seed/x a_test.go", free: "a/db/seed"},
		{check: "sh gate.sh", protect: ",kept", covered: "kept", free: "gate.sh a_test.go Makefile"},
	} {
		commands := session.Commands{Check: c.check}
		if c.protect != "" {
			commands.Protect = strings.Split(c.protect, ",")
		}
		rules := New(commands, root, c.prefix)
		for file := range strings.FieldsSeq(c.covered + " " + c.free) {
			if want := slices.Contains(strings.Fields(c.covered), file); rules.Covers(file) != want {
				t.Errorf("%s, --protect %q: %s is protected: %t", c.check, c.protect, file, !want)
			}
		}
	}
}
