package api

import (
	"net"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/internal/pace"
)

const (
	// writePatience is how long a client may take to read one piece of a response.
	writePatience = 15 * time.Second
	writePiece    = 64 << 10
)

// WithWriteDeadlines drops a client that has stopped reading, which would keep its whole response in memory.
// The server's own write timeout would also cut off a long wait, a stream, and a client that is only slow.
func WithWriteDeadlines(listener net.Listener) net.Listener { return deadlineListener{listener} }

type deadlineListener struct{ net.Listener }

func (l deadlineListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn}, nil
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Write(data []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(data, writePiece) {
		if err := c.SetWriteDeadline(time.Now().Add(pace.Of(writePatience))); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite lets the server end a refused upload in such a way that the client still gets the refusal.
func (c deadlineConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
