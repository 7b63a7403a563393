// Package shell reads a user's shell command, without running it.
package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Call is one simple command of a script.
type Call struct {
	// Words have no quotes. A part that only running the script would tell stands as it was written, such as $HOME.
	Words []string
	// Dir is the folder that an earlier cd has led to, from where the script started.
	Dir string
	// Input is the file that its stdin comes from, if any.
	Input string
}

// Calls lists the simple commands of a script in their order, and those of a `sh -c` in it. A script that sh would refuse has none.
func Calls(script string) []Call { return callsIn(script, ".") }

func callsIn(script, dir string) (calls []Call) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	var outerDirs []string
	var open []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil { // The walk is leaving the last node that it entered.
			if _, isSubshell := open[len(open)-1].(*syntax.Subshell); isSubshell {
				dir, outerDirs = outerDirs[len(outerDirs)-1], outerDirs[:len(outerDirs)-1]
			}
			open = open[:len(open)-1]
			return true
		}
		open = append(open, node)
		if _, isSubshell := node.(*syntax.Subshell); isSubshell {
			outerDirs = append(outerDirs, dir)
		}
		call := callOf(node, script, dir)
		if len(call.Words) == 0 {
			return true
		}
		calls = append(calls, call)
		switch words := call.Program(); {
		case len(words) == 2 && words[0] == "cd":
			dir = call.Path(words[1])
		case len(words) > 2 && slices.Contains(shells, path.Base(words[0])) && strings.HasPrefix(words[1], "-") && strings.HasSuffix(words[1], "c"):
			calls = append(calls, callsIn(words[2], dir)...)
		}
		return true
	})
	return calls
}

func callOf(node syntax.Node, script, dir string) Call {
	call := Call{Dir: dir}
	statement, _ := node.(*syntax.Stmt)
	if statement == nil {
		return call
	}
	if simple, is := statement.Cmd.(*syntax.CallExpr); is {
		for _, word := range simple.Args {
			call.Words = append(call.Words, unquoted(word.Parts, script))
		}
	}
	for _, redirect := range statement.Redirs {
		if redirect.Op == syntax.RdrIn {
			call.Input = unquoted(redirect.Word.Parts, script)
		}
	}
	return call
}

func unquoted(parts []syntax.WordPart, script string) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\ `, " "))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquoted(part.Parts, script))
		default:
			text.WriteString(script[part.Pos().Offset():part.End().Offset()])
		}
	}
	return text.String()
}

// Path returns a word as a path from where the script started, unless it is absolute or starts in the home.
func (c Call) Path(word string) string {
	for _, here := range []string{"$PWD/", "${PWD}/", "$(pwd)/"} {
		word = strings.TrimPrefix(word, here)
	}
	for _, home := range []string{"$HOME/", "${HOME}/"} {
		if rest, found := strings.CutPrefix(word, home); found {
			word = "~/" + rest
		}
	}
	if path.IsAbs(word) || strings.HasPrefix(word, "~/") {
		return path.Clean(word)
	}
	return path.Join(c.Dir, word)
}

var (
	shells = []string{"sh", "bash", "dash", "zsh", "ksh"}
	// wrappers run the rest of their words as a command.
	wrappers     = []string{"env", "exec", "command", "time", "timeout", "nice", "nohup", "sudo", "stdbuf", "xvfb-run", "npx", "bunx", "uvx", "cross-env"}
	interpreters = append([]string{
		"source", ".", "python", "pypy", "node", "nodejs", "deno", "bun", "tsx", "ts-node", "ruby", "perl", "php", "lua", "Rscript", "julia", "elixir",
		"java", "pwsh", "fish", "bats", "expect", "pytest",
	}, shells...)
	// onlyInspects has the flags with which an interpreter reads a file and runs none of it, or runs text in its place.
	onlyInspects = []string{"-n", "-c", "-l", "--check", "check", "lint", "fmt"}
)

// Program returns the words from the program's name on, past any wrapper such as env, timeout or `uv run`.
func (c Call) Program() []string {
	words := c.Words
	for len(words) > 1 {
		switch {
		case slices.Contains(wrappers, path.Base(words[0])):
			words = words[1:]
		case len(words) > 2 && (words[1] == "run" || words[1] == "exec") && !strings.Contains(words[0], "/") && !isInterpreter(words[0]):
			words = words[2:]
		default:
			return words
		}
		for len(words) > 1 && isWrappersOwn(words[0]) {
			words = words[1:]
		}
	}
	return words
}

// isWrappersOwn knows a flag, a variable, a length of time and the name of a signal.
func isWrappersOwn(word string) bool {
	matched, _ := regexp.MatchString(`^(-.*|\w+=.*|[\d.]+[smh]?|[A-Z]+)$`, word) // The pattern is sound.
	return matched
}

func isInterpreter(program string) bool {
	return program == "." || slices.Contains(interpreters, strings.TrimRight(path.Base(program), "0123456789."))
}

// Runs returns the paths of the files that the call may run or take its rules from, and none that it only inspects. They need not exist.
func (c Call) Runs() (paths []string) {
	words := c.Program()
	add := func(word string) { paths = append(paths, c.Path(word)) }
	if len(words) < len(c.Words) || strings.Contains(words[0], "/") {
		add(words[0])
	}
	for i, word := range words {
		flag, value, hasValue := strings.Cut(word, "=")
		if !hasValue && i+1 < len(words) {
			value = words[i+1]
		}
		if flag == "--config" || flag == "-f" && slices.Contains([]string{"make", "awk", "just"}, path.Base(words[0])) {
			add(value)
		}
	}
	if !isInterpreter(words[0]) {
		return paths
	}
	for i, word := range words[1:] {
		switch {
		case slices.Contains(onlyInspects, word):
			return paths
		case word == "-m" && i+2 < len(words):
			add(strings.ReplaceAll(words[i+2], ".", "/") + ".py")
			return paths
		case !strings.HasPrefix(word, "-") && !slices.Contains([]string{"run", "test", "pipefail"}, word):
			add(word)
			return paths
		}
	}
	if c.Input != "" {
		add(c.Input)
	}
	return paths
}
