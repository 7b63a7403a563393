package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// refuseTracing keeps the sandbox's other processes from this one's memory and descriptors.
func refuseTracing() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

func socketPair() (ours, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control"), nil
}

// mountLayers gives the calling thread mounts of its own, with each layer that the system allows. Then it takes away the thread's
// right to mount, so that the program which it starts has none. The caller has locked the thread for good.
func mountLayers(layers []layer) error {
	if len(layers) == 0 {
		return nil
	}
	// An AppArmor profile may forbid all of this. The folders are then read-only.
	if unix.Unshare(unix.CLONE_NEWNS) == nil {
		for _, l := range layers {
			mountLayer(l)
		}
		_ = unix.Unmount(layersFolder, unix.MNT_DETACH) // If it stays, it has only the program's own writes.
	}
	var kept [2]unix.CapUserData
	if os.Geteuid() == 0 {
		kept[0] = unix.CapUserData{Effective: 1 << unix.CAP_SETFCAP, Permitted: 1 << unix.CAP_SETFCAP, Inheritable: 1 << unix.CAP_SETFCAP}
	}
	// Bubblewrap has set no_new_privs, so not even root gets a capability back.
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0])
}

// mountLayer keeps what is written in memory if there is no folder for it, or if that folder's file system cannot hold a layer.
func mountLayer(l layer) {
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	for _, store := range []string{layersFolder, "/tmp/.apx-layers"} {
		folder := filepath.Dir(WrittenOver(store, l.Name))
		// A volatile layer does not wait for the whole disk as it ends, and leaves a mark that would stop the next.
		if os.RemoveAll(folder+"/work") != nil || os.MkdirAll(folder+"/upper", 0o755) != nil || os.Mkdir(folder+"/work", 0o700) != nil {
			continue
		}
		options := fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work,userxattr,volatile", escape(l.Lower), folder)
		if unix.Mount("overlay", l.At[0], "overlay", unix.MS_NOSUID|unix.MS_NODEV, options) == nil {
			for _, other := range l.At[1:] {
				_ = unix.Mount(l.At[0], other, "", unix.MS_BIND, "") // Otherwise it is read-only there.
			}
			return
		}
	}
}
