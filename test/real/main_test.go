//go:build real

// Package real drives the real coding CLIs through the built apx. Start it with test/real/run.
package real

import (
	"errors"
	"fmt"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// workFolder holds the built programs in bin, and every test's home.
var workFolder = os.Getenv("APX_REAL_WORK")

func TestMain(m *testing.M) {
	if err := prepareNetwork(); err != nil {
		fmt.Fprintf(os.Stderr, "%v; start these tests with test/real/run\n", err)
		os.Exit(1)
	}
	m.Run()
}

// prepareNetwork makes sure that no CLI can reach a real service, then brings loopback up.
func prepareNetwork() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, found := range interfaces {
		if found.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network interface %s exists", found.Name)
		}
	}
	if workFolder == "" {
		return errors.New("APX_REAL_WORK is not set")
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
