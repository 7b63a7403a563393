package git

// The user's settings, as far as git in a sandbox needs them. None holds a credential.

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

const (
	personalKeys   = `user\.(name|email)|init\.defaultbranch|filter\.lfs\..*`
	repositoryKeys = `core\.(autocrlf|eol|filemode|symlinks|ignorecase|sparsecheckout\w*|abbrev|whitespace)|filter\..*|pull\.\w+|merge\.(ff|conflictstyle)|` +
		`remote\..*\.(url|fetch|promisor|partialclonefilter)|branch\..*\.(remote|merge)|submodule\.(.*\.)?active|lfs\.fetch(in|ex)clude`
)

// PortableConfig returns the text of a repository's config file with those of some settings.
func PortableConfig(settings []Setting) string { return configWith(settings, repositoryKeys) }

// PortableHome returns the files, by their name in the home, that give git the user's name and what they ignore everywhere.
// Git LFS gets a folder to write in, for a repository that cannot be written.
func PortableHome(settings []Setting) map[string]string {
	const ignoreFile = ".gitignore_global"
	ignored := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git", "ignore")
	for _, setting := range settings {
		if setting.Key == "core.excludesfile" {
			ignored = PathFrom("/", setting.Value)
		}
	}
	patterns, _ := files.Read(ignored) // Many users have none.
	const defaults = "[user]\n\tname = apx\n\temail = apx@localhost\n[lfs]\n\tstorage = /tmp/git-lfs\n[core]\n\texcludesFile = ~/" + ignoreFile + "\n"
	return map[string]string{".gitconfig": defaults + configWith(settings, personalKeys), ignoreFile: string(patterns)}
}

func configWith(settings []Setting, keys string) string {
	isWanted, login := regexp.MustCompile("^("+keys+")$"), regexp.MustCompile(`^(https?://)[^/]*@`)
	var text strings.Builder
	for _, setting := range settings {
		if !isWanted.MatchString(setting.Key) {
			continue
		}
		first, last := strings.Index(setting.Key, "."), strings.LastIndex(setting.Key, ".")
		section, name := setting.Key[:first], setting.Key[last+1:]
		if first < last {
			section += " " + Quote(setting.Key[first+1:last])
		}
		value := login.ReplaceAllString(setting.Value, "$1")
		if value == "" && (name == "required" || strings.HasPrefix(section, "core")) { // A key alone means true.
			value = "true"
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = %s\n", section, name, Quote(value))
	}
	return text.String()
}
