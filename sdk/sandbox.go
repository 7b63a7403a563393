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
}

// Needs is what a CLI gets beyond the system, the toolchains on PATH, its own installation and the folders in Context.
// Its home is otherwise empty, and what it writes there is thrown away. Paths are absolute, and one that is missing is left out.
type Needs struct {
	// Read has files and folders that it can read but never change, such as its settings.
	Read []string
	// Copy has files that it insists on rewriting. It gets copies, which are thrown away.
	Copy []string
	// WriteDirs last, and are made if they are missing. They are for its sessions: none may hold what it would later run or obey.
	// One that is also in Read is only made, which keeps a run from making it.
	WriteDirs []string
	// WriteFiles keep what it writes or renames there, up to 1 MiB each. They are for a login that it renews.
	WriteFiles []string
	// Scratch has folders of its own that are empty and thrown away, as its home is, wherever a variable has put them.
	Scratch []string
	// Seeds are files that are made for good, with this text, if they are missing. To be seen inside, they must be listed too.
	Seeds map[string]string
	// Guard has the plain names of the files and folders in a repository that it takes settings or code from.
	// A run can neither change them nor leave new ones.
	Guard []string
	// Variables are names, which may end in *.
	Variables []string
	// Hosts are each a URL, HOST:PORT, or a HOST for the ports 80 and 443. A name may start with "*.".
	Hosts []string
}
