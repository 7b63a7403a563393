package protect

// What counts in a protected file, as lines that can be compared.

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

// conditional follows the name of a Rust module whose declaration has a condition, which may switch its tests off.
const conditional = " if"

// linesOf overlooks blank lines and the space around each, which a formatter or git's line endings may change.
func (r Rules) linesOf(file, text string) (lines []string) {
	if r.mayHoldTests(file) {
		source := readRust(text)
		lines = source.statements()
		for name, declaration := range source.declarations {
			if strings.Contains(declaration.text, "#[cfg(") {
				name += conditional
			}
			lines = append(lines, name)
		}
		return lines
	}
	if settings, isManifest := r.settingsOf(file, text); isManifest {
		return settings
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// settingsOf has a line for each value of a manifest, but for its version and its dependencies, which do not define how tests run.
func (r Rules) settingsOf(file, text string) (lines []string, isManifest bool) {
	parse := json.Unmarshal
	if path.Ext(file) == ".toml" {
		parse = toml.Unmarshal
	}
	var manifest map[string]any
	if !r.isManifest(file) || parse([]byte(strings.TrimPrefix(text, "\uFEFF")), &manifest) != nil {
		return nil, false
	}
	var add func(prefix string, table map[string]any)
	add = func(prefix string, table map[string]any) {
		for key, value := range table {
			isFree := key == "version" || key == "dependency-groups" || strings.HasSuffix(strings.ToLower(key), "dependencies")
			switch inner, isTable := value.(map[string]any); {
			case isFree && !strings.HasSuffix(prefix, "scripts."):
			case isTable:
				add(prefix+key+".", inner)
			default:
				lines = append(lines, fmt.Sprintf("%s%s = %v", prefix, key, value))
			}
		}
	}
	add("", manifest)
	slices.Sort(lines)
	return lines, true
}

// switchesOff matches a line that skips a test whatever the case, or all tests but its own.
var switchesOff = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(@(pytest\.mark\.|unittest\.)?(skip|xfail|expectedFailure)|pytestmark *= *pytest\.mark\.(skip|xfail)|@(Disabled|Ignore)|(it|test|describe)\.only)\b`)
})

// sumsOf stands for some lines, and has none of their text.
func sumsOf(lines []string) (sums []uint32) {
	for _, line := range lines {
		sums = append(sums, crc32.ChecksumIEEE([]byte(line)))
	}
	return sums
}

// isWeakened tells whether a file has lost a line, or gained one that switches tests off.
func isWeakened(before []uint32, now []string) bool {
	switches := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return !switchesOff().MatchString(line) })
	return hasLost(before, sumsOf(now)) || hasLost(sumsOf(switches), before)
}

func hasLost[Line comparable](before, now []Line) bool {
	count := map[Line]int{}
	for _, line := range now {
		count[line]++
	}
	return slices.ContainsFunc(before, func(line Line) bool {
		count[line]--
		return count[line] < 0
	})
}
