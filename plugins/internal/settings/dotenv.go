package settings

import (
	"regexp"
	"strings"
)

// DotEnv returns what a .env file of the user's own sets, as far as each value is on one line. For a repository's, see [Keys].
func DotEnv(path string) (map[string]string, error) {
	data, err := Read(path)
	if len(data) == 0 {
		return nil, err
	}
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s#]*))`)
	variables := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(string(data), -1) {
		variables[match[1]] = strings.Join(match[2:], "")
	}
	return variables, nil
}
