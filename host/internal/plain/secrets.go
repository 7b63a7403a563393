package plain

import (
	"cmp"
	"slices"
	"strings"
)

// shortestSecret keeps placeholder keys such as "ollama" from blanking ordinary words.
const shortestSecret = 12

// IsSecret tells whether a variable's or a flag's name says that it holds a credential.
func IsSecret(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	return len(words) > 0 && slices.Contains([]string{"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PAT"}, words[len(words)-1])
}

// Redactor returns a function that blanks the values of env's secret variables.
func Redactor(env map[string]string) func(string) string {
	var names []string
	for name, value := range env {
		if len(value) >= shortestSecret && !strings.HasPrefix(value, "/") && IsSecret(name) {
			names = append(names, name)
		}
	}
	// Longest first, for a secret that holds another.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(env[b])-len(env[a]), cmp.Compare(a, b)) })
	return func(text string) string {
		for _, name := range names {
			text = strings.ReplaceAll(text, env[name], "[redacted "+name+"]")
			for _, line := range longLinesOf(env[name]) {
				text = strings.ReplaceAll(text, line, "[redacted "+name+"]")
			}
		}
		return text
	}
}

// longLinesOf is for a secret of several lines, such as a private key, which a diff or an indent breaks up.
func longLinesOf(secret string) []string {
	const shortest = 24
	if !strings.Contains(secret, "\n") {
		return nil
	}
	var lines []string
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			lines = append(lines, line)
		}
	}
	return lines
}
