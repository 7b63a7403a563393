package confine

// The paths that a program has looked for in its sandbox, and that only the user's machine has.

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/paths"
)

// NoteMissing adds a refusal for each of the first few such paths in the output of the last sandbox, in which something has failed.
// It never proposes a file of credentials, which a program could name on purpose.
func (c *Confinement) NoteMissing(output string) {
	const most = 5
	if len(c.command.Hosts) == 0 && strings.Contains(output, "because the network was disabled") { // These are uv's words.
		c.dir.AddRefusal("a download by uv; --allow-host with the hosts of your package index allows it")
	}
	if c.last == nil || !strings.Contains(output, "/") {
		return
	}
	complaint := regexp.MustCompile(`(?i)no such file|not found|ENOENT|does not exist|cannot (find|open|access)|can't (open|cd)|could not (find|open|read)|NoSuchFile`)
	path := regexp.MustCompile(`(?:~|\.\.)?/[\w.@+/-]+`)
	credentials := regexp.MustCompile(`(?i)/\.(ssh|aws|gnupg|netrc|npmrc|pypirc|kube|docker|env)\b|credential|secret|token|settings\.xml|\.(key|pem)$`)
	var missing []string
	for line := range strings.Lines(output) {
		if !complaint.MatchString(line) {
			continue
		}
		for _, named := range path.FindAllString(line, most) {
			if named = home.Expand(strings.TrimRight(named, ".")); !filepath.IsAbs(named) {
				named = filepath.Join(c.command.Dir, named)
			}
			named = paths.Real(named)
			if len(missing) < most && !slices.Contains(missing, named) && !credentials.MatchString(named) && !paths.Inside(c.command.Secret, named) && c.last.Lacks(named) {
				missing = append(missing, named)
				c.dir.AddRefusal(fmt.Sprintf("a look at %s; --allow-read %s allows it", home.Abbreviate(named), plain.Quote(named)))
			}
		}
	}
}
