//go:build released

package released

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheSDKExampleCompilesAgainstTodaysSDK(t *testing.T) {
	forEachRelease(t, func(u *user) {
		const module = "github.com/apx-runtimes/apx"
		dir := u.path("example")
		u.check(os.CopyFS(dir, os.DirFS(filepath.Join(u.old.source, "sdk/example/apx-runtime-echo"))))
		// It is a module of its own, as an author's is. Today's requirements spare it the network.
		for _, name := range []string{"go.mod", "go.sum"} {
			text, err := os.ReadFile(filepath.Join(today.source, name))
			u.check(err)
			u.write("example/"+name, string(text))
		}
		u.check(runIn(dir, "go", "mod", "edit", "-module=example.com/apx-runtime-echo", "-require="+module+"@v0.0.0", "-replace="+module+"="+today.source))
		u.check(runIn(dir, "go", "build", "-buildvcs=false", "-ldflags=-s -X main.version=9.9.9", "-o", "apx-runtime-echo"))
		u.check(runIn(dir, "go", "test", "-count=1"))

		u.upgrade()
		u.apx("plugin", "install", filepath.Join(dir, "apx-runtime-echo"))
		record := u.json(0, "run", "--runtime", "echo", "Hello there")
		u.wantKeys(record, object{"status": "completed", "plugin_version": "9.9.9"})
		u.wantText(u.text(record, "output"), "Hello there")
	})
}
