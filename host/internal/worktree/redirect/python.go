package redirect

// Python's editable installs, which name the checkout by its absolute path.

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

//go:embed sitecustomize.py
var sitecustomize string

// hook is the file that every Python runs as it starts, however it was found.
func (c Copy) hook() string { return filepath.Join(c.Data, "python", "sitecustomize.py") }

func (c Copy) redirectPython(env map[string]string) error {
	if err := c.writeHook(); err != nil {
		return err
	}
	prepend(env, "PYTHONPATH", filepath.Dir(c.hook()))
	if filepath.IsAbs(env["UV_PROJECT_ENVIRONMENT"]) { // uv would install the copy into it.
		delete(env, "UV_PROJECT_ENVIRONMENT")
	}
	active, found := c.activeEnvironment(env["PATH"])
	if !found {
		return nil
	}
	standIn := filepath.Join(c.Data, fmt.Sprintf("venv-%08x", crc32.ChecksumIEEE([]byte(active.prefix))))
	if err := c.makeStandIn(standIn, active); err != nil {
		return fmt.Errorf("the Python environment %s cannot be pointed at the run's copy: %w", active.prefix, err)
	}
	prepend(env, "PATH", filepath.Join(standIn, "bin"))
	env["VIRTUAL_ENV"] = standIn
	if copied, isMoved := c.move(active.prefix); isMoved && files.Size(filepath.Join(copied, "pyvenv.cfg")) > 0 {
		env["VIRTUAL_ENV"] = copied
	}
	return nil
}

// writeHook does so once, before any run has worked in the copy, unless the checkout has moved since.
func (c Copy) writeHook() error {
	places := asPython(c.Checkout) + ", " + asPython(c.Dir) + ", " + asPython(c.Home)
	if written, _ := files.Read(c.hook()); bytes.Contains(written, []byte(places)) {
		return nil
	}
	names, err := files.Names(c.Dir)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(c.hook()), files.PrivateDir)
	}
	if err != nil {
		return err
	}
	return files.Swap(c.hook(), fmt.Appendf(nil, "%s\n\nmain(%s, %s)\n", sitecustomize, places, asPython(append([]string{}, names...))))
}

// asPython writes a text or a list of them, which Python reads as JSON does.
func asPython(value any) string {
	text, _ := json.Marshal(value) // It is plain data.
	return string(text)
}

// environment is a place that Python's packages are installed in.
type environment struct {
	prefix, python, packages string
	// settings is the text of pyvenv.cfg. Conda's environments have none.
	settings []byte
}

// activeEnvironment returns that of the first Python on a PATH, if it is a virtual one or has the checkout installed.
func (c Copy) activeEnvironment(searchPath string) (e environment, found bool) {
	python, err := probe.Find("python3", searchPath)
	if err != nil {
		return e, false
	}
	e = environment{prefix: filepath.Dir(filepath.Dir(python)), python: paths.Real(python)}
	folders := sdk.FindFiles(e.prefix, "lib/py*/site-packages")
	if len(folders) == 0 {
		return e, false
	}
	e.packages = paths.Real(folders[len(folders)-1])
	e.settings, _ = files.Read(filepath.Join(e.prefix, "pyvenv.cfg"))
	isOfCheckout := func(b Build) bool { return paths.Inside(c.Checkout, b.Source) }
	return e, len(e.settings) > 0 || c.hasCheckoutInstalled(e.prefix) || slices.ContainsFunc(BuildsIn([]string{e.prefix}), isOfCheckout)
}

func (c Copy) hasCheckoutInstalled(prefix string) bool {
	installs := slices.Concat(sdk.FindFiles(prefix, "lib/py*/site-packages/*.pth"), sdk.FindFiles(prefix, "lib/py*/site-packages/__editable__*.py"))
	return slices.ContainsFunc(installs, func(path string) bool {
		text, _ := files.Read(path)
		return bytes.Contains(text, []byte(c.Checkout))
	})
}

// EnvironmentOfCheckout returns the environment of a program with an absolute path, if that is the user's own and imports their checkout.
func (c Copy) EnvironmentOfCheckout(program string) string {
	if prefix := paths.Real(filepath.Dir(filepath.Dir(program))); filepath.IsAbs(program) && !c.isOwn(prefix) && c.hasCheckoutInstalled(prefix) {
		return prefix
	}
	return ""
}

// makeStandIn makes a virtual environment that has all the packages of another, and takes any new ones itself.
// So a `pip install -e .` in the copy leaves the user's own alone, and a command that sets PYTHONPATH still gets the hook.
func (c Copy) makeStandIn(folder string, e environment) error {
	settingsFile := filepath.Join(folder, "pyvenv.cfg")
	if files.Size(settingsFile) > 0 {
		return nil
	}
	packages := filepath.Join(folder, "lib", filepath.Base(filepath.Dir(e.packages)), "site-packages")
	bin := filepath.Join(folder, "bin")
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(packages, files.PrivateDir), os.Mkdir(bin, files.PrivateDir), os.Symlink("lib", filepath.Join(folder, "lib64"))); err != nil {
		return err
	}
	// Python reads these files in the order of their names, so what is installed here later comes first.
	line := fmt.Sprintf("import site, runpy; site.addsitedir(%s); runpy.run_path(%s)\n", asPython(e.packages), asPython(c.hook()))
	err := os.WriteFile(filepath.Join(packages, "~apx.pth"), []byte(line), files.PrivateFile)
	if err != nil {
		return err
	}
	programs, err := files.Names(filepath.Join(e.prefix, "bin"))
	for _, name := range programs {
		err = errors.Join(err, e.addProgram(bin, name))
	}
	if err != nil {
		return err
	}
	if len(e.settings) == 0 {
		e.settings = []byte("home = " + filepath.Dir(e.python) + "\ninclude-system-site-packages = false\n")
	}
	return files.Swap(settingsFile, e.settings)
}

// addProgram has one of the environment's programs start the stand-in's Python, if it starts any.
func (e environment) addProgram(bin, name string) error {
	original, own := filepath.Join(e.prefix, "bin", name), filepath.Join(bin, name)
	if strings.HasPrefix(strings.ToLower(name), "activate") || name == "conda" { // These are about the original itself.
		return nil
	}
	if paths.Real(original) == e.python || name == "python" {
		return os.Symlink(e.python, own)
	}
	file, err := files.Open(original)
	if err != nil {
		return nil // It is a folder or a dead link.
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 512)) // What cannot be read is no script.
	if !bytes.HasPrefix(start, []byte("#!")) || !bytes.Contains(start, []byte("/bin/python")) {
		return os.Symlink(original, own)
	}
	// Both sh and Python can read this. A first line that named Python could hold no space.
	const launcher = "#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\nimport runpy; runpy.run_path(%s, run_name='__main__')\n"
	return os.WriteFile(own, fmt.Appendf(nil, launcher, plain.Quote(filepath.Join(bin, "python3")), asPython(original)), 0o700)
}
