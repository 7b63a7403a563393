package cursoragent

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

// standIn is the built apx and the plugin, with the script testdata/BINARY in place of the CLI.
type standIn struct {
	t       *testing.T
	id, bin string
	// Home is throwaway, and Dir is the folder in it where runs start.
	Home, Dir string
}

// newStandIn builds the programs. The script finds the testdata folder in $TESTDATA.
func newStandIn(t *testing.T, p sdk.Runtime) standIn {
	t.Helper()
	d, c := p.Describe(), sdktest.Context(t)
	s := standIn{t: t, id: d.ID, bin: t.TempDir(), Home: c.Env["HOME"], Dir: c.Dir}
	build := exec.CommandContext(t.Context(), "go", "build", "-o", s.bin, "github.com/apx-runtimes/apx/cmd/apx", "./cmd/...")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	sdktest.Must(t, os.Chmod(sdktest.WriteFile(t, s.bin, d.Binary, sdktest.ReadTestdata(d.Binary)), 0o700))
	return s
}

// runRecord is part of what apx run --json prints, and its exit status.
type runRecord struct {
	Status, Result, Output string
	ErrorKind              string `json:"error_kind"`
	Transcript             string `json:"external_session_path"`
	Exit                   int    `json:"-"`
}

// Run calls apx run with flags and a prompt.
func (s standIn) Run(args ...string) runRecord {
	s.t.Helper()
	testdata, err := filepath.Abs("testdata")
	sdktest.Must(s.t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(s.bin, "apx"), append([]string{"run", "--runtime", s.id, "--json"}, args...)...)
	cmd.Dir, cmd.Stderr = s.Dir, &stderr
	cmd.Env = []string{"HOME=" + s.Home, "PATH=" + s.bin + ":/usr/bin:/bin", "TESTDATA=" + testdata}
	stdout, err := cmd.Output()
	record := runRecord{Exit: cmd.ProcessState.ExitCode()}
	if json.Unmarshal(stdout, &record) != nil {
		s.t.Fatalf("apx printed no record: %v\n%s%s", err, stdout, &stderr)
	}
	return record
}
