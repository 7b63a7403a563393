package sandbox

// The socket between a sandbox's first process and the process that started it.

import (
	"encoding/json"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// controlDescriptor is where the first process has its end.
	controlDescriptor = 3
	// maxDescriptors is as many as Linux passes in one message.
	maxDescriptors = 253
)

// message is, in this order: an order; the answer to that, with the proxy's listener, the other listeners and the folders of the logins;
// and any number of Dial, each answered with a connection or an Error. Both ends are the same program, so it needs no version.
type message struct {
	// Addresses are to be listened on. The answer has those that could be had.
	Addresses []string
	// Logins has the path of each, and Layers what to mount.
	Logins []string
	Layers []layer
	Dial   string
	Error  string
}

type control struct{ *net.UnixConn }

// newControl takes over the file.
func newControl(file *os.File) (control, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return control{}, err
	}
	socket, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		conn.Close()
		return control{}, unix.ENOTSOCK
	}
	return control{socket}, nil
}

// send closes the files.
func (c control) send(m message, sockets ...*os.File) error {
	defer closeAll(sockets)
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	var rights []byte
	if len(sockets) > 0 {
		var descriptors []int
		for _, socket := range sockets {
			descriptors = append(descriptors, int(socket.Fd()))
		}
		rights = unix.UnixRights(descriptors...)
	}
	_, _, err = c.WriteMsgUnix(data, rights, nil)
	return err
}

// receive returns files that the caller must close.
func (c control) receive() (m message, sockets []*os.File, err error) {
	data := make([]byte, 200<<10)
	rights := make([]byte, unix.CmsgSpace(4*maxDescriptors))
	size, rightsSize, _, _, err := c.ReadMsgUnix(data, rights)
	if err != nil {
		return message{}, nil, err
	}
	if size == 0 {
		return message{}, nil, io.EOF
	}
	parts, err := unix.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil {
		return message{}, nil, err
	}
	for _, part := range parts {
		descriptors, _ := unix.ParseUnixRights(&part) // a part of another kind has none
		for _, descriptor := range descriptors {
			sockets = append(sockets, os.NewFile(uintptr(descriptor), "socket"))
		}
	}
	if err := json.Unmarshal(data[:size], &m); err != nil {
		closeAll(sockets)
		return message{}, nil, err
	}
	return m, sockets, nil
}

func closeAll(all []*os.File) {
	for _, file := range all {
		file.Close()
	}
}
