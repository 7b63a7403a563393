package needs

import (
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk/settings"
)

// readDotEnv returns what a .env file of the user's own sets, as far as each value is on one line. For a repository's, see [settings.Keys].
func readDotEnv(path string) (map[string]string, error) {
	data, err := settings.Read(path)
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
