package settings

import (
	"strings"
	"testing"
)

func TestWithoutFlag(t *testing.T) {
	for args, want := range map[string]string{
		"-a --model x -b":        "-a -b",
		"--model=x -b -m y":      "-b",
		"--model-file x --model": "--model-file x",
		"-m=x -- --model y":      "-- --model y",
	} {
		got := strings.Join(WithoutFlag(strings.Fields(args), "--model", "-m"), " ")
		if got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
