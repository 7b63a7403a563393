package pin

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"
)

// Range is a set of versions of a CLI, such as ">= 2.1, < 3". The zero value has them all.
type Range struct{ Text string }

// UnmarshalText refuses what is not a range.
func (r *Range) UnmarshalText(text []byte) error {
	r.Text = strings.TrimSpace(string(text))
	if _, err := r.constraints(); err != nil && r.Text != "" {
		return fmt.Errorf(`%q is not a range of versions; write one like ">= 2.1, < 3", "~> 2.1" or "2.1.358"`, text)
	}
	return nil
}

// constraints lets a space stand for the comma between two conditions, as it does in npm.
func (r Range) constraints() (version.Constraints, error) {
	return version.NewConstraint(regexp.MustCompile(`(\w)\s+([<>=!~])`).ReplaceAllString(r.Text, "$1,$2"))
}

// Contains goes by a version's numbers alone, because some CLIs put a commit's hash after them.
func (r Range) Contains(cliVersion string) bool {
	if r.Text == "" {
		return true
	}
	constraints, rangeErr := r.constraints()
	parsed, err := version.NewVersion(cliVersion)
	return rangeErr == nil && err == nil && (constraints.Check(parsed.Core()) || constraints.Check(parsed))
}

// CompareVersions orders plugin versions.
func CompareVersions(a, b string) int {
	x, errX := version.NewVersion(a)
	y, errY := version.NewVersion(b)
	if errX != nil || errY != nil {
		return cmp.Compare(a, b)
	}
	return x.Compare(y)
}
