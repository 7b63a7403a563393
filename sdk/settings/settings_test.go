package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestKeysAreFoundInEverySpelling(t *testing.T) {
	path := sdktest.WriteFile(t, t.TempDir(), ".env", "\ufeffA=1\r\n# NO=1\n  export B = 2\rC: 3\n\u00a0D=4\n\"e-f\": true\n")
	keys, err := Keys(path)
	sdktest.Must(t, err)
	sdktest.Equal(t, strings.Join(keys, " "), "A B C D e-f")
}

func TestALinkToADeviceIsEmpty(t *testing.T) {
	link := filepath.Join(t.TempDir(), "settings.json")
	sdktest.Must(t, os.Symlink("/dev/zero", link))
	if data, err := Read(link); data != nil || err != nil {
		t.Errorf("read %d bytes, error %v", len(data), err)
	}
}

func TestASessionIDIsNotAPattern(t *testing.T) {
	root := filepath.Join(t.TempDir(), "[home]")
	path := sdktest.WriteFile(t, root, "a/one.jsonl", "")
	sdktest.Equal(t, FindSession(root, "one", "*/%s.txt", "*/%s.jsonl"), path)
	sdktest.Equal(t, FindSession(root, "*", "*/%s.jsonl"), "")
}
