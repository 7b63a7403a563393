package git

import (
	"os"
	"strings"
)

// localVariables are those that git sets for a hook or an alias, and that tie any other git to the same repository.
// They are what `git rev-parse --local-env-vars` lists, but for GIT_CONFIG_COUNT, which only a user sets, and a few more.
var localVariables = []string{
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_DIR", "GIT_GRAFT_FILE",
	"GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_INTERNAL_SUPER_PREFIX", "GIT_NAMESPACE", "GIT_NO_REPLACE_OBJECTS",
	"GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_QUARANTINE_PATH", "GIT_REFLOG_ACTION", "GIT_REPLACE_REF_BASE", "GIT_SHALLOW_FILE", "GIT_WORK_TREE",
}

// LeaveEnclosingCommand makes this process, and so all that it starts, forget the git command that it may run under.
func LeaveEnclosingCommand() {
	for _, name := range localVariables {
		_ = os.Unsetenv(name) // It fails only for a name that cannot be set.
	}
}

func (r Repo) environment() []string {
	env := append(os.Environ(), "LANGUAGE=en", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
		"GIT_LITERAL_PATHSPECS=0", "GIT_GLOB_PATHSPECS=0", "GIT_NOGLOB_PATHSPECS=0", "GIT_ICASE_PATHSPECS=0")
	if !r.asUser {
		env = append(env, "GIT_AUTHOR_NAME=apx", "GIT_AUTHOR_EMAIL=apx@localhost", "GIT_COMMITTER_NAME=apx", "GIT_COMMITTER_EMAIL=apx@localhost")
	}
	if r.isolated {
		env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=0")
	}
	if r.GitDir != "" {
		env = append(env, "GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+r.Dir)
	}
	if r.objects != "" {
		env = append(env, "GIT_OBJECT_DIRECTORY="+r.objects)
	}
	if len(r.borrowed) > 0 {
		var quoted []string
		for _, folder := range r.borrowed {
			quoted = append(quoted, Quote(folder))
		}
		env = append(env, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(quoted, ":"))
	}
	if r.index != "" {
		env = append(env, "GIT_INDEX_FILE="+r.index)
	}
	return env
}
