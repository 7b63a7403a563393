package client

// Where the paths of a request really lead. The run can change that, and a conversation must come out the same when it is
// played again. So the disk is looked at once for each request, and what was found is kept in a file in the run's folder.

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// targets are what the disk said of one request.
type targets struct {
	Request string
	// Paths are the real paths of the action's, in their order. One that cannot be told is "".
	Paths []string
	// Protected are the real paths of those protected paths of the working folder that have a link in them.
	Protected []string
}

// links follows the symbolic links of one run. A nil one follows none.
type links struct {
	file, dir string
	protected []string
	found     map[string]targets
	// isOver tells that the run has ended, so that the disk no longer says anything of it.
	isOver bool
}

// newLinks is nil where there is nothing to enforce. A sandbox has other files than the plugin sees, and holds the level itself.
func (cl Client) newLinks(c sdk.Context, level sdk.Permission, isOver bool) *links {
	if c.Sandboxed || level == sdk.Full {
		return nil
	}
	l := &links{
		file: filepath.Join(c.RunDir, "links.jsonl"), dir: settings.RealPath(c.Dir), protected: cl.protectedPaths(),
		found: map[string]targets{}, isOver: isOver,
	}
	for _, found := range DecodeLog[targets](l.file) {
		l.found[found.Request] = found
	}
	return l
}

// follow gives the same answer for a request every time. One that cannot be stored could not be repeated, and so is not given.
func (l *links) follow(request string, paths []string) targets {
	if l == nil || len(paths) == 0 {
		return targets{Paths: paths}
	}
	if found, isKnown := l.found[request]; isKnown {
		return found
	}
	if l.isOver {
		return targets{Paths: paths}
	}
	found := targets{Request: request}
	for _, path := range paths {
		found.Paths = append(found.Paths, l.realPath(path))
	}
	for _, name := range l.protected {
		if target := l.realPath(name); target != filepath.Join(l.dir, name) {
			found.Protected = append(found.Protected, target)
		}
	}
	found.Protected = slices.DeleteFunc(found.Protected, func(target string) bool { return target == "" })
	line := Encode(found)
	if l.store(line) != nil {
		return targets{}
	}
	return Decode[targets](line) // JSON changes a name that is not UTF-8.
}

// realPath also follows a link whose target is missing, since a write would make that.
func (l *links) realPath(path string) string {
	if !filepath.IsAbs(path) {
		path = l.dir + "/" + path
	}
	target, _ := securejoin.SecureJoin("/", path) // It is "" after an error, such as a loop.
	return target
}

func (l *links) store(line []byte) error {
	file, err := os.OpenFile(l.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}
