package sdk

import "context"

// Sandboxer is a Runtime that says what its CLI needs under `apx run --sandbox`. Without it, users must list that themselves.
type Sandboxer interface {
	// SandboxNeeds must start nothing and write nothing. Context.Env is the user's whole environment, of which later calls
	// get only what enters the sandbox. Go by that and by the user's own files: a repository must not widen its sandbox.
	// An error refuses the run, as one of BuildArgs does.
	SandboxNeeds(ctx context.Context, c Context, r NeedsRequest) (Needs, error)
}

// NeedsRequest is what may decide which service a CLI calls, and which files. The fields are as in Request and Options.
type NeedsRequest struct {
	Model     string
	ExtraArgs []string
	SessionID string
	// GuardsPaths tells that an entry of Needs.Guard may have a slash, as in ".tool/hooks".
	GuardsPaths bool
}

// Needs is what a CLI gets beyond the system, the toolchains on PATH, its own installation and the folders in Context.
// Its home is otherwise empty, and what it writes there is thrown away. Paths are absolute, and one that is missing is left out.
type Needs struct {
	// Read has files and folders that it can read but never change, such as its settings.
	Read []string
	// Copy has files that it insists on rewriting. It gets copies, which are thrown away.
	Copy []string
	// WriteDirs are for its sessions, and are made if they are missing: none may hold what it would later run or obey.
	// It sees only its own session there, and what it has written arrives when it has ended.
	// One that is also in Read is only made, which keeps a run from making it.
	WriteDirs []string
	// WriteFiles keep what it writes or renames there, up to 1 MiB each. They are for a login that it renews.
	WriteFiles []string
	// Scratch has folders of its own that are empty and thrown away, as its home is, wherever a variable has put them.
	Scratch []string
	// Seeds are files that are made for good, with this text, if they are missing. To be seen inside, they must be listed too.
	Seeds map[string]string
	// Guard has the names of the files and folders in a repository that it takes settings or code from. No run can change them or
	// leave new ones, on any runtime. For that, apx also asks once with an empty home, and remembers the answer.
	Guard []string
	// Variables are names, which may end in *.
	Variables []string
	// Hosts are each a URL, HOST:PORT, or a HOST for the ports 80 and 443. A name may start with "*.".
	Hosts []string

	// The rest count only with Description.Keys.
	Keys []Key
	// SetEnv and Files are variables, and the texts of files by their path, that it gets while any key is outside.
	// They are to spell out a key's URL where the user has not.
	SetEnv, Files map[string]string
	// Authorities are files with more certificate authorities that it trusts.
	Authorities []string
	Logins      []Login
}

// Key is an API key that stays outside the sandbox. In the CLI's variables, its extra arguments, and the files of Needs and those
// directly in its folders, apx puts a placeholder for Value and an address on loopback for URL. It adds the key to each request there,
// and passes that on. The CLI can no longer reach that host in any other way.
type Key struct {
	Value string
	// URL is the base URL, as it is spelled there. With none, the key is only hidden.
	URL string
}

// Login is a credential that has to be inside, such as a subscription's. The record says that there was one.
type Login struct {
	// File is one of Needs.Copy or Needs.WriteFiles, if the CLI renews the login there.
	File string
	// Fields is for a JSON file of which only some values are to last. It has their keys, at any depth.
	Fields []string
	// RenewalHosts serve only to renew it. apx lets one run at a time reach them, and none just after another has renewed,
	// since a token that is used twice can log the user out. Needs.Hosts must have them too.
	RenewalHosts []string
}
