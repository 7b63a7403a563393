//go:build released

package released

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// flagLine matches "  -r, --runtime=ID  …". A group with no short flag has no column for one, and text that is wrapped is indented further.
	flagLine = regexp.MustCompile(`(?m)^  (?:(-\w), |    )?(--[\w-]+=?)`)
	// commandLine matches "  session (sessions) list (ls)  …", and keeps the last name and its aliases.
	commandLine = regexp.MustCompile(`(?m)^  (?:\S+ )*?([\w-]+)(?: \(([\w,-]+)\))?(?:  |$)`)
	// commandsTitle matches the title of a group of commands. That of a group of flags has no colon.
	commandsTitle = regexp.MustCompile(`(?m)^\S.*:$`)
)

// unlistedFlags are other names of flags and commands, which work but which --help does not show.
var unlistedFlags = []string{
	"sessions ls", "plugin rm name",
	"agent add cody --system=text", "agent add cody --system-file=file", "session get last --body", "session list --all-projects",
	"session list --limit=1", "session logs last --events", "session resume last --summarize",
}

func TestEveryCommandAndFlagStillExists(t *testing.T) {
	forEachRelease(t, func(u *user) {
		promised := u.wordsUnder("")
		// If the help's layout changed, the patterns might find nothing, and so miss nothing.
		for _, known := range []string{"session list", "run --runtime=", "run -r for --runtime=", "daemon logs -f for --follow"} {
			if !promised[known] {
				u.Fatalf("%q was not found in the release's help", known)
			}
		}
		u.upgrade()
		offered := u.wordsUnder("")
		for _, words := range slices.Sorted(maps.Keys(promised)) {
			if !offered[words] && !strings.Contains(words, " -") { // an alias, which --help does not show
				offered[words] = true
				maps.Copy(offered, u.wordsUnder(words))
			}
		}
		for _, words := range slices.Sorted(maps.Keys(promised)) {
			if !offered[words] {
				u.Errorf("apx %s is gone", words)
			}
		}
		// An unknown flag is an error even beside --help.
		for _, words := range unlistedFlags {
			u.apx(strings.Fields(words + " --help")...)
		}
		u.exits(2, "session", "list", "--no-such-flag", "--help")
		u.exits(2, "session", "no-such-command", "--help")
	})
}

// wordsUnder returns every command and flag at or under a command, by every alias. A flag that takes a value ends in =.
func (u *user) wordsUnder(command string) map[string]bool {
	u.Helper()
	words := map[string]bool{}
	add := func(word string) string {
		whole := strings.TrimSpace(command + " " + word)
		words[whole] = true
		return whole
	}
	help := strings.ReplaceAll(u.apx(strings.Fields(command+" --help")...), "--[no-]", "--")
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	commands := ""
	if title := commandsTitle.FindStringIndex(flags); title != nil {
		commands = flags[title[0]:]
		flags = flags[:title[0]]
	}
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		add(match[2])
		if match[1] != "" {
			add(match[1] + " for " + match[2])
		}
	}
	for _, match := range commandLine.FindAllStringSubmatch(commands, -1) {
		names := match[1] + " " + strings.ReplaceAll(match[2], ",", " ")
		for name := range strings.FieldsSeq(names) {
			maps.Copy(words, u.wordsUnder(add(name)))
		}
	}
	return words
}
