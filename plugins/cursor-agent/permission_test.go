package cursoragent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const runEverything = `{"approvalMode": "unrestricted"}`

func TestEditIsRefusedWhereAnyCommandWouldRun(t *testing.T) {
	texts := []string{runEverything, `{"approvalMode": "auto-review"}`, `{"terminalAllowlist": ["*"]}`}
	for _, rule := range []string{"Shell(*)", "Shell(**)", "Shell(*:*)", "Shell", "Shell(bash)", "Shell(/bin/sh:*)"} {
		texts = append(texts, fmt.Sprintf(`{"permissions": {"allow": ["Shell(ls)", %q]}}`, rule))
	}
	for _, text := range texts {
		c := sdktest.Context(t)
		file := sdktest.WriteFile(t, c.Env["HOME"], ".cursor/cli-config.json", text)
		sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), file)
		sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full))
		c.Sandboxed = true
		sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit))
	}
	r := sdktest.Request(sdk.Edit)
	r.ExtraArgs = []string{"--yolo"}
	sdktest.CheckRefused(t, Runtime{}, sdktest.Context(t), r, "--yolo")
}

func TestRunEverythingIsFoundWhereverItIsSet(t *testing.T) {
	for _, place := range []struct{ variable, file string }{
		{"CURSOR_CONFIG_DIR", "moved/cli-config.json"},
		{"XDG_CONFIG_HOME", "moved/cursor/cli-config.json"},
		{"XDG_CONFIG_HOME", ".cursor/cli-config.json"},
		{"UNUSED", ".cursor/permissions.json"},
		{"UNUSED", "project/.cursor/cli.json"},
		{"UNUSED", "project/.cursor/permissions.json"},
	} {
		c := sdktest.Context(t)
		c.Env[place.variable] = filepath.Join(c.Env["HOME"], "moved")
		sdktest.WriteFile(t, c.Env["HOME"], place.file, runEverything)
		sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), place.file)
	}
}

func TestEditKeepsRulesForSingleCommands(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".cursor/cli-config.json",
		`{"approvalMode": "allowlist", "permissions": {"allow": ["Shell(ls)", "Shell(git:*)", "Shell(ssh)", "Shell(sh test.sh)", "Read(**)"], "deny": ["Shell(*)"]}}`)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit))
}

// oneCall is the output of a run that goes well after one call, whose end does not repeat its arguments.
func oneCall(tool, path, ending string) string {
	return fmt.Sprintf(`{"type":"tool_call","subtype":"started","call_id":"a","tool_call":{"%[1]sToolCall":{"args":{"path":%[2]q}}}}
{"type":"tool_call","subtype":"completed","call_id":"a","tool_call":{"%[1]sToolCall":{"result":{%[3]q:{}}}}}
{"type":"result","subtype":"success","is_error":false,"result":"Done."}
`, tool, path, ending)
}

func TestARunThatBreaksItsBoundsFails(t *testing.T) {
	for _, test := range []struct {
		level                    sdk.Permission
		tool, path, ending, want string
	}{
		{sdk.Edit, "edit", "new/a.go", "success", ""},
		{sdk.Edit, "edit", "../a.go", "success", "edit does not allow"},
		{sdk.Edit, "write", "~/.bashrc", "success", "edit does not allow"},
		{sdk.Edit, "delete", "door/gone/a.go", "success", "edit does not allow"},
		{sdk.Edit, "write", "../a.go", "writePermissionDenied", ""},
		{sdk.Edit, "read", "../skill/notes.md", "success", ""},
		{sdk.Edit, "read", "../skill/notes.md", "permissionDenied", "not allowed to read"},
		{sdk.Edit, "read", "../other.md", "permissionDenied", ""},
		{sdk.ReadOnly, "edit", "a.go", "success", "read-only does not allow"},
		{sdk.Full, "edit", "../a.go", "success", ""},
	} {
		c := sdktest.Context(t)
		sdktest.Must(t, os.Symlink(c.Env["HOME"], filepath.Join(c.Dir, "door")))
		r := sdktest.Request(test.level)
		r.ReadDirs = []string{filepath.Join(c.Env["HOME"], "skill")}
		for name, content := range sdktest.Build(t, Runtime{}, c, r).Files {
			sdktest.WriteFile(t, c.RunDir, name, string(content))
		}

		failure := sdktest.Parse(t, Runtime{}, c, sdktest.Output{Stdout: oneCall(test.tool, test.path, test.ending)}).Failure

		if (failure == nil) != (test.want == "") || failure != nil && !strings.Contains(failure.Message, test.want) {
			t.Errorf("%v: got %v", test, failure)
		}
	}
}

func TestAWriteOutsideTheProjectStopsTheRun(t *testing.T) {
	s := newStandIn(t, Runtime{})
	calls, _, _ := strings.Cut(oneCall("write", "../outside.txt", "success"), `{"type":"result"`)
	sdktest.WriteFile(t, s.bin, "cursor-agent", "#!/bin/sh\ncat <<'END'\n"+calls+"END\nexec sleep 600\n")

	record := s.Run("--permission", "edit", "--timeout", "60", "write")

	sdktest.Equal(t, record, runRecord{Status: "failed", ErrorKind: "runtime", Exit: 1})
}
