package secret

// The secrets in files of settings.

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/files"
)

var (
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)([\w.-]+)["']?[ \t]*(?:=>|[=:])[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{\[]\S*))`)
	})
	loneToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[\w+/.=-]{24,}\r?$`) })
)

// InFile picks the secrets of a small file of settings that a run is handed. In a .env file that is every value but an address.
func InFile(path string) map[string]string { return inFile(path, isEnvFile(path)) }

// AddEnvFiles adds the secrets of the files that dotenv libraries load in a folder, which some seek in those above it too.
// Nobody has named these files, so their ordinary values stay readable.
func (s *Set) AddEnvFiles(folder string) *Set {
	for _, name := range []string{".env", ".env.local", ".env.development", ".env.test", ".env.production", ".envrc"} {
		s.Add(inFile(filepath.Join(folder, name), false))
	}
	if above := filepath.Dir(folder); above != folder {
		s.AddEnvFiles(above)
	}
	return s
}

func isEnvFile(path string) bool {
	return strings.HasPrefix(filepath.Base(path), ".env") || strings.HasSuffix(path, ".env")
}

// inFile picks the values that are named like secrets, the credentials in URLs, and a token on a line of its own.
func inFile(path string, takesAllValues bool) map[string]string {
	const largest = 64 << 10
	found := map[string]string{}
	if size := files.Size(path); size == 0 || size > largest { // A pipe has no size, and is not even opened.
		return found
	}
	content, err := files.Read(path)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return found
	}
	file, text := filepath.Base(path), string(content)
	add := func(name, value string) {
		if other, isTaken := found[name]; isTaken && other != value {
			name = fmt.Sprintf("%s.%d", name, len(found))
		}
		found[name] = value
	}
	for _, match := range assignment().FindAllStringSubmatch(text, -1) {
		name, value := match[1], match[2]+match[3]+match[4]
		if (IsName(name) || takesAllValues && !strings.Contains(value, "://")) && CanBe(value) {
			add(name, value)
		}
	}
	for _, token := range loneToken().FindAllString(text, -1) {
		if token = strings.TrimSpace(token); !isEnvFile(path) || !strings.Contains(strings.TrimRight(token, "="), "=") {
			add(file, token)
		}
	}
	maps.Copy(found, InURLs(file, text))
	return found
}
