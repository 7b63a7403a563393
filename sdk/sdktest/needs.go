package sdktest

import (
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

// Needs calls SandboxNeeds, and spells the home in its paths as ~.
func Needs(t *testing.T, p sdk.Sandboxer, c sdk.Context, r sdk.NeedsRequest) sdk.Needs {
	t.Helper()
	needs, err := p.SandboxNeeds(t.Context(), c, r)
	Must(t, err)
	for _, paths := range [][]string{needs.Read, needs.Copy, needs.WriteDirs, needs.WriteFiles, needs.Scratch} {
		for i, path := range paths {
			paths[i] = strings.Replace(path, c.Env["HOME"], "~", 1)
		}
	}
	return needs
}

// SameSet checks that a list has just the wanted entries, whatever its order and its repeats.
func SameSet(t *testing.T, got []string, want ...string) {
	t.Helper()
	got = slices.Compact(slices.Sorted(slices.Values(got)))
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Contains checks that a list has an entry or, if want is false, that it lacks it.
func Contains(t *testing.T, list []string, entry string, want bool) {
	t.Helper()
	if slices.Contains(list, entry) != want {
		t.Errorf("%q in %q: want %v", entry, list, want)
	}
}
